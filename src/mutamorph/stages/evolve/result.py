"""The new test inputs and what they kill. Importing this loads no torch."""

from dataclasses import dataclass
from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.stages.evolve.settings import PAPER_TABLES
from mutamorph.stages.evolve.summaries import left_out_latex, summary_latex
from mutamorph.tables import ResultTable, write_csv

_FILES = {"kills": "kills", "new_inputs": "new_inputs"} | {t: f"evolve/{t}" for t in PAPER_TABLES}


@dataclass(frozen=True)
class Evolution:
    kills: ResultTable
    """Its notes hold the scores of the test set and the weak set, before and after."""
    new_inputs: ResultTable
    runs: ResultTable
    summary: ResultTable
    comparisons: ResultTable
    leave_one_out_runs: ResultTable
    leave_one_out: ResultTable

    def save(self, folder: Path) -> None:
        for name, file in _FILES.items():
            getattr(self, name).save(folder / f"{file}.parquet")
            if name in PAPER_TABLES:
                write_csv(folder / f"{file}.csv", getattr(self, name).frame)
        write_text(folder / "evolve/summary.tex", summary_latex(self.summary.frame))
        write_text(folder / "evolve/leave_one_out.tex", left_out_latex(self.leave_one_out.frame))


def load(folder: Path) -> Evolution:
    return Evolution(**{n: ResultTable.load(folder / f"{f}.parquet") for n, f in _FILES.items()})
