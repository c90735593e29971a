"""The table of stages, and the one way to a stage's result, report section and gate.

Each package has `result.load(folder, *arguments)` and `section.section(result, home)`. One that
can fail a release also has `gate.check(result, limits)`. They are imported when they are asked for.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.lazy import resolve

if TYPE_CHECKING:
    from mutamorph.report.blocks import Home, Section
    from mutamorph.report.contents import Entry

STAGES = {
    "failures": "subject",
    "study": "subject",
    "rank": "subject",
    "mutation": "subject",
    "evolve": "subject",
    "compare": "subject",
    "human_check": "subject",
    "discover": "program",
    "traces": "simulation",
}
"""What each one is about, in the report's order."""


def load_result(stage: str, folder: Path, *arguments: str) -> Any:
    return resolve(f"mutamorph.stages.{stage}.result:load")(folder, *arguments)


def section_of(stage: str, result: Any, home: Home) -> Section:
    return resolve(f"mutamorph.stages.{stage}.section:section")(result, home)


def checks_of(stage: str, result: Any, limits: CheckConfig) -> Checks:
    return resolve(f"mutamorph.stages.{stage}.gate:check")(result, limits)


def stored_entry(
    results: Path, planned: Mapping[str, Any], limits: CheckConfig | None = None
) -> Entry:
    """`planned` has `name`, `kind`, `skipped` and `parts`: each a stage and its arguments.

    It may have `facts`. If the gate reads it, `checked` has the parts for that, and `unchecked`
    the stages that a limit needs but that have not run, each with a remedy.
    """
    from mutamorph.report.blocks import Home
    from mutamorph.report.contents import NOT_RUN, Entry

    name, home = planned["name"], Home(planned["name"], limits=limits or CheckConfig())
    sections = [
        section_of(stage, load_result(stage, results / name, *arguments), home)
        for stage, *arguments in planned["parts"]
    ]
    entry = Entry(name, planned["kind"], sections, planned["skipped"], planned.get("facts", ()))
    if "checked" in planned:
        waiting = [
            Check(f"limits on the stage {stage}", NOT_RUN, "only a measured pass", False, remedy)
            for stage, remedy in planned["unchecked"]
        ]
        checked = {"name": name, "parts": planned["checked"]}
        entry.checks[name] = [*stored_checks(results, checked, home.limits), Checks(waiting)]
    return entry


def stored_checks(results: Path, planned: Mapping[str, Any], limits: CheckConfig) -> list[Checks]:
    return [
        checks_of(stage, load_result(stage, results / planned["name"], *arguments), limits)
        for stage, *arguments in planned["parts"]
    ]
