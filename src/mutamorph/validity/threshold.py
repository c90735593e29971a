"""The highest score that is still valid. Importing this loads no torch."""

from mutamorph.files import StrPath
from mutamorph.tables import read_table

FEWEST_IMAGES = 20


def threshold(calibration: StrPath, false_alarm: float) -> float | None:
    """A quantile of a gamma distribution fitted to clean scores. None if they are too few."""
    from scipy.stats import gamma

    scores = read_table(calibration)["score"].to_numpy(float)
    if len(set(scores)) < FEWEST_IMAGES:
        return None
    return float(gamma.isf(false_alarm, *gamma.fit(scores, floc=0)))
