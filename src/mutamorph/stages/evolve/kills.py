"""What the judges' errors on new inputs mean: kills, K, leave-one-out and the score after."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mutamorph.stages.mutation.result import CONTROL, ORIGINAL, Analysis, Mutant, Verdict

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """The inputs of one run of one method."""

    method: str
    number: int
    targets: np.ndarray
    """For each input, the mutant that it was searched against."""
    pictures: np.ndarray
    """For each input, a number that it shares with those of the same pixels."""
    errors: Callable[[str], np.ndarray]
    """A configuration's errors on the inputs, as (judges, inputs)."""

    def made_for(self, targets: Iterable[str]) -> np.ndarray:
        """A mask. An image that several searches found counts once, as in the exported test set."""
        wanted = np.flatnonzero(np.isin(self.targets, list(targets)))
        firsts = wanted[np.unique(self.pictures[wanted], return_index=True)[1]]
        return np.isin(np.arange(len(self.targets)), firsts)


class KillAnalysis:
    def __init__(self, analysis: Analysis, targets: Sequence[str], tried: Sequence[str]) -> None:
        self.analysis, self.targets, self.tried = analysis, targets, tried
        self.faulty_targets = [name for name in targets if name != CONTROL]

    def verdict(self, run: Run, name: str, added: np.ndarray, base: str = "weak") -> Verdict:
        """Of the base suite with the run's inputs that the mask `added` picks."""
        errors = (run.errors(each)[:, added] for each in (ORIGINAL, name))
        return self.analysis.verdict_with(name, base, *errors)

    def killer(self, run: Run, added: np.ndarray, base: str = "weak") -> Callable[[str], bool]:
        return lambda name: self.verdict(run, name, added, base).killed

    def kills(self, runs: Sequence[Run]) -> Iterator[Row]:
        for name in self.tried:
            for suite in ("test", "weak"):
                yield _kill_row(name, suite, 0, self.analysis.comparison(name).verdicts[suite])
            yield from (self.kill(run, name) for run in runs)

    def kill(self, run: Run, name: str) -> Row:
        """A mutant faces the inputs made for its operator's target, if that has one."""
        own = [target for target in self.targets if _operator(target) == _operator(name)]
        added = run.made_for(own)
        return _kill_row(name, run.method, int(added.sum()), self.verdict(run, name, added), *own)

    def by_target(self, run: Run, tolerance: float) -> Iterator[Row]:
        for target in self.targets:
            added = run.made_for([target])
            right = run.errors(ORIGINAL)[:, added] <= tolerance
            yield self._row(run, target, added) | {
                "k": self._k(target, self.killer(run, added)),
                "weak_k": self._k(target, self.analysis.kills("weak")),
                "original_right": right.mean() if right.size else np.nan,
            }

    def leave_one_out(self, run: Run, left_out: Iterable[str]) -> Iterator[Row]:
        """Each mutant plays an unknown fault, against the inputs made for other operators."""
        for name in left_out:
            others = (t for t in self.faulty_targets if _operator(t) != _operator(name))
            yield self._row(run, name, run.made_for(others))

    def missed(self, killed: Callable[[str], bool]) -> list[str]:
        """The harmful mutants that survive."""
        harmful = self.analysis.kills("train")
        return [
            name for name in self.tried if name != CONTROL and harmful(name) and not killed(name)
        ]

    def overall(self, killed: Callable[[str], bool], operators: Iterable[str]) -> float | None:
        """Trains nothing: an untried value takes the verdict of the next milder tried one."""

        def known(name: str) -> bool:
            if name in self.tried or not (span := searches[_operator(name)].span):
                return killed(name)
            steps = {
                span.harshness(span.value(n)): n
                for n in self.tried
                if _operator(n) == span.operator
            }
            milder = [step for step in steps if step <= span.harshness(span.value(name))]
            return bool(milder) and killed(steps[max(milder)])

        searches = self.analysis.space.searches
        scores = [self.analysis.score(searches[operator], known) or 0.0 for operator in operators]
        return float(np.mean(scores)) if scores else None

    def _k(self, target: str, killed: Callable[[str], bool]) -> float:
        """The paper's K: the operator's score for a range, else whether the target is killed."""
        search = self.analysis.space.searches.get(_operator(target))
        if search and search.span:
            return self.analysis.score(search, killed) or 0.0
        return float(killed(target))

    def _row(self, run: Run, name: str, added: np.ndarray) -> Row:
        row = {"suite": run.method, "run": run.number, "mutant": name}
        return row | {"inputs_added": int(added.sum()), **self.verdict(run, name, added)._asdict()}


def _kill_row(
    name: str, suite: str, added: int, verdict: Verdict, target: str | None = None
) -> Row:
    row = {"mutant": name, "suite": suite, "inputs_added": added, **verdict._asdict()}
    return row | {"searched_against": target, "fault": Mutant.parse(name).describe()}


def _operator(name: str) -> str:
    return Mutant.parse(name).operator
