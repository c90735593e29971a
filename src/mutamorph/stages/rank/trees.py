"""Boosted trees: XGBoost grows them, and NumPy evaluates them.

On macOS, torch and XGBoost each bring an OpenMP runtime, and a process that loads both can crash
whichever comes first. So there XGBoost is imported only where torch is not. Scoring needs none.
"""

import json
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit

CLASHES_WITH_TORCH = sys.platform == "darwin"
_IDLE_SECONDS = 10


def without_torch[Returned](function: Callable[..., Returned], *arguments: Any) -> Returned:
    """Calls a function in this process, or in a second one if XGBoost could crash this one."""
    if not (CLASHES_WITH_TORCH and "torch" in sys.modules):
        return function(*arguments)
    return _worker().submit(function, *arguments).result()


@cache
def _worker() -> Any:
    # Unlike multiprocessing's workers, it does not import the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)


def grow(
    values: np.ndarray, gains: np.ndarray, options: dict[str, Any], trees: int, seed: int
) -> tuple[str, np.ndarray]:
    """The trees in XGBoost's JSON format, and each feature's total gain. See `without_torch`."""
    import xgboost

    group = [len(gains)] if options["objective"].startswith("rank:") else None
    data = xgboost.DMatrix(values, gains, group=group, nthread=1)
    # One thread, because sums in another order grow other trees.
    booster = xgboost.train({**options, "seed": seed % 2**31, "nthread": 1}, data, trees)
    earned = booster.get_score(importance_type="total_gain")
    totals = np.array([earned.get(f"f{n}", 0) for n in range(values.shape[1])])
    return booster.save_raw("json").decode(), totals


def predict(trees: str, values: np.ndarray) -> np.ndarray:
    """What XGBoost predicts for float32 values of which none is missing."""
    learner = json.loads(trees)["learner"]
    is_logistic = learner["objective"]["name"] == "binary:logistic"
    base = float(learner["learner_model_param"]["base_score"].strip("[]"))
    total = np.full(len(values), logit(base) if is_logistic else base)
    for tree in learner["gradient_booster"]["model"]["trees"]:
        # A leaf's value stands where a split's threshold would.
        thresholds = np.array(tree["split_conditions"], np.float32)
        waiting = [(0, np.arange(len(values)))]
        for node, rows in waiting:
            if (left := tree["left_children"][node]) < 0:
                total[rows] += thresholds[node]
            else:
                is_left = values[rows, tree["split_indices"][node]] < thresholds[node]
                waiting += [(left, rows[is_left]), (tree["right_children"][node], rows[~is_left])]
    return expit(total) if is_logistic else total
