"""What the rank stage gives. Importing this loads no torch."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mutamorph.core.delimited import read_delimited
from mutamorph.core.editable import current_version, write_editable
from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.table import TASKS
from mutamorph.core.words import count
from mutamorph.tables import ResultTable, write_csv

if TYPE_CHECKING:
    import pandas as pd


QUEUE = "labelling_queue"
_CURVES, _TYPED = "work/rank/curves.parquet", "typed_labels.parquet"


@dataclass(frozen=True)
class Ranking:
    ranking: ResultTable
    quality: ResultTable
    queue: ResultTable
    curves: ResultTable | None
    typed: ResultTable | None = None
    """The inputs that a person has labelled in a queue, with the model's error on each."""
    queue_file: str = f"{QUEUE}.csv"
    """Another name if somebody has typed into an earlier queue."""
    pictures: ResultTable | None = None

    @property
    def typed_findings(self) -> list[str]:
        """What the typed labels say of the model, if there are any."""
        if self.typed is None or (errors := self.typed.frame["error"]).empty:
            return []
        found = f"the model is wrong on {errors.sum():,.0f}"
        if not TASKS[self.ranking.notes["task"]].has_classes:
            found = f"the model's mean absolute error is {errors.mean():.4g}"
        return [
            f"On the {count(len(errors), 'input')} that you labelled, {found}. The queue puts "
            "likely mistakes first and is no random sample, so this does not say how often the "
            "model errs overall."
        ]

    def save(self, folder: Path) -> None:
        self.ranking.save(folder / "ranking.parquet")
        self.quality.save(folder / "ranking_quality.parquet")
        self.queue.save(folder / f"{QUEUE}.parquet")
        write_sheet(folder / f"{QUEUE}.parquet")
        if self.curves:
            self.curves.save(folder / _CURVES)
        if self.typed:
            self.typed.save(folder / _TYPED)


def load(folder: Path) -> Ranking:
    ranking, sheet = ResultTable.load(folder / "ranking.parquet"), folder / f"{QUEUE}.csv"
    return Ranking(
        ranking,
        ResultTable.load(folder / "ranking_quality.parquet"),
        ResultTable.load_if_any(sheet.with_suffix(".parquet")) or _from_sheet(ranking, sheet),
        ResultTable.load_if_any(folder / _CURVES),
        ResultTable.load_if_any(folder / _TYPED),
        current_version(sheet).name,
        ResultTable.load_if_any(folder / "work/rank/pictures.parquet"),
    )


def as_sheet(queue: ResultTable) -> pd.DataFrame:
    return queue.frame.assign(label="") if queue.notes.get("takes_labels", True) else queue.frame


def write_sheet(queue: Path) -> None:
    """Beside a stored queue, the CSV file that a person fills in."""
    sheet = as_sheet(ResultTable.load(queue))
    write_editable(queue.with_suffix(".csv"), lambda scratch: write_csv(scratch, sheet))


def _from_sheet(ranking: ResultTable, sheet: Path) -> ResultTable:
    """Version 0.1 kept names and predictions only in the sheet, which may have been edited."""
    queue = ranking.frame.query("relation == ''")[["source", "score"]].round(6)
    queue.insert(0, "rank", range(1, len(queue) + 1))
    with suppress(MutamorphError, OSError):
        rows = read_delimited(sheet, columns=["source"]).drop_duplicates("source")
        for column, cells in (
            rows.set_index("source").filter(["name", "text", "prediction"]).items()
        ):
            queue.insert(queue.shape[1] - 1, column, queue["source"].astype(str).map(cells))
    return ResultTable.of(queue)
