"""Statistical killing: is a mutant worse than the original by more than retraining explains?"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mutamorph.stages.mutation.settings import KillingConfig


class Verdict(NamedTuple):
    p_value: float
    effect_size: float
    """Cohen's d, positive when the mutant errs more."""
    killed: bool


def judge(original: np.ndarray, mutant: np.ndarray, killing: KillingConfig) -> Verdict:
    """Compares errors of shape (instances, inputs) on one suite of inputs."""
    # Sums of 0 and 1 are exact, so rounding never decides a tie.
    totals = (errors.sum(axis=1, dtype=np.float64) for errors in (original, mutant))
    return compare(next(totals), next(totals), killing)


def compare(original: np.ndarray, mutant: np.ndarray, killing: KillingConfig) -> Verdict:
    """Compares one error figure per instance. Only the Wilcoxon test pairs them."""
    effect = cohens_d(original, mutant)
    if killing.test == "glm":
        z = _wald_z(effect, len(original), len(mutant))
    else:
        pairs = min(len(original), len(mutant))
        z = _signed_rank_z(mutant[:pairs] - original[:pairs])
    p_value = math.erfc(abs(z) / math.sqrt(2))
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


def _signed_rank_z(differences: np.ndarray) -> float:
    differences = differences[differences != 0]
    if not (count := len(differences)):
        return 0.0
    _, group, ties = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[group]
    variance = count * (count + 1) * (2 * count + 1) / 24 - (ties**3 - ties).sum() / 48
    return float(ranks[differences > 0].sum() - count * (count + 1) / 4) / math.sqrt(variance)
