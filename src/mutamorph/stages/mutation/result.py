"""What mutation analysis found, and what other stages may use of it. This loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutamorph.core.gate import Check
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL, Mutant
from mutamorph.stages.mutation.statistics import Verdict, cohens_d
from mutamorph.tables import ResultTable

__all__ = ["CONTROL", "ORIGINAL", "Analysis", "Mutant", "Mutation", "Verdict", "cohens_d", "load"]
_FILES = ("mutation_score.parquet", "mutants.parquet")


@dataclass(frozen=True)
class Mutation:
    operators: ResultTable
    mutants: ResultTable

    @property
    def notes(self) -> dict[str, Any]:
        """`score` and `weak_score`, the size of each suite, and the original's errors."""
        return self.operators.notes

    @property
    def targets(self) -> list[str]:
        """What new inputs are searched against: each operator's target, and the control."""
        return [*self.operators.frame.target.dropna(), CONTROL]

    @property
    def tried(self) -> list[str]:
        return self.mutants.frame.mutant.tolist()

    def missing_evidence(self) -> list[Check]:
        """The reasons why a high score would prove nothing."""
        guessing, judges, reasons = self.notes.get("guessing", 0), self.notes["judges"], []
        if guessing:
            remedy = (
                f"{guessing} of {judges} models trained without a fault do little better than "
                "guessing, so a kill may be chance. Check `training`, `preprocess` and the labels."
            )
            what = "fault-free models that only guess"
            reasons.append(Check(what, f"{guessing} of {judges}", "none", False, remedy))
        control = self.mutants.frame.set_index("mutant").loc[CONTROL]
        if control[["killed_train", "killed_test"]].eq(True).any():
            remedy = (
                "The control has no fault and was killed, as chance does in about 1 run of 20, so "
                "other kills may be chance too. Raise `mutation.judges`."
            )
            reasons.append(Check("fault-free control", "killed", "not killed", False, remedy))
        return reasons

    def save(self, folder: Path) -> None:
        for table, file in zip((self.operators, self.mutants), _FILES, strict=True):
            table.save(folder / file)


def load(folder: Path) -> Mutation:
    return Mutation(*(ResultTable.load(folder / file) for file in _FILES))
