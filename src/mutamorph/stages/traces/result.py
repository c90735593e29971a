"""What the check of one simulation found."""

from dataclasses import dataclass
from pathlib import Path

from mutamorph.tables import ResultTable

TABLES = ("rules", "violations", "intervals")


@dataclass(frozen=True)
class Verdicts:
    rules: ResultTable
    violations: ResultTable
    intervals: ResultTable
    signals: ResultTable | None
    """An outline of each port, for the charts."""

    def save(self, folder: Path) -> None:
        for name in TABLES:
            getattr(self, name).save(folder / f"{name}.parquet")
        if self.signals:
            self.signals.save(folder / "work" / "signals.parquet")


def load(folder: Path) -> Verdicts:
    rules, violations, intervals = (ResultTable.load(folder / f"{t}.parquet") for t in TABLES)
    if "tested" not in rules.schema.names:
        # Version 0.1 did not count them. This is the fewest that there can have been.
        old = rules.frame
        tested = (old["fired"].fillna(old["steps"]) - old["undecided"]).clip(lower=0)
        rules = ResultTable.of(old.assign(tested=tested.astype(int)))
    signals = ResultTable.load_if_any(folder / "work" / "signals.parquet")
    return Verdicts(rules, violations, intervals, signals)
