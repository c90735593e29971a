"""Search, filter, reduce and compare, each from Parquet to Parquet."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text
from mutamorph.stages.discover.checking import Setting
from mutamorph.stages.discover.comparison import COLUMNS, compare
from mutamorph.stages.discover.filtering import confirm
from mutamorph.stages.discover.program import Program, show
from mutamorph.stages.discover.reduction import reduce
from mutamorph.stages.discover.regression_file import regression_tests
from mutamorph.stages.discover.relation import Relation
from mutamorph.stages.discover.search import search
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.watchdog import Pulse, Stopped, supervise
from mutamorph.tables import open_table, read_notes, write_table

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
Notes = dict[str, Any]
_USUAL_CALLS = 2e6
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(["relation", "type", "family", "general", "domain"], pa.string()),
        "points": pa.int64(),
        "tolerance": pa.float64(),
        "coefficients": pa.string(),
    }
)


def search_phase(config: ProgramConfig, seed: int, candidates: StrPath) -> None:
    def work(program: Program) -> tuple[list[Relation], Notes]:
        start, calls = time.perf_counter(), program.calls
        gaps = program.gaps()
        pace = (time.perf_counter() - start) / (program.calls - calls)
        if (minutes := pace * _USUAL_CALLS / 60) > 2:
            logger.warning(
                "%s takes %.2g ms a call, so discovery may take %.0f minutes by default. "
                "Fewer `types` and `points` shorten it.",
                *(config.function, 1e3 * pace, minutes),
            )
        relations, survey = search(program, seed)
        return relations, {
            "function": str(config.function),
            "arguments": program.arguments,
            "setting": survey.setting._asdict(),
            "lengths": survey.lengths.tolist(),
            "noise": survey.noise,
            "stay_inside": program.confined,
            "warnings": [gaps] if gaps else [],
            "calls": program.calls,
            "candidates": len(relations),
        }

    (relations, notes), stopped = _watched(config, work)
    notes["warnings"] += stopped
    for warning in notes["warnings"]:
        logger.warning("%s: %s", config.function, warning)
    _write(candidates, relations, notes)


def filter_phase(config: ProgramConfig, seed: int, candidates: StrPath, confirmed: StrPath) -> None:
    relations, notes = read_relations(candidates)
    setting = Setting(**notes["setting"])
    config = config.model_copy(update={"stay_inside": notes["stay_inside"]})
    relations, stopped = _watched(
        config, lambda program: confirm(relations, program, setting, seed)
    )
    for warning in stopped:
        logger.warning("%s: %s", config.function, warning)
    notes["warnings"] += stopped
    notes["stay_inside"] |= bool(stopped)
    _write(confirmed, relations, notes | {"confirmed": len(relations)})


def reduce_phase(confirmed: StrPath, discovered: StrPath, tests: StrPath) -> None:
    relations, notes = read_relations(confirmed)
    setting = Setting(**notes["setting"])
    kept = reduce(relations, np.array(setting.domain), np.array(notes["lengths"]))
    _write(discovered, kept, notes)
    write_text(tests, regression_tests(kept, notes["function"], notes["arguments"], setting))


def compare_phase(config: ProgramConfig, discovered: StrPath, counterexamples: StrPath) -> None:
    if not config.compare:
        raise MutamorphError("There is nothing to compare. Name an implementation in `compare`.")
    relations, notes = read_relations(discovered)
    setting = Setting(**notes["setting"])
    rows = []
    for function in config.compare:
        changes = {key: notes[key] for key in ("arguments", "stay_inside")}
        other = config.model_copy(update=changes | {"function": function})
        found, stopped = _watched(other, lambda program: compare(relations, program, setting))
        for warning in stopped:
            logger.warning("%s: %s", function, warning)
        rows += found
    write_table(counterexamples, pa.Table.from_pylist(rows, pa.schema(COLUMNS)))


def read_relations(path: StrPath) -> tuple[list[Relation], Notes]:
    with open_table(path) as table:
        texts = table.read(["coefficients"]).column(0).to_pylist()
    return list(map(Relation.from_json, texts)), read_notes(path)


def _write(path: StrPath, relations: list[Relation], notes: Notes) -> None:
    setting = Setting(**notes["setting"])
    domain = ", ".join(
        f"{'integer ' * (index in setting.integers)}x{index} in [{low:.15g}, {high:.15g}]"
        for index, (low, high) in enumerate(setting.domain)
    )
    rows = [
        vars(item)
        | {"relation": item.formula(), "type": item.type, "domain": domain}
        | {"coefficients": item.to_json()}
        for item in relations
    ]
    write_table(path, pa.Table.from_pylist(rows, _SCHEMA), notes)


def _watched(config: ProgramConfig, work: Callable[[Program], Result]) -> tuple[Result, list[str]]:
    """A hang or crash outside the domain is no fault: the work starts again, staying inside."""

    def start(pulse: Pulse) -> Result:
        return work(Program(config, pulse=pulse))

    try:
        return supervise(start, config.timeout), []
    except Stopped as stop:
        if not len(stop.points):
            raise MutamorphError(f"The process that runs {config.function} {stop}.") from None
        place = f"at {show(stop.points[0])}" if len(stop.points) == 1 else "on an array of inputs"
        low, high = np.array(config.domain).T
        if ((low <= stop.points) & (stop.points <= high)).all():
            raise MutamorphError(
                f"{config.function} {stop} {place}, inside its domain. Fix the function, narrow "
                "`domain`, or raise `timeout` if it is only slow."
            ) from None
        warning = (
            f"The function {stop} {place}, outside its domain, so only inputs inside it are used. "
            "`stay_inside: true` does that from the start."
        )
    return _watched(config.model_copy(update={"stay_inside": True}), work)[0], [warning]
