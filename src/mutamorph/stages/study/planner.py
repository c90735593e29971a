"""Chooses the follow-ups that are likeliest to fail. Importing this loads no torch.

A margin is how far a prediction is from failing. The relations of a composite are taken to add up
their effects on it, as delta M adds up their shifts. Each source has its own effects, drawn around
what all sources show; every result sharpens both. This is a linear mixed model, fitted by EM.
"""

import numpy as np
from scipy.special import log_ndtr

from mutamorph.relations.tree import Tree

_EM_STEPS = 3
# At first each step is taken to lower the margin by this much, as if so many results showed it.
_USUAL_DROP, _PRIOR_WEIGHT = 0.1, 5.0
# Few results a source make the correlations between effects look stronger than they are.
_SHRINKAGE = 0.2
# Doubt counts more than once, since a try also teaches something for the next.
_OPTIMISM = 3.0
_REPEAT_PENALTY = 1.0
_MOST_CELLS = 2**20


class Planner:
    """Works on sets of components, and takes the orderings of a set in a random order."""

    def __init__(self, tree: Tree, margins: np.ndarray, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        counts = [np.bincount(p, minlength=len(tree.relations)) for p in tree.paths[1 : tree.size]]
        steps, set_of, self._sizes = np.unique(
            counts, axis=0, return_inverse=True, return_counts=True
        )
        self._set_of = np.concatenate([[-1], set_of.ravel()])
        shuffled = self._random.permutation(np.arange(1, tree.size))
        self._members = shuffled[np.argsort(self._set_of[shuffled], kind="stable")]
        self._offsets = self._random.integers(tree.size, size=len(margins))
        self._design = np.column_stack([np.ones(len(steps)), steps])
        self._unit = float(np.median(np.abs(margins))) or 1.0
        self._margins = self._scaled(margins)
        self._tried = np.zeros((len(margins), len(steps)), np.uint16)
        self._is_open = np.ones(len(margins), bool)
        self._offered, self._rejected = np.zeros((2, len(steps)))
        self._seen: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        width = self._design.shape[1]
        self._spread, self._noise = np.eye(width) / 50, 1 / 50
        self._own = np.zeros((len(margins), width))
        self._doubt = np.zeros((len(margins), width, width))
        self._shared = np.zeros((2, width))

    def propose(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` untried pairs, as sources and nodes: one a source that has not failed."""
        rows = np.flatnonzero(self._is_open & (self._tried < self._sizes).any(1))
        if not len(rows):
            return rows, rows
        if self._seen:
            self._fit()
            parts = np.array_split(rows, -(-len(rows) * len(self._sizes) // _MOST_CELLS))
            sets, chances = map(np.concatenate, zip(*map(self._best_sets, parts), strict=True))
        else:
            jitter = self._random.random((len(rows), len(self._sizes)), np.float32)
            priority = np.log(self._sizes) - np.log(-np.log1p(-jitter))
            sets = np.where(self._tried[rows] < self._sizes, priority, -np.inf).argmax(1)
            chances = self._random.random(len(rows)) / 2 - self._margins[rows]
        best = np.argsort(-chances, kind="stable")[:count]
        rows, sets = rows[best], sets[best]
        within = (self._offsets[rows] + self._tried[rows, sets]) % self._sizes[sets]
        self._tried[rows, sets] += 1
        self._offered += np.bincount(sets, minlength=len(self._sizes))
        return rows, self._members[(self._sizes.cumsum() - self._sizes)[sets] + within]

    def reject(self, nodes: np.ndarray) -> None:
        """These follow-ups were not valid."""
        self._rejected += np.bincount(self._set_of[nodes], minlength=len(self._sizes))

    def learn(
        self, rows: np.ndarray, nodes: np.ndarray, margins: np.ndarray, failed: np.ndarray
    ) -> None:
        self._is_open[rows[failed]] = False
        self._seen.append((rows, self._set_of[nodes], self._margins[rows] - self._scaled(margins)))

    def _scaled(self, margins: np.ndarray) -> np.ndarray:
        """Large margins vary more, which this evens out."""
        return np.arcsinh(margins / self._unit)

    def _fit(self) -> None:
        rows, sets, drops = map(np.concatenate, zip(*self._seen, strict=True))
        design, (sources, width) = self._design[sets], self._own.shape
        products = np.zeros((sources, width, width))
        np.add.at(products, rows, design[:, :, None] * design[:, None, :])
        # What all sources share has a constant part, and one in proportion to the margin.
        common = np.hstack([design, design * self._margins[rows, None]])
        is_seen = products[:, 0, 0] > 0
        gram = common.T @ common + _PRIOR_WEIGHT * np.eye(2 * width)
        prior = np.zeros(2 * width)
        prior[1:width] = _PRIOR_WEIGHT * _USUAL_DROP
        for _ in range(_EM_STEPS):
            rest = drops - (design * self._own[rows]).sum(1)
            shared = np.linalg.solve(gram, common.T @ rest + prior)
            self._shared, rest = shared.reshape(2, width), drops - common @ shared
            sums = np.zeros((sources, width))
            np.add.at(sums, rows, design * rest[:, None])
            self._doubt = np.linalg.inv(products / self._noise + np.linalg.inv(self._spread))
            self._own = np.einsum("sij,sj->si", self._doubt, sums) / self._noise
            own = self._own[is_seen]
            spread = own.T @ own / len(own) + self._doubt[is_seen].mean(0)
            self._spread = (1 - _SHRINKAGE) * spread + np.diag(
                _SHRINKAGE * spread.diagonal() + 1e-9
            )
            rest -= (design * self._own[rows]).sum(1)
            self._noise = (rest @ rest + (self._doubt * products).sum()) / len(rest) + 1e-9

    def _best_sets(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        margins, tried = self._margins[rows, None], self._tried[rows]
        effects = self._shared[0] + margins * self._shared[1] + self._own[rows]
        drops = effects @ self._design.T
        pairs = (self._design[:, :, None] * self._design[:, None, :]).reshape(len(self._design), -1)
        variances = _OPTIMISM * self._doubt[rows].reshape(len(rows), -1) @ pairs.T + self._noise
        chances = log_ndtr((drops - margins) / np.sqrt(variances))
        chances += np.log1p(-self._rejected / (self._offered + 1)) - _REPEAT_PENALTY * tried
        chances[tried >= self._sizes] = -np.inf
        return chances.argmax(1), chances.max(1)
