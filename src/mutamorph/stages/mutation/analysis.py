"""From the judges' errors to verdicts, mutation scores and each operator's target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mutamorph.stages.mutation.mutants import ORIGINAL
from mutamorph.stages.mutation.outcomes import read_outcomes
from mutamorph.stages.mutation.qualities import kill_probabilities
from mutamorph.stages.mutation.search import SUITES, Search, SearchSpace
from mutamorph.stages.mutation.settings import KillingConfig
from mutamorph.stages.mutation.statistics import Verdict, compare, power
from mutamorph.tables import read_table

_ENOUGH_POWER = 0.8
_REGRESSION_MISS = 0.95


@dataclass(frozen=True)
class Comparison:
    """One configuration against the original. Without training data there is no `train` suite."""

    totals: dict[str, np.ndarray]
    """By suite, each judge's summed error."""
    verdicts: dict[str, Verdict]
    diverged: int
    kill_probabilities: np.ndarray


class Analysis:
    """`outcomes_of` gives a configuration's stored errors. It is asked once for each."""

    def __init__(
        self,
        space: SearchSpace,
        outcomes_of: Callable[[str], Mapping[str, np.ndarray]],
        weak: np.ndarray,
        killing: KillingConfig,
    ) -> None:
        self.space, self._outcomes_of, self.weak, self.killing = space, outcomes_of, weak, killing
        original = outcomes_of(ORIGINAL)
        self.original_totals = self._totals(original)
        self.guessing = int(original["guessing"].sum())
        self.reference = "train" if "train" in original else "test"
        errors = original[self.reference]
        self.sizes = {"weak": len(weak)} | {
            split: int(original[f"{split}_size"]) for split in ("test", self.reference)
        }
        # A regressor counts as wrong where it errs more than the original does on most inputs.
        is_binary = np.isin(errors, (0, 1)).all()
        self._wrong_above = 0 if is_binary else np.quantile(errors, _REGRESSION_MISS)
        self._original_wrong = errors > self._wrong_above
        self._compared: dict[str, Comparison] = {}

    @classmethod
    def load(cls, files: Any, killing: KillingConfig) -> Self:
        """From a job's inputs: `plan`, `weak`, and errors in folders named as their mutants."""
        errors = {path.parent.name: path for path in map(Path, files) if path.suffix == ".npz"}
        space, weak = SearchSpace.read(files["plan"]), read_table(files["weak"]).source.to_numpy()
        return cls(space, lambda name: read_outcomes(errors[name]), weak, killing)

    def comparison(self, name: str) -> Comparison:
        if name not in self._compared:
            outcomes = self._outcomes_of(name)
            totals = self._totals(outcomes)
            wrong = outcomes[self.reference] > self._wrong_above
            self._compared[name] = Comparison(
                totals,
                {s: compare(self.original_totals[s], totals[s], self.killing) for s in totals},
                int(outcomes["diverged"].sum()),
                kill_probabilities(self._original_wrong, wrong),
            )
        return self._compared[name]

    def verdict_with(
        self, name: str, suite: str, original: np.ndarray, mutant: np.ndarray
    ) -> Verdict:
        """Of a suite with more inputs, on which the judges have these errors."""
        return compare(
            self.original_totals[suite] + original.sum(axis=1, dtype=np.float64),
            self.comparison(name).totals[suite] + mutant.sum(axis=1, dtype=np.float64),
            self.killing,
        )

    def kills(self, suite: str) -> Callable[[str], bool]:
        """With no training data to say otherwise, every mutant counts as killable."""
        if suite not in self.original_totals:
            return lambda _name: True
        return lambda name: self.comparison(name).verdicts[suite].killed

    def score(self, search: Search, killed: Callable[[str], bool]) -> float | None:
        """The share of the killable that `killed` kills. None if nothing is killable."""
        killable = self.kills("train")
        if span := search.span:
            if (by_training := span.bisect(killable)) is None:
                return None
            return span.score(span.bisect(killed, enough=by_training), by_training)
        kills = [killed(name) for name in search.mutants if killable(name)]
        return sum(kills) / len(kills) if kills else None

    def killability(self, search: Search) -> float:
        """The share of the operator's values, or of its range, that the training data kills."""
        if span := search.span:
            mildest = span.bisect(self.kills("train"))
            return 0.0 if mildest is None else 1 - span.harshness(mildest)
        return float(np.mean([self.kills("train")(name) for name in search.mutants]))

    def is_stable(self, search: Search) -> bool:
        """Whether a repeat would likely confirm the kills that the test set's score rests on."""
        for suite in {self.reference, "test"}:
            deciding = search.mutants
            if span := search.span:
                mildest = span.bisect(self.kills(suite))
                deciding = [] if mildest is None else [span.name(mildest)]
            for compared in map(self.comparison, filter(self.kills(suite), deciding)):
                counts = len(self.original_totals[suite]), len(compared.totals[suite])
                effect = compared.verdicts[suite].effect_size
                if power(effect, *counts, self.killing.alpha) < _ENOUGH_POWER:
                    return False
        return True

    def target(self, search: Search, suites: tuple[str, ...] = SUITES) -> str | None:
        """The harshest mutant that the training data kills and the weak set misses."""
        names = search.tried(self.kills(suite) for suite in suites)
        missed = [n for n in names if self.kills("train")(n) and not self.kills("weak")(n)]

        def harshness(name: str) -> float:
            if search.span:
                return search.span.harshness(search.span.value(name))
            return float(self.comparison(name).totals[self.reference].mean())

        return max(missed, key=harshness, default=None)

    def _totals(self, outcomes: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        errors = {**outcomes, "weak": outcomes["test"][:, self.weak]}
        # Sums of 0 and 1 are exact, so rounding never decides a tie.
        return {s: errors[s].sum(axis=1, dtype=np.float64) for s in SUITES if s in errors}
