"""Models that take a DataFrame or a list of strings: estimators and plain functions."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from mutamorph.core.class_names import class_name
from mutamorph.core.dataset import Column
from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.usercode import describe
from mutamorph.data.batches import device, regroup
from mutamorph.data.frames import Frames
from mutamorph.models.model import Model

# A call of a pipeline costs milliseconds before its first row.
_CELLS_A_CALL, _TEXTS_A_CALL = 2**21, 1024


def is_estimator(model: Any) -> bool:
    return callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")


class Estimator(nn.Module):
    """Stands where a network would. `estimator_model` settles `method` and `decisions`."""

    def __init__(self, target: Any) -> None:
        super().__init__()
        self.target = _with_estimator_methods(target)
        self.owner = getattr(self.target, "__self__", self.target)
        """The estimator, also where the user gave one of its methods."""
        self.method: Callable[[Any], Any] = self.target
        self.decisions: list[str] | None = None
        """The classes, if `method` answers with one of them and not with scores."""
        self._frames: Frames | None = None
        self._padded: dict[str, str] = {}

    @property
    def task(self) -> str | None:
        """What it says that it was fitted for."""
        base = sys.modules.get("sklearn.base")
        if base and isinstance(self.owner, base.BaseEstimator):
            is_regressor = base.is_regressor(self.owner)
        else:
            is_regressor = getattr(self.owner, "_estimator_type", None) == "regressor"
        return "regression" if is_regressor else None

    def meet(self, columns: Sequence[Column]) -> None:
        if self._frames:
            self._frames.meet(columns)
        elif columns:
            self._frames = Frames(columns)
            if columns[0].key is None:
                # A file's cells are trimmed, but pandas keeps the space after each comma.
                words = set(_fitted_categories(self.owner))
                self._padded = {word.strip(): word for word in words if word.strip() not in words}

    def ask(self, method: Callable[[Any], Any], batch: Batch) -> Any:
        """What a method returns, as an array or a DataFrame with a row for each input."""
        values = batch.cpu().numpy() if isinstance(batch, Tensor) else batch
        inputs = _as_fitted(self._frames(values), self.owner) if self._frames else list(values)
        if self._padded and isinstance(inputs, pd.DataFrame):
            inputs = inputs.replace(self._padded)
        try:
            found = _as_rows(method(inputs), len(batch))
        except MutamorphError:
            raise
        except Exception as error:
            raise MutamorphError(f"The model failed on its inputs. {describe(error)}") from error
        if found.ndim not in (1, 2) or len(found) != len(batch):
            raise MutamorphError(
                f"The model returned shape {found.shape} for {len(batch)} inputs. Return a class, "
                "a number or a row of scores for each."
            )
        return found

    def forward(self, batch: Batch) -> Tensor:
        return self.as_outputs(np.asarray(self.ask(self.method, batch)).reshape(len(batch), -1))

    def as_outputs(self, found: np.ndarray) -> Tensor:
        if self.decisions is not None:
            return torch.from_numpy(self._one_hot(found[:, 0]))
        if found.dtype.kind not in "biuf":
            raise MutamorphError(f"The model returned {found[0, 0]!r:.40}. Check `task`.")
        return torch.from_numpy(found.astype(np.float64, order="C"))

    def _one_hot(self, found: np.ndarray) -> np.ndarray:
        assert self.decisions is not None
        codes, distinct = pd.factorize(found, use_na_sentinel=False)
        names = list(map(class_name, distinct))
        for name in (name for name in names if name not in self.decisions):
            raise MutamorphError(
                f"The model answered '{name:.40}', which is not among its classes "
                f"({some(self.decisions)}). List them all in `classes`."
            )
        rows = np.zeros((len(found), len(self.decisions)))
        rows[np.arange(len(found)), np.array(list(map(self.decisions.index, names)))[codes]] = 1
        return rows


@dataclass(frozen=True)
class EstimatorModel(Model):
    def prepare(self, batch: Batch) -> Any:
        return batch

    def call(self, prepared: Any) -> Any:
        return self.network(prepared)

    def run(self, stream: Stream, name_of: Callable[[Any], str] = str) -> Stream:
        """In float64, so that a direction is judged on the model's own numbers."""
        for ids, batch in regroup(stream, _rows_a_call):
            outputs = self.network(batch).to(device())
            if not outputs.sum().isfinite():
                for row in (outputs.isnan() | outputs.isposinf()).any(1).nonzero()[:1]:
                    name = name_of(ids[int(row)])
                    raise MutamorphError(f"The model returned NaN or infinity for {name}.")
            if self.gives_probabilities and not -1e-6 < outputs.min() <= outputs.max() < 1 + 1e-6:
                raise MutamorphError(
                    "The model's first answers looked like probabilities, but later ones lie "
                    "outside [0, 1]. Set model.outputs to logits, or `task` to regression."
                )
            yield ids, self.as_scores(outputs)


