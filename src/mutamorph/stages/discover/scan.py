"""Two-run equalities whose follow-up stretches and shifts one element: a scan over the offset."""

from functools import cached_property
from itertools import product

import numpy as np

from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.findings import Findings, along, tidy
from mutamorph.stages.discover.polish import Probe
from mutamorph.stages.discover.relation import run_from

SLOPES = (1, -1, 2, -2, 3, -3)
_SIDE = 100
"""Offsets on each side of the centre of a scan."""
_LONG_SIDE = 2500


class Scan:
    """One slope of one element, in one window. Outputs are shared between degrees."""

    def __init__(self, findings: Findings, probe: Probe, element: int, slope: int) -> None:
        self.findings, self.probe, self.element, self.slope = findings, probe, element, slope
        self.solver = findings.solver
        self.whole = element in self.solver.program.integers
        low, high = probe.window[element]
        self.centre = (1 - slope) * (low + high) / 2
        """The offset that keeps the middle of the window in place."""
        length = self.solver.survey.lengths[element]
        self.step = 1.0 if self.whole else max(length, (high - low) / 6) / 12
        self.is_first = probe.window is self.solver.survey.windows[0]
        self.exhausted = False

    def search(self, degree: int, top_degree: int) -> None:
        if self.exhausted:
            return
        if degree > 1 and abs(self.slope) > 1 and self.is_first:
            # f(2x) at a higher degree reads better than f(2x + c) at a lower one.
            self._add_simplest(self._centred(), top_degree)
        generic = [self.centre + self.step * share for share in (4.37, -9.71, 6.83)]
        generic = [round(offset) if self.whole else offset for offset in generic]
        if all(self.findings.closure.covers(run_from(self._rows(item))) for item in generic):
            return
        if all(self._has_relation(item, degree) for item in generic):
            # Every offset has a relation, so there is no minimum to find.
            self.exhausted = self._add_simplest(self._landmarks(), degree)
            return
        minima = self._minima(degree)
        offsets = sorted({*minima, *self._guesses(degree, minima)}, key=self._simplicity)
        for offset in offsets:
            found = self.findings.solve_pair(self._rows(offset), degree, self.probe.window)
            in_family = found and self._has_relation(offset + 1.37 * self.step, degree)
            if not (in_family and self._add_simplest(self._landmarks(), degree)):
                self.findings.add_pair(found, self.probe.window)

    def _rows(self, offset: float) -> np.ndarray:
        return along(self.solver.program.size, self.element, self.slope, offset)

    def _batch(self, offsets: np.ndarray) -> np.ndarray:
        batch = np.tile(self._rows(0), (len(offsets), 1, 1, 1))
        batch[:, 0, self.element, 0] = offsets
        return batch

    def _simplicity(self, offset: float) -> tuple[float, ...]:
        """The least shift generates the others. Other slopes read best with a plain offset."""
        cost = 0 if self.slope == 1 else recognise(offset).cost
        return cost, float(f"{abs(offset):.6g}"), -offset

    def _has_relation(self, offset: float, degree: int) -> bool:
        runs = [self.findings.source, run_from(self._rows(offset))]
        found = self.solver.dependences(self.solver.outputs(runs, self.probe.window), degree)
        return bool(found)

    def _landmarks(self) -> list[float]:
        unit = self.solver.survey.units[self.element]
        period = self.findings.period(self.element)
        shifts = [0, *([period / 2, period / 4] if period else []), unit, -unit]
        offsets = tidy(np.add.outer(self._centred(), shifts).reshape(-1, 1))
        return list(dict.fromkeys(offsets.flat))

    def _centred(self) -> list[float]:
        """The offsets that leave 0, or a centre of symmetry, in place."""
        offsets = [[(1 - self.slope) * at[self.element]] for at in self.findings.origins()]
        return list(dict.fromkeys(tidy(np.array(offsets)).flat))

    def _add_simplest(self, offsets: list[float], degree: int) -> bool:
        options = [
            (found, window)
            for offset, window in product(offsets, self.solver.survey.windows)
            if (found := self.findings.solve_pair(self._rows(offset), degree, window))
        ]
        if options:
            self.findings.add_pair(*min(options, key=lambda option: option[0][0].cost))
        return bool(options)

    def _guesses(self, degree: int, minima: list[float]) -> list[float]:
        """Offsets that a scan can step over: round ones, jump to jump, parts of a period."""
        jumps = self.solver.survey.jumps
        across = (jumps[:, None] - self.slope * jumps[:3]).ravel() if degree == 1 else jumps[:0]
        error = 1e-14 * abs(jumps).max(initial=0)
        offsets = np.array([*self._landmarks(), *(recognise(item, error).value for item in across)])
        if self.slope == 1 and minima:
            parts = min(minima, key=abs) / np.arange(2, 13)
            offsets = np.append(offsets, tidy(parts[:, None]))
        scores = self.probe.scores(self.probe.outputs(self._batch(offsets)), degree)
        return list(offsets[scores < self.solver.limit + 1e-6])

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        steps = np.arange(-_SIDE, _SIDE + 1)
        centre = round(self.centre / self.step)
        offsets = np.union1d(steps + centre, steps if abs(centre) > _SIDE / 2 else []) * self.step
        return offsets, self.probe.outputs(self._batch(offsets))

    def _long_grid(self) -> np.ndarray:
        """Further shifts at the same spacing, for a period that is long beside the wiggles."""
        width = np.ptp(self.solver.program.box[self.element])
        if self.slope != 1 or not self.is_first:
            return np.empty(0)
        count = int(np.clip(width / self.step, 0 if self.whole else 3 * _SIDE, _LONG_SIDE))
        return np.arange(_SIDE + 1, count + 1) * self.step

    def _minima(self, degree: int) -> list[float]:
        offsets, values = self._grid
        scores = self.probe.scores(values, degree)
        period = self.findings.period(self.element)
        if degree == 1 and len(further := self._long_grid()):
            more = self.probe.scores(self.probe.outputs(self._batch(further)), 1)
            offsets, scores = np.concatenate([offsets, further]), np.concatenate([scores, more])
        if self.whole:
            return list(offsets[scores < 1e-6])
        padded = np.pad(scores, 1)
        is_minimum = (scores <= padded[:-2]) & (scores < padded[2:]) & (scores < 0.2)
        if self.slope == 1:
            is_minimum &= offsets > self.step / 2
        if period:
            is_minimum &= abs(offsets) <= 1.1 * period
        offsets, scores = offsets[is_minimum], scores[is_minimum]
        nearest = np.argsort(abs(offsets), kind="stable")[: 40 if degree == 1 else 4]
        chosen = np.union1d(nearest, np.argsort(scores, kind="stable")[:4])
        stride = np.zeros(self.solver.program.size)
        stride[self.element] = self.step
        polished = self.probe.polish(self._batch(offsets[chosen]), degree, stride)
        found = polished[:, 0, self.element, 0]
        return list(found[(self.slope != 1) | (abs(found) > self.step / 2)])
