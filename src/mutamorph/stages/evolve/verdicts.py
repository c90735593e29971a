"""What the judges make of new inputs: kills, K, leave-one-out and the score after. No network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL, Mutant
from mutamorph.stages.mutation.search import Plan, Search
from mutamorph.stages.mutation.statistics import Verdict, compare


@dataclass(frozen=True)
class Trial:
    """One run of one generator."""

    suite: str
    run: int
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


class Tribunal:
    def __init__(
        self, analysis: Analysis, plan: Plan, targets: Sequence[str], tried: Sequence[str]
    ) -> None:
        self.analysis, self.plan, self.targets, self.tried = analysis, plan, targets, tried
        self.faulty_targets = [name for name in targets if name != CONTROL]

    def verdict(self, trial: Trial, name: str, added: np.ndarray, base: str = "weak") -> Verdict:
        """Of the base suite with the trial's inputs that the mask `added` picks."""
        original = self.analysis.original_totals[base] + _total(trial.errors(ORIGINAL), added)
        mutant = self.analysis.judged(name).totals[base] + _total(trial.errors(name), added)
        return compare(original, mutant, self.analysis.killing)

    def kills(self, trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
        for name in self.tried:
            for suite in ("test", "weak"):
                yield _kill_row(name, suite, 0, self.analysis.judged(name).verdicts[suite], None)
            for trial in trials:
                yield self.kill(trial, name)

    def kill(self, trial: Trial, name: str) -> dict[str, Any]:
        """A mutant faces the inputs made for its operator's target, if that has one."""
        target = next((t for t in self.targets if _operator(t) == _operator(name)), None)
        added = trial.made_for([target] if target else [])
        verdict = self.verdict(trial, name, added)
        return _kill_row(name, trial.suite, int(added.sum()), verdict, target)

    def k(self, target: str, killed: Callable[[str], bool]) -> float:
        """The paper's K: the operator's score for a range, else whether the target is killed."""
        search = self.plan.searches.get(_operator(target))
        if search and search.span:
            return self.analysis.score(search, killed) or 0.0
        return float(killed(target))

    def score(self, search: Search, killed: Callable[[str], bool]) -> float | None:
        """Trains nothing: an untried value takes the verdict of the next milder tried one."""
        if not (span := search.span):
            return self.analysis.score(search, killed)
        ladder = {
            span.harshness(span.value(n)): n for n in self.tried if _operator(n) == span.operator
        }

        def known(name: str) -> bool:
            milder = [step for step in ladder if step <= span.harshness(span.value(name))]
            return bool(milder) and killed(ladder[max(milder)])

        return self.analysis.score(search, known)

    def killer(self, trial: Trial, added: np.ndarray, base: str = "weak") -> Callable[[str], bool]:
        return lambda name: self.verdict(trial, name, added, base).killed

    def runs(self, trial: Trial, tolerance: float) -> Iterator[dict[str, Any]]:
        for target in self.targets:
            added = trial.made_for([target])
            right = trial.errors(ORIGINAL)[:, added] <= tolerance
            yield {
                "suite": trial.suite,
                "run": trial.run,
                "mutant": target,
                "inputs_added": int(added.sum()),
                **self.verdict(trial, target, added)._asdict(),
                "k": self.k(target, self.killer(trial, added)),
                "weak_k": self.k(target, self.analysis.kills("weak")),
                "original_right": right.mean() if right.size else np.nan,
            }

    def leave_one_out(self, trial: Trial, left_out: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Each mutant plays an unknown fault, against the inputs made for other operators."""
        for name in left_out:
            added = trial.made_for(
                t for t in self.faulty_targets if _operator(t) != _operator(name)
            )
            yield {
                "suite": trial.suite,
                "run": trial.run,
                "mutant": name,
                "inputs_added": int(added.sum()),
                **self.verdict(trial, name, added)._asdict(),
            }

    def missed(self) -> list[str]:
        """The harmful mutants that the weak set does not kill."""
        harmful, noticed = self.analysis.kills("train"), self.analysis.kills("weak")
        return [n for n in self.tried if n != CONTROL and harmful(n) and not noticed(n)]

    def overall(self, killed: Callable[[str], bool], counted: Iterable[str]) -> float | None:
        scores = [self.score(self.plan.searches[operator], killed) for operator in counted]
        return float(np.mean([score or 0.0 for score in scores])) if scores else None


def _kill_row(
    name: str, suite: str, added: int, verdict: Verdict, target: str | None
) -> dict[str, Any]:
    row = {"mutant": name, "suite": suite, "inputs_added": added, **verdict._asdict()}
    return row | {"searched_against": target, "fault": Mutant.parse(name).describe()}


def _operator(name: str) -> str:
    return Mutant.parse(name).operator


def _total(errors: np.ndarray, added: np.ndarray) -> np.ndarray:
    return errors[:, added].sum(1, dtype=np.float64)
