"""The highest score that is still valid. Importing this loads no torch."""

import numpy as np

from mutamorph.files import StrPath
from mutamorph.tables import open_table, read_notes

FEWEST_IMAGES = 20
_ODD_SHARE = 0.1


def threshold(calibration: StrPath, false_alarm: float) -> float | None:
    """A quantile of a gamma distribution fitted to clean scores. None if they are too few.

    `auto` also stores a floor, and a ceiling: the lowest score of noise.
    """
    from scipy.special import gammainccinv

    with open_table(calibration) as file:
        scores = np.maximum(file.read()["score"].to_numpy().astype(float), 1e-9)
    if len(scores) < FEWEST_IMAGES:
        return None
    notes = read_notes(calibration)
    ceiling = notes.get("ceiling", np.inf)
    if (scores >= ceiling).mean() > _ODD_SHARE:
        # Looking like noise is usual in this set, so it cannot count against a follow-up.
        return max(1.0, float(scores.max()))
    scores = scores[scores < ceiling]
    shape = _gamma_shape(scores)
    quantile = gammainccinv(shape, false_alarm) * scores.mean() / shape
    return float(min(max(quantile, notes.get("floor", 0)), ceiling))


def _gamma_shape(scores: np.ndarray) -> float:
    """The maximum-likelihood estimate. scipy.stats has it, but takes a second to import."""
    from scipy.special import digamma, polygamma

    gap = max(np.log(scores.mean()) - np.log(scores).mean(), 1e-9)
    shape = 0.5 / gap
    for _ in range(8):
        shape -= (np.log(shape) - digamma(shape) - gap) / (1 / shape - polygamma(1, shape))
    return float(shape)
