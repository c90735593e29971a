"""The two steps: find a program's relations, and check other implementations."""

import json
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover import comparison, faults, naming, stated
from mutamorph.stages.discover.checking import Law
from mutamorph.stages.discover.filtering import confirmed
from mutamorph.stages.discover.pins import pinned_values
from mutamorph.stages.discover.program import Program, show
from mutamorph.stages.discover.result import COUNTEREXAMPLES, LAWS, RELATIONS, Discovery
from mutamorph.stages.discover.sampling import Numerics
from mutamorph.stages.discover.search import search
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.watchdog import CallMonitor, Stopped, supervise
from mutamorph.tables import ResultTable

logger = logging.getLogger(__name__)
Rows = list[dict[str, Any]]
_USUAL_CALLS = 2e6


def discover(config: ProgramConfig, seed: int) -> Discovery:
    (rows, laws, notes), stopped = _watched(config, partial(_discover, seed=seed))
    notes["warnings"] += stopped
    found = Discovery(
        ResultTable(pa.Table.from_pylist(rows, RELATIONS), notes),
        ResultTable(pa.Table.from_pylist(laws, LAWS)),
    )
    notes["strength"] = faults.strength(_as_found(config, notes), laws_of(found), notes)
    return found


def _discover(program: Program, seed: int) -> tuple[Rows, Rows, dict[str, Any]]:
    own_laws = stated.read(program)
    start, calls = time.perf_counter(), program.calls
    gaps = program.gaps()
    pace = (time.perf_counter() - start) / (program.calls - calls)
    if (minutes := pace * _USUAL_CALLS / 60) > 2:
        logger.warning(
            "%s takes %.2g ms a call, so discovery may take %.0f minutes by default. "
            "Fewer `types` and `points` shorten it.",
            *(program.config.function, 1e3 * pace, minutes),
        )
    relations, statements, survey = search(program, seed)
    kept = confirmed(relations, statements, program, survey, seed)
    names, domain = naming.translation(program), naming.domain_of(program)
    rows = [
        item._asdict()
        | {"domain": domain, "law": naming.readable(naming.renamed(item.relation, names))}
        | {"general_law": naming.readable(naming.renamed(item.general, names))}
        for item in kept
    ]
    numerics = survey.numerics._replace(names=naming.own_names(program))
    notes = {
        "function": str(program.config.function),
        "domain": naming.renamed(domain, names),
        "shapes": [program.arguments, program.shape],
        "helpers": sorted(program.helpers),
        "setting": json.loads(json.dumps(numerics._asdict())),
        "lengths": survey.lengths.tolist(),
        "noise": survey.noise,
        "stay_inside": program.confined,
        "warnings": [gaps] if gaps else [],
        "candidates": len(relations) + len(statements),
    }
    with np.errstate(all="ignore"):
        notes["pins"] = pinned_values(program, numerics, notes)
    error = max([1e-12, 10 * survey.noise, *(item.tolerance for item in kept)])
    tolerance = max(error, survey.max_error)
    laws = [stated.tested(Law(text, tolerance), program, numerics, error) for text in own_laws]
    return rows, laws, notes | {"calls": program.calls}


def laws_of(found: Discovery) -> dict[str, Law]:
    """What the generated tests check, each under its name in the tables."""
    rows = [(row.relation, row) for row in found.relations.frame.itertuples()]
    rows += [(row.law, row) for row in found.stated.itertuples()]
    return {
        key: Law(row.law, float(row.tolerance), int(row.gaps), float(getattr(row, "floor", 1)))
        for key, row in rows
    }


def compare(config: ProgramConfig, found: Discovery) -> ResultTable:
    """A row for the outputs of each implementation in `compare`, and one for each law."""
    if not config.compare:
        raise MutamorphError("There is nothing to compare. Name an implementation in `compare`.")
    notes, laws = found.notes, laws_of(found)
    config, numerics = _as_found(config, notes), Numerics(**notes["setting"])

    def original(program: Program) -> comparison.Reference:
        points = comparison.wide_points(program, numerics, config.points, 1e-12)
        return comparison.reference_at(program, points, notes)

    def other(program: Program) -> tuple[Rows, list[str]]:
        program.helpers = stated.helpers(config.function, notes["helpers"])
        return comparison.compare(program, reference, laws, numerics)

    (reference, warnings), rows = _watched(config, original), []
    for function in config.compare:
        (own, doubts), stopped = _watched(config.model_copy(update={"function": function}), other)
        rows += own
        warnings += [f"{function}: {warning}" for warning in doubts + stopped]
    table = pa.Table.from_pylist(rows, COUNTEREXAMPLES)
    return ResultTable(table, {"warnings": warnings, "max_error": reference.max_error})


def _as_found(config: ProgramConfig, notes: dict[str, Any]) -> ProgramConfig:
    """With the way of calling that the search settled on."""
    shapes = [tuple(shape) or 1 for shape in notes["shapes"][0]]
    return config.model_copy(update={"arguments": shapes, "stay_inside": notes["stay_inside"]})


def _watched[Value](
    config: ProgramConfig, work: Callable[[Program], Value]
) -> tuple[Value, list[str]]:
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
        if (
            stop.points.shape[1] == len(low)
            and ((low <= stop.points) & (stop.points <= high)).all()
        ):
            raise MutamorphError(
                f"{config.function} {stop} {place}, inside its domain. Fix the function, narrow "
                "`domain`, or raise `timeout` if it is only slow."
            ) from None
        warning = (
            f"The function {stop} {place}, outside its domain, so only inputs inside it are used. "
            "`stay_inside: true` does that from the start."
        )
    return _watched(config.model_copy(update={"stay_inside": True}), work)[0], [warning]
