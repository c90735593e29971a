"""The gate's conditions."""

from pathlib import Path

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.tables import read_table


def check(folder: Path, limits: CheckConfig) -> Checks:
    firsts = read_table(folder / "violations.parquet").groupby("relation", observed=True)["time"]
    broken = [f"`{rule}` is broken, first at {time:g} s" for rule, time in firsts.min().items()]
    return Checks([Check("rules broken", "; ".join(broken) or "none", "none", not broken)])
