"""Turns the swarm's rough candidates into exact relations."""

from dataclasses import replace

import numpy as np

from mutamorph.core.seeding import derive_seed
from mutamorph.stages.discover.findings import Findings
from mutamorph.stages.discover.inequalities import tightest
from mutamorph.stages.discover.polish import Probe
from mutamorph.stages.discover.relation import OPPOSITE, Kind, Relation, monomials, run_from, source
from mutamorph.stages.discover.solver import Solver
from mutamorph.stages.discover.swarm import Candidate, run_swarm


def search_by_swarm(findings: Findings, kind: Kind, seed: int) -> None:
    program = findings.solver.program
    for number in range(program.config.swarm.runs):
        rng = np.random.default_rng(derive_seed(seed, "swarm", *kind, number))
        candidate = run_swarm(program, kind, program.config.swarm, rng)
        if kind.input_mode == 1 and kind.sense == "=":
            _add_equality(findings, kind, candidate)
        elif relation := _inequality(findings.solver, kind, candidate):
            findings.relations.append(relation)


def _with_whole_offsets(candidate: Candidate) -> np.ndarray:
    return candidate.inputs.round() + 0.0


def _add_equality(findings: Findings, kind: Kind, candidate: Candidate) -> None:
    solver = findings.solver
    window = solver.survey.windows[0]
    probe = Probe(solver, window, kind.input_degree)
    polished = probe.polish(candidate.inputs[None], kind.degree, solver.survey.lengths / 4)
    for inputs in [_with_whole_offsets(candidate), *polished]:
        if kind.runs == 2 and kind.input_degree == 1:
            found = findings.solve_pair(inputs[0], kind.degree, window)
            findings.add_pair(found, window)
        else:
            runs = [findings.source, *(run_from(rows, kind.input_degree) for rows in inputs)]
            found = solver.solve(runs, kind.degree, window)
            findings.relations += found
        if found:
            return


def _inequality(solver: Solver, kind: Kind, candidate: Candidate) -> Relation | None:
    """Keeps the swarm's weights, and replaces its loose constant by the tight one, or by none."""
    size, width = solver.program.size, solver.program.outputs
    basis = monomials(kind.runs * width, kind.degree)[1:]
    claim = {
        term: weight for term, weight in zip(basis, candidate.outputs[1:], strict=True) if weight
    }
    if len({index // width for term in claim for index in term}) < kind.runs:
        return None
    lead = claim[max(claim, key=max)]
    claim = {term: float(weight / lead) for term, weight in claim.items()}
    sense = kind.sense if lead > 0 else OPPOSITE[kind.sense]
    followups = [run_from(rows, kind.input_degree) for rows in _with_whole_offsets(candidate)]
    relation = Relation([source(size), *followups], width, claim, sense)
    if kind.input_mode > 1:
        sign = 1.0 if kind.input_mode == 2 else -1.0
        premises = [
            {term: -sign * weight for term, weight in element.items()} | {(size + index,): sign}
            for index, element in enumerate(followups[0])
        ]
        runs = [source(size), source(size, 1)]
        relation = replace(relation, runs=runs, premises=premises, input_mode=kind.input_mode)
    elif source(size) in followups:
        return None
    if sense != "=" and (tight := tightest(solver, relation, may_touch=True)):
        return tight
    is_comparison = sorted(claim.values()) == [-1, 1]
    return solver.screen(relation, solver.rounding) if is_comparison else None
