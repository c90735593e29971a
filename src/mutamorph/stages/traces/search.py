"""Searches a box of numbers for a point that breaks a rule, and then for a simpler one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from deap import cma

Point = tuple[float, ...]
Scores = list[tuple[float, float]]
"""For each rule its least margin, and its mean margin to tell equal runs apart."""
_SPREAD, _NARROWEST, _PATIENCE = 0.25, 1e-3, 8
_MOST_REPEATS = 1000


class Variable(NamedTuple):
    name: str
    group: str
    """The pieces of one input share it, and follow each other."""
    low: float
    high: float
    step: float | None
    usual: float
    """The value that a simple input has wherever it can."""

    @property
    def magnitude(self) -> int:
        return int(np.floor(np.log10(self.high - self.low)))

    def nearest(self, value: float, digits: int = 6) -> float:
        """The closest allowed value, with so many digits of the range."""
        if self.step:
            steps = int((self.high - self.low) / self.step + 1e-9)
            value = self.low + self.step * min(max(round((value - self.low) / self.step), 0), steps)
            return float(f"{value:.15g}")
        rounded = round(value, digits - 1 - self.magnitude)
        return float(min(max(rounded, self.low), self.high)) + 0.0

    def at(self, share: float) -> float:
        """The ends of a stepped range get as much room as the values between them."""
        half = (self.step or 0) / 2
        return self.nearest(self.low - half + share * (self.high - self.low + 2 * half))


class _Stop(Exception):
    """The budget is spent, or a rule broke."""


class _Candidate(list[float]):
    fitness: tuple[float, float]


@dataclass
class Search[Run]:
    """`measure` runs the simulator on a point, and is told the phase."""

    variables: list[Variable]
    measure: Callable[[Point, str], tuple[Scores, Run]]
    budget: int
    random: np.random.Generator
    tried: dict[Point, Scores] = field(default_factory=dict)
    _closest: dict[int, tuple[Point, Run]] = field(default_factory=dict)
    _broken: dict[Point, Run] = field(default_factory=dict)
    _repeats: int = 0

    def run(self) -> tuple[Point, Run]:
        """The simplest violating point that it found, or else the one that came closest."""
        with suppress(_Stop):
            self._explore()
        last, scores = list(self.tried.items())[-1]
        if self._broken:
            simplest = self._simplify(last, scores.index(min(scores)))
            return simplest, self._broken[simplest]
        rules = self._responsive() or [0]
        return self._closest[min(rules, key=lambda r: self.tried[self._closest[r][0]][r])]

    def _scores(self, point: Point, phase: str) -> Scores:
        # A range of few steps can be used up before the budget is.
        self._repeats = self._repeats + 1 if point in self.tried else 0
        if point not in self.tried and len(self.tried) < self.budget:
            self.tried[point], run = self.measure(point, phase)
            for rule, score in enumerate(self.tried[point]):
                if rule not in self._closest or score < self.tried[self._closest[rule][0]][rule]:
                    self._closest[rule] = point, run
                if score[0] < 0:
                    self._broken[point] = run
        if point not in self.tried or self._repeats > _MOST_REPEATS:
            raise _Stop
        return self.tried[point]

    def _try(self, shares: np.ndarray, phase: str) -> Scores:
        point = tuple(v.at(share) for v, share in zip(self.variables, shares.tolist(), strict=True))
        if min(scores := self._scores(point, phase))[0] < 0:
            raise _Stop
        return scores

    def _responsive(self) -> list[int]:
        """The rules whose margins differ between runs. No other can guide a search."""
        by_rule = zip(*self.tried.values(), strict=True)
        return [rule for rule, scores in enumerate(by_rule) if len(set(scores)) > 1]

    def _sample(self) -> list[tuple[np.ndarray, Scores]]:
        """A Latin hypercube, as large as one generation."""
        size, width = 4 + int(3 * np.log(len(self.variables))), len(self.variables)
        strata = self.random.permuted(np.tile(np.arange(size), (width, 1)), axis=1).T
        points = (strata + self.random.random((size, width))) / size
        return [(shares, self._try(shares, "sample")) for shares in points]

    def _explore(self) -> None:
        """Margins of different rules have different units, so the rules take turns."""
        sample = self._sample()
        while not (rules := self._responsive()):
            sample = self._sample()
        descents: dict[int, Iterator[None]] = {}
        while True:
            for rule in self._responsive() if len(rules) < len(sample[0][1]) else rules:
                next(descents.setdefault(rule, self._descend(rule, sample)))

    def _descend(self, rule: int, sample: list[tuple[np.ndarray, Scores]]) -> Iterator[None]:
        """CMA-ES from the best of a sample, and again from a new one whenever it stalls."""
        while True:
            start, scores = min(sample, key=lambda tried: tried[1][rule])
            strategy, best, stalled = cma.Strategy(start, _SPREAD), scores[rule], 0
            while stalled < _PATIENCE and strategy.sigma * strategy.diagD.max() > _NARROWEST:
                # DEAP's own `generate` would draw from NumPy's global state.
                normal = self.random.standard_normal((strategy.lambda_, len(start)))
                drawn = (strategy.centroid + strategy.sigma * normal @ strategy.BD.T).clip(0, 1)
                generation, stalled = list(map(_Candidate, drawn)), stalled + 1
                for candidate, shares in zip(generation, drawn, strict=True):
                    least, mean = score = self._try(shares, "search")[rule]
                    candidate.fitness = -least, -mean
                    best, stalled = (score, 0) if score < best else (best, stalled)
                strategy.update(generation)
                yield
            sample = self._sample()

    def _simplify(self, point: Point, rule: int) -> Point:
        """Takes every simplification under which the same rule still breaks."""
        with suppress(_Stop):
            for _ in range(2):
                for simpler in (self._usual, self._constant, self._joined, self._rounded):
                    for place in range(len(point)):
                        broken = (
                            o
                            for o in simpler(point, place)
                            if self._scores(o, "simplify")[rule][0] < 0
                        )
                        point = next(broken, point)
        return point

    def _set(self, point: Point, place: int, value: float, whole: bool = False) -> Point:
        """Sets the whole input, or the run of equal pieces around the place."""
        places = [i for i, v in enumerate(self.variables) if v.group == self.variables[place].group]
        if not whole:
            unequal = [i for i in places if point[i] != point[place]]
            places = [
                i for i in places if not any(min(i, place) <= j <= max(i, place) for j in unequal)
            ]
        return tuple(value if i in places else old for i, old in enumerate(point))

    def _usual(self, point: Point, place: int) -> Iterator[Point]:
        yield self._set(point, place, self.variables[place].usual, whole=True)

    def _constant(self, point: Point, place: int) -> Iterator[Point]:
        yield self._set(point, place, point[place], whole=True)

    def _joined(self, point: Point, place: int) -> Iterator[Point]:
        if place and self.variables[place - 1].group == self.variables[place].group:
            yield self._set(point, place, point[place - 1])
            yield self._set(point, place - 1, point[place])

    def _rounded(self, point: Point, place: int) -> Iterator[Point]:
        variable = self.variables[place]
        yield self._set(point, place, variable.usual)
        for digits in range(1, 5):
            nearest = variable.nearest(point[place], digits)
            unit = 10.0 ** (variable.magnitude + 1 - digits) * np.sign(point[place] - nearest)
            yield self._set(point, place, nearest)
            yield self._set(point, place, variable.nearest(nearest + float(unit), digits))
