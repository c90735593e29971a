"""The gate's conditions."""

from pathlib import Path

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.stages.discover.section import broken_relations


def check(folder: Path, limits: CheckConfig) -> Checks:
    broken = broken_relations(folder)
    return Checks([Check("relations broken", " ".join(broken) or "none", "none", not broken)])
