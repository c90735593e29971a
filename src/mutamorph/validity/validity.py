"""A validator with its threshold: what says whether a follow-up counts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.predictor import Batch, Stream
from mutamorph.data.batches import device, in_id_order, take
from mutamorph.validity.calibration import stored_threshold
from mutamorph.validity.fitting import fit_validator
from mutamorph.validity.settings import ValidityConfig
from mutamorph.validity.validator import Validator


@dataclass(frozen=True)
class Validity:
    """Without a validator or a threshold, everything is valid."""

    validator: Validator | None = None
    threshold: float | None = None

    @classmethod
    def fit(cls, clean: Dataset, config: ValidityConfig, seed: int) -> Self:
        if config.method == "none":
            return cls()
        validator, calibration = fit_validator(clean, config.method, config.epochs, seed)
        return cls(validator, calibration.threshold(config.false_alarm))

    @classmethod
    def load(cls, files: Any, false_alarm: float) -> Self:
        """From a job's inputs `validator` and `calibration`, each a list of one file or none."""
        validator = next(map(Validator.load, files["validator"]), None)
        return cls(validator, stored_threshold(files["calibration"], false_alarm))

    def accepts(self, batch: Batch) -> np.ndarray:
        if self.validator is None or self.threshold is None or not len(batch):
            return np.ones(len(batch), bool)
        scores = self.validator.run([(np.arange(len(batch)), batch.to(device()))])
        return in_id_order(scores).numpy() <= self.threshold

    def valid_only(self, stream: Stream) -> Stream:
        """Leaves out the invalid follow-ups, before they cost a model pass."""
        for ids, batch in stream:
            if len(rows := np.flatnonzero(self.accepts(batch))):
                yield (ids, batch) if len(rows) == len(ids) else (ids[rows], take(batch, rows))