def _rows_a_call(batch: Batch) -> int:
    return max(1, _CELLS_A_CALL // batch.shape[1]) if batch.ndim > 1 else _TEXTS_A_CALL


def _as_rows(returned: Any, count: int) -> Any:
    if isinstance(returned, pd.DataFrame):
        return returned
    if isinstance(returned, list) and returned and isinstance(returned[0], Mapping):
        returned = [one["label"] for one in returned]  # A transformers pipeline's.
    found = returned.numpy(force=True) if isinstance(returned, Tensor) else np.asarray(returned)
    if found.shape[1:] == (count, 2):
        return found[:, :, 1].T  # scikit-learn gives a pair of probabilities for each label.
    return pd.Series(found).infer_objects().to_numpy() if found.ndim == 1 else found


def _with_estimator_methods(target: Any) -> Any:
    """XGBoost's `Booster` takes no DataFrame, and does not say what its numbers are."""
    xgboost = sys.modules.get("xgboost")
    if not (xgboost and isinstance(target, xgboost.Booster)):
        return target
    objective = json.loads(target.save_config())["learner"]["objective"]["name"]
    has_classes = objective.startswith(("binary:logistic", "multi:"))
    model = xgboost.XGBClassifier() if has_classes else xgboost.XGBRegressor()
    model.load_model(target.save_raw())
    return model


def _as_fitted(frame: pd.DataFrame | np.ndarray, owner: Any) -> Any:
    """With the columns that the estimator was fitted on, in their order."""
    if isinstance(frame, np.ndarray):
        return frame
    library = type(owner).__module__.partition(".")[0]
    names = getattr(owner, "feature_names_in_", None)
    if names is None and library in ("sklearn", "xgboost") and hasattr(owner, "n_features_in_"):
        return frame.to_numpy()
    if library == "lightgbm":
        # It knows its columns by position alone, and writes a space as an underscore.
        names = getattr(owner, "booster_", owner).feature_name()
        names = None if names[0] == "Column_0" else names
    if names is not None:
        keys = {str(key).replace(" ", "_"): key for key in frame} | {str(k): k for k in frame}
        if lacking := [name for name in names if name not in keys]:
            raise MutamorphError(f"The model needs the columns {some(lacking)}. Add them.")
        fitted = [keys[name] for name in names]
        frame = frame if fitted == list(frame) else frame[fitted]
    if library in ("xgboost", "lightgbm"):
        words = [key for key in frame if pd.api.types.is_string_dtype(frame[key].dtype)]
        if words and library == "xgboost" and not _knows_categories(owner.get_booster()):
            raise MutamorphError(
                f"The XGBoost model does not hold the names of the categories of {some(words)}. "
                "List them in data.categories, in the order of their codes."
            )
        frame = frame.astype(dict.fromkeys(words, "category")) if words else frame
    return frame


def _fitted_categories(part: Any) -> Iterator[str]:
    """The texts that the encoders anywhere in a scikit-learn pipeline know."""
    if hasattr(part, "get_params") and not isinstance(part, type):
        for known in vars(part).get("categories_", ()):
            yield from (value for value in known if isinstance(value, str))
        part = list(vars(part).values())
    for inner in part if isinstance(part, list | tuple) else ():
        yield from _fitted_categories(inner)


def _knows_categories(booster: Any) -> bool:
    """From 3.1 on, XGBoost stores them, and matches a frame's categories by name."""
    return hasattr(booster, "get_categories") and not booster.get_categories().empty()
