"""Whether a model is better or worse than its baseline."""

from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.errors import some
from mutamorph.core.paired import Difference, Verdict, holm, paired_test, sign_test

# Three questions share the 5% of trials in which equal models may be called different.
FAILURES_LEVEL, ACCURACY_LEVEL, RELATIONS_LEVEL = 0.03, 0.01, 0.01
_DOUBT_LEVEL = 0.1
"""Withholding "better" raises no false alarm, so it takes less evidence."""


def with_tests(relations: pd.DataFrame) -> pd.DataFrame:
    """Adds McNemar's exact test of each relation, corrected for their number, and its verdict."""
    new, fixed = relations["new"].to_numpy(), relations["fixed"].to_numpy()
    p_values = holm(sign_test(new, fixed))
    verdicts = np.where(
        p_values > RELATIONS_LEVEL, "unclear", np.where(new > fixed, "worse", "better")
    )
    return relations.assign(p_value=p_values, verdict=verdicts)


def overall(
    failures: np.ndarray, errors: np.ndarray | None, relations: pd.DataFrame, guesses: list[bool]
) -> dict[str, Any]:
    """`failures` and `errors` hold, for each source, the model's less the baseline's.

    `guesses` says whether the model, and whether the baseline, showed no skill.
    """
    robustness = paired_test(failures)
    accuracy = Difference(0, 1) if errors is None else paired_test(errors)
    verdict, reason = _verdict(robustness, accuracy, relations, *guesses)
    return {
        "verdict": verdict,
        "reason": reason,
        "p_value": robustness.p_value,
        "accuracy_p_value": None if errors is None else accuracy.p_value,
    }


def _verdict(
    robustness: Difference,
    accuracy: Difference,
    relations: pd.DataFrame,
    guesses: bool,
    baseline_guesses: bool,
) -> tuple[Verdict, str]:
    by_accuracy, by_failures = accuracy.verdict(ACCURACY_LEVEL), robustness.verdict(FAILURES_LEVEL)
    side = "less" if accuracy.mean > 0 else "more"
    accurate = f"it is {side} accurate (p = {accuracy.p_value:.2g})"
    side = "more" if robustness.mean > 0 else "less"
    fails = f"it fails {side} often (p = {robustness.p_value:.2g})"
    worse, better = (relations.query(f"verdict == '{v}'")["relation"] for v in ("worse", "better"))
    if by_accuracy == "worse":
        return "worse", accurate
    # A model that ignores its input never fails, so its failures say nothing.
    if guesses:
        return "unclear" if baseline_guesses else "worse", "it shows no skill"
    if baseline_guesses:
        return (
            ("better", accurate)
            if by_accuracy == "better"
            else ("unclear", "the baseline shows no skill")
        )
    if by_failures == "worse":
        return "worse", fails
    if len(worse):
        return "worse", f"it fails more often under {some(worse)}"
    if "worse" in (accuracy.verdict(_DOUBT_LEVEL), robustness.verdict(_DOUBT_LEVEL)):
        is_less_accurate = accuracy.verdict(_DOUBT_LEVEL) == "worse"
        return "unclear", f"there is only a hint that {accurate if is_less_accurate else fails}"
    if by_failures == "better":
        return "better", fails
    if len(better):
        return "better", f"it fails less often under {some(better)}"
    if by_accuracy == "better":
        return "better", accurate
    return "unclear", f"it fails neither more nor less often (p = {robustness.p_value:.2g})"
