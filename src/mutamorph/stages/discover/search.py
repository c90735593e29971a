"""The first phase: candidates that hold on a screen of about a thousand points."""

from dataclasses import replace
from itertools import product

import numpy as np

from mutamorph.stages.discover import inequalities
from mutamorph.stages.discover.arrays import search_arrays
from mutamorph.stages.discover.catalogue import search_forms
from mutamorph.stages.discover.findings import Findings
from mutamorph.stages.discover.mixing import search_mixing
from mutamorph.stages.discover.polish import Probe
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.relation import OPPOSITE, Kind, Relation, Statement
from mutamorph.stages.discover.scan import SLOPES, Scan
from mutamorph.stages.discover.settings import ARRAYS, NAMED_TYPES
from mutamorph.stages.discover.solver import Solver
from mutamorph.stages.discover.survey import Survey, survey
from mutamorph.stages.discover.swarm_search import search_by_swarm


def search(program: Program, seed: int) -> tuple[list[Relation], list[Statement], Survey]:
    """Relations that may follow from each other, and the rest. Only the swarm draws from `seed`."""
    types, by_swarm = program.config.types, program.config.search == "swarm"
    kinds = [Kind.parse(name) for name in types if name not in NAMED_TYPES]
    with np.errstate(all="ignore"):
        findings = Findings(solver := Solver(program, survey(program)))
        if program.is_large:
            return [], search_arrays(solver) if ARRAYS in types else [], solver.survey
        if by_swarm:
            for kind in kinds:
                search_by_swarm(findings, kind, seed)
        else:
            _search_pairs(findings, kinds)
            _search_inequalities(findings, kinds)
        statements = search_forms(findings, [] if by_swarm else kinds)
        if not by_swarm and _may_be_a_series(findings):
            findings.relations += _search_inside(solver, kinds)
    # A swarm's inequality changes sides when it is divided by a negative weight.
    wanted = [
        item
        for item in findings.relations
        if item.type in types or (by_swarm and item.sense != "=")
    ]
    return wanted, [item for item in statements if item.type in types], solver.survey


def _may_be_a_series(findings: Findings) -> bool:
    """A series without range reduction keeps only its symmetry once a follow-up leaves the box."""
    program = findings.solver.program
    only_symmetries = all(matrix[0, 0] == -1 for _, matrix, _ in findings.pairs())
    approximate = findings.solver.survey.max_error > findings.solver.rounding
    return program.size == 1 and approximate and only_symmetries and not program.confined


def _search_inside(solver: Solver, kinds: list[Kind]) -> list[Relation]:
    """Exact relations found this way are left out: they only describe one piece of a function."""
    inside = replace(solver.survey, windows=[solver.program.box])
    findings = Findings(Solver(solver.program.inside_only(), inside))
    _search_pairs(findings, kinds)
    restricted = [item for item in findings.relations if item.premises]
    found = [item for item in restricted if solver.screen(item, item.tolerance)]
    rough = [item for item in found if item.tolerance > 10 * solver.rounding]
    return found if any(item.runs[1][0].get((0,), 0) > 0 for item in rough) else []


def _search_pairs(findings: Findings, kinds: list[Kind]) -> None:
    # Linear pairs are found whatever is asked for: their periods and centres guide the rest.
    top_degree = max((kind.degree for kind in kinds if kind[:4] == (2, 1, "=", 1)), default=1)
    solver = findings.solver
    size = solver.program.size
    probes = [Probe(solver, window) for window in solver.survey.windows]
    slopes = SLOPES if size == 1 else SLOPES[:3]
    scans = [
        Scan(findings, probe, element, slope)
        for slope, element, probe in product(slopes, range(size), probes)
    ]
    for degree in range(1, solver.highest_degree(2, top_degree) + 1):
        for scan in scans:
            scan.search(degree, top_degree)
        for probe in probes if size > 1 else []:
            search_mixing(findings, probe, degree)


def _search_inequalities(findings: Findings, kinds: list[Kind]) -> None:
    for runs, input_mode, sense, input_degree, degree in kinds:
        if input_mode == 3 and (runs, 2, OPPOSITE[sense], input_degree, degree) in kinds:
            continue  # The same relation with its two runs swapped.
        if input_mode > 1:
            findings.relations += inequalities.orderings(findings.solver, input_mode, sense, degree)
        elif sense != "=" and runs == 2:
            findings.relations += inequalities.bounds(findings, sense, input_degree, degree)
        elif sense != "=":
            findings.relations += inequalities.curvatures(findings, sense, degree)
