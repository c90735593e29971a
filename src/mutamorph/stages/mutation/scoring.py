"""The result tables of mutation analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.files import StrPath, write_json
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.mutants import CONTROL, Mutant
from mutamorph.stages.mutation.outcomes import read_outcomes, weak_rows
from mutamorph.stages.mutation.qualities import redundant
from mutamorph.stages.mutation.search import SUITES, Plan, Search
from mutamorph.stages.mutation.settings import KillingConfig, WeakConfig
from mutamorph.tables import open_table, write_table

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


def pick_weak_set(guides: StrPath, config: WeakConfig, task: str, path: StrPath) -> None:
    rows = weak_rows(read_outcomes(guides)["ease"], config, task)
    write_table(path, pa.table({"source": rows}))


def stored_analysis(errors: Sequence[StrPath], weak: StrPath, killing: KillingConfig) -> Analysis:
    """A configuration's errors are the .npz file in a folder of its name."""
    files = {Path(file).parent.name: file for file in errors if Path(file).suffix == ".npz"}
    with open_table(weak) as table:
        rows = table.read()["source"].to_numpy()
    return Analysis(lambda name: read_outcomes(files[name]), rows, killing)


def write_verdicts(analysis: Analysis, name: str, path: StrPath) -> None:
    """What a bisection needs to choose its next step."""
    write_json(path, {suite: analysis.kills(suite)(name) for suite in SUITES})


def write_scores(
    analysis: Analysis,
    plan: Plan,
    *,
    task: str,
    drop_unstable: bool,
    mutants: StrPath,
    scores: StrPath,
    targets: StrPath,
) -> None:
    sizes = analysis.sizes
    rows = [_operator_row(analysis, name, search) for name, search in plan.searches.items()]
    for row in rows:
        if row["score"] is None:
            row["reason"] = "the training data kills none of its mutants: they are likely harmless"
        elif drop_unstable and not row["stable"]:
            row["reason"] = "unstable: its kills have too little statistical power"
    counted = [row for row in rows if "reason" not in row]
    rows += [
        {"operator": name, "reason": f"does not apply: {why}"} for name, why in plan.skipped.items()
    ]
    tried = [CONTROL] + [
        name
        for search in plan.searches.values()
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
        "test": analysis.killing.test,
        "original_error": {
            suite: float(totals.mean() / sizes[suite])
            for suite, totals in analysis.original_totals.items()
        },
    }
    mutant_rows = _mutant_rows(analysis, tried, chosen)
    write_table(mutants, pa.Table.from_pylist(mutant_rows, _MUTANTS), notes)
    write_table(scores, pa.Table.from_pylist(rows, _OPERATORS), notes)
    write_json(targets, {"targets": [*chosen, CONTROL], "tried": tried})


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
        mutant, judged = Mutant.parse(name), analysis.judged(name)
        row = {
            "mutant": name,
            "operator": mutant.operator,
            "layer": mutant.layer,
            "value": mutant.value_text,
            "fault": mutant.describe(),
            "judges": len(judged.totals["test"]),
            "diverged": judged.diverged,
            "target": name in targets,
            "redundant": name in spare,
            "triviality": float(judged.kill_probabilities.sum() / sizes[analysis.reference]),
        }
        for suite, verdict in judged.verdicts.items():
            row[f"killed_{suite}"], row[f"p_{suite}"] = verdict.killed, verdict.p_value
            row[f"effect_{suite}"] = verdict.effect_size
            row[f"error_{suite}"] = float(judged.totals[suite].mean() / sizes[suite])
        rows.append(row)
    return rows


def redundant_mutants(analysis: Analysis, names: list[str]) -> set[str]:
    """Only a killable mutant can stand in for another."""
    killable = {name: analysis.judged(name) for name in filter(analysis.kills("train"), names)}
    if not killable:
        return set()
    probabilities = np.stack([judged.kill_probabilities for judged in killable.values()])
    judges = np.array([len(judged.totals["test"]) for judged in killable.values()])
    flags = redundant(probabilities, np.minimum(judges, len(analysis.original_totals["test"])))
    return {name for name, flag in zip(killable, flags, strict=True) if flag}
