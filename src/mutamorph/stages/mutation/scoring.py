"""The result tables of mutation analysis."""

from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.mutants import CONTROL, Mutant
from mutamorph.stages.mutation.qualities import redundant
from mutamorph.stages.mutation.result import Mutation
from mutamorph.stages.mutation.search import SUITES, Search
from mutamorph.tables import ResultTable

_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
_MUTANTS = pa.schema(
    {
        **dict.fromkeys(["mutant", "operator", "layer", "value", "fault"], _TEXT),
        **dict.fromkeys(["judges", "diverged"], pa.int32()),
        **dict.fromkeys(["target", "redundant"], _FLAG),
        "triviality": _NUMBER,
        **{f"killed_{suite}": _FLAG for suite in SUITES},
        **{f"{what}_{suite}": _NUMBER for what in ("p", "effect", "error") for suite in SUITES},
    }
)
_OPERATORS = pa.schema(
    {
        "operator": _TEXT,
        **dict.fromkeys(["score", "weak_score", "killability"], _NUMBER),
        **{f"mildest_killed_{suite}": _NUMBER for suite in SUITES},
        "stable": _FLAG,
        **dict.fromkeys(["target", "reason"], _TEXT),
    }
)


def score_mutants(analysis: Analysis, task: str, drop_unstable: bool) -> Mutation:
    """Its bisections ask the analysis for each configuration that they meet."""
    sizes, space = analysis.sizes, analysis.space
    rows = [_operator_row(analysis, name, search) for name, search in space.searches.items()]
    for row in rows:
        if row["score"] is None:
            row["reason"] = "the training data kills none of its mutants: they are likely harmless"
        elif drop_unstable and not row["stable"]:
            row["reason"] = "unstable: its kills have too little statistical power"
    counted = [row for row in rows if "reason" not in row]
    rows += [
        {"operator": name, "reason": f"does not apply: {why}"}
        for name, why in space.skipped.items()
    ]
    tried = [CONTROL] + [
        name
        for search in space.searches.values()
        for name in search.tried(map(analysis.kills, SUITES))
    ]
    chosen = [row["target"] for row in rows if row.get("target")]
    notes = {
        **{
            score: float(np.mean([row[score] for row in counted])) if counted else None
            for score in ("score", "weak_score")
        },
        "task": task,
        "inputs": sizes,
        "judges": len(analysis.original_totals["test"]),
        "guessing": analysis.guessing,
        "test": analysis.killing.test,
        "original_error": {
            suite: float(totals.mean() / sizes[suite])
            for suite, totals in analysis.original_totals.items()
        },
    }
    mutants = pa.Table.from_pylist(_mutant_rows(analysis, tried, chosen), _MUTANTS)
    operators = pa.Table.from_pylist(rows, _OPERATORS)
    return Mutation(ResultTable(operators, notes), ResultTable(mutants, notes))


def _operator_row(analysis: Analysis, operator: str, search: Search) -> dict[str, Any]:
    row = {
        "operator": operator,
        "score": analysis.score(search, analysis.kills("test")),
        "weak_score": analysis.score(search, analysis.kills("weak")),
        "killability": analysis.killability(search) if analysis.reference == "train" else None,
        "stable": analysis.is_stable(search),
        "target": analysis.target(search),
    }
    if span := search.span:
        row |= {f"mildest_killed_{suite}": span.bisect(analysis.kills(suite)) for suite in SUITES}
    return row


def _mutant_rows(analysis: Analysis, names: list[str], targets: list[str]) -> list[dict[str, Any]]:
    sizes = analysis.sizes
    spare = redundant_mutants(analysis, [name for name in names if name != CONTROL])
    rows = []
    for name in names:
        mutant, compared = Mutant.parse(name), analysis.comparison(name)
        row = {
            "mutant": name,
            "operator": mutant.operator,
            "layer": mutant.layer,
            "value": mutant.value_text,
            "fault": mutant.describe(),
            "judges": len(compared.totals["test"]),
            "diverged": compared.diverged,
            "target": name in targets,
            "redundant": name in spare,
            "triviality": float(compared.kill_probabilities.sum() / sizes[analysis.reference]),
        }
        for suite, verdict in compared.verdicts.items():
            row[f"killed_{suite}"], row[f"p_{suite}"] = verdict.killed, verdict.p_value
            row[f"effect_{suite}"] = verdict.effect_size
            row[f"error_{suite}"] = float(compared.totals[suite].mean() / sizes[suite])
        rows.append(row)
    return rows


def redundant_mutants(analysis: Analysis, names: list[str]) -> set[str]:
    """Only a killable mutant can stand in for another."""
    killable = {name: analysis.comparison(name) for name in filter(analysis.kills("train"), names)}
    if not killable:
        return set()
    probabilities = np.stack([compared.kill_probabilities for compared in killable.values()])
    judges = np.array([len(compared.totals["test"]) for compared in killable.values()])
    flags = redundant(probabilities, np.minimum(judges, len(analysis.original_totals["test"])))
    return {name for name, flag in zip(killable, flags, strict=True) if flag}
