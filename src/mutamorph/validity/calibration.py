"""The validator's scores on clean images, and the threshold that follows. This loads no torch."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from mutamorph.core.files import StrPath
from mutamorph.tables import open_table, read_notes, write_table

FEWEST_IMAGES = 20
_ODD_SHARE = 0.1


@dataclass(frozen=True)
class Calibration:
    scores: np.ndarray
    notes: dict[str, Any]
    """`auto` adds a `floor`, and a `ceiling`: the lowest score of noise."""

    @classmethod
    def load(cls, path: StrPath) -> Self:
        with open_table(path) as file:
            return cls(file.read()["score"].to_numpy(), read_notes(path))

    def save(self, path: StrPath) -> None:
        write_table(path, pa.table({"score": self.scores}), self.notes)

    def threshold(self, false_alarm: float) -> float | None:
        """The highest valid score: a quantile of a fitted gamma. None if the images are too few."""
        from scipy.stats import gamma

        scores = np.maximum(self.scores.astype(float), 1e-9)
        if len(scores) < FEWEST_IMAGES:
            return None
        ceiling = self.notes.get("ceiling", np.inf)
        if (scores >= ceiling).mean() > _ODD_SHARE:
            # Looking like noise is usual in this set, so it cannot count against a follow-up.
            return max(1.0, float(scores.max()))
        scores = scores[scores < ceiling]
        quantile = scores.max() * (1 + 1e-4)
        if scores.std() > 1e-5 * scores.mean():
            quantile = gamma.isf(false_alarm, *gamma.fit(scores, floc=0))
        return float(min(max(quantile, self.notes.get("floor", 0)), ceiling))


def stored_threshold(calibration: list[str], false_alarm: float) -> float | None:
    """From a job's input: one file, or none if the subject has no validator."""
    return Calibration.load(calibration[0]).threshold(false_alarm) if calibration else None
