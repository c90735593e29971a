"""Statistical killing: is a mutant worse than the original by more than retraining explains?"""

import math
import warnings
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mutamorph.stages.mutation.settings import KillingConfig


class Verdict(NamedTuple):
    p_value: float
    effect_size: float
    """Cohen's d, positive when the mutant errs more."""
    killed: bool


def compare(original: np.ndarray, mutant: np.ndarray, killing: KillingConfig) -> Verdict:
    """Compares one error figure per instance. Only the Wilcoxon test pairs them."""
    effect = cohens_d(original, mutant)
    if killing.test == "glm":
        p_value = math.erfc(abs(_wald_z(effect, len(original), len(mutant))) / math.sqrt(2))
    else:
        pairs = min(len(original), len(mutant))
        p_value = _wilcoxon(mutant[:pairs] - original[:pairs])
    return Verdict(p_value, effect, p_value < killing.alpha and effect >= killing.effect_size)


def cohens_d(original: np.ndarray, mutant: np.ndarray) -> float:
    # Measured from a member, equal figures have a spread of exactly zero.
    groups = [np.asarray(group, np.float64) - float(group[0]) for group in (original, mutant)]
    gap = float(mutant[0]) - float(original[0]) + float(groups[1].mean() - groups[0].mean())
    squares = sum(group.var() * len(group) for group in groups)
    if squares == 0:
        return math.copysign(math.inf, gap) if gap else 0.0
    return gap / math.sqrt(squares / (len(original) + len(mutant) - 2))


def power(effect_size: float, originals: int, mutants: int, alpha: float) -> float:
    """The chance that the GLM test finds a true effect of this size."""
    normal = NormalDist()
    z, critical = _wald_z(effect_size, originals, mutants), normal.inv_cdf(1 - alpha / 2)
    return normal.cdf(z - critical) + normal.cdf(-z - critical)


def _wald_z(effect_size: float, originals: int, mutants: int) -> float:
    """The slope over its standard error, in a Gaussian GLM of the errors on a group flag."""
    return effect_size * math.sqrt(originals * mutants / (originals + mutants))


def _wilcoxon(differences: np.ndarray) -> float:
    """By the normal approximation, as published, though SciPy may warn that the sample is small."""
    from scipy.stats import wilcoxon

    if not differences.any():
        return 1.0
    with warnings.catch_warnings(action="ignore"):
        return float(wilcoxon(differences.astype(np.float64), method="approx").pvalue)
