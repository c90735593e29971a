"""The two steps: find a program's relations, and check other implementations."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover import comparison
from mutamorph.stages.discover.checking import Numerics
from mutamorph.stages.discover.filtering import confirm
from mutamorph.stages.discover.program import Program, show
from mutamorph.stages.discover.reduction import reduce
from mutamorph.stages.discover.relation import Relation
from mutamorph.stages.discover.result import Discovery
from mutamorph.stages.discover.search import search
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.watchdog import CallMonitor, Stopped, supervise
from mutamorph.tables import ResultTable

logger = logging.getLogger(__name__)
Value = TypeVar("Value")
_USUAL_CALLS = 2e6
_SCHEMA = pa.schema(
    dict.fromkeys(["relation", "type", "family", "general", "domain"], "string")
    | {"points": "int64", "tolerance": "float64", "coefficients": "string"}
)


def discover(config: ProgramConfig, seed: int) -> Discovery:
    (rows, notes), stopped = _watched(config, partial(_discover, seed=seed))
    notes["warnings"] += stopped
    return Discovery(ResultTable(pa.Table.from_pylist(rows, _SCHEMA), notes))


def _discover(program: Program, seed: int) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    start, calls = time.perf_counter(), program.calls
    gaps = program.gaps()
    pace = (time.perf_counter() - start) / (program.calls - calls)
    if (minutes := pace * _USUAL_CALLS / 60) > 2:
        logger.warning(
            "%s takes %.2g ms a call, so discovery may take %.0f minutes by default. "
            "Fewer `types` and `points` shorten it.",
            *(program.config.function, 1e3 * pace, minutes),
        )
    candidates, survey = search(program, seed)
    kept = reduce(confirm(candidates, program, survey.numerics, seed), program.box, survey.lengths)
    domain = ", ".join(
        f"{'integer ' * (index in program.integers)}x{index} in [{low:.15g}, {high:.15g}]"
        for index, (low, high) in enumerate(program.box)
    )
    rows = [
        vars(item)
        | {"relation": item.formula(), "type": item.type, "domain": domain}
        | {"coefficients": item.to_json()}
        for item in kept
    ]
    return rows, {
        "function": str(program.config.function),
        "arguments": program.arguments,
        "setting": survey.numerics._asdict(),
        "lengths": survey.lengths.tolist(),
        "noise": survey.noise,
        "stay_inside": program.confined,
        "warnings": [gaps] if gaps else [],
        "calls": program.calls,
        "candidates": len(candidates),
    }


def compare(config: ProgramConfig, found: Discovery) -> ResultTable:
    """A row for the outputs of each implementation in `compare`, and one for each relation."""
    if not config.compare:
        raise MutamorphError("There is nothing to compare. Name an implementation in `compare`.")
    notes = found.notes
    relations = list(map(Relation.from_json, found.relations.frame["coefficients"]))
    numerics = Numerics(**notes["setting"])
    config = config.model_copy(update={key: notes[key] for key in ("arguments", "stay_inside")})
    reference, warnings = _watched(
        config, partial(comparison.reference_of, numerics=numerics, notes=notes)
    )
    work = partial(comparison.compare, reference=reference, relations=relations, numerics=numerics)
    rows = []
    for function in config.compare:
        (own, doubts), stopped = _watched(config.model_copy(update={"function": function}), work)
        rows += own
        warnings += [f"{function}: {warning}" for warning in doubts + stopped]
    table = pa.Table.from_pylist(rows, pa.schema(comparison.COLUMNS))
    return ResultTable(table, {"warnings": warnings, "max_error": reference.max_error})


def _watched(config: ProgramConfig, work: Callable[[Program], Value]) -> tuple[Value, list[str]]:
    """A hang or crash outside the domain is no fault: the work starts again, staying inside."""

    def start(monitor: CallMonitor) -> Value:
        return work(Program(config, monitor=monitor))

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
