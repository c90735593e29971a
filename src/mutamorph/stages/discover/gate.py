"""The gate: every stated law holds, and other implementations agree with the original."""

from typing import Any

import pandas as pd

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.words import count
from mutamorph.stages.discover.naming import with_laws
from mutamorph.stages.discover.result import SAME_OUTPUTS, Discovery


def check(found: Discovery, _limits: CheckConfig) -> Checks:
    checks = list(map(_law, found.stated.itertuples()))
    if compared := found.counterexamples:
        for name, rows in with_laws(compared.frame).groupby("implementation", sort=False):
            is_outputs = rows["relation"] == SAME_OUTPUTS
            checks.append(_outputs(name, rows[is_outputs], compared.notes.get("max_error", 0)))
            checks += [] if is_outputs.all() else [_relations(name, rows[~is_outputs])]
    return Checks(checks, found.warnings)


def _law(row: Any) -> Check:
    measured = f"{row.failures:,} of {count(row.points, 'point')} fail"
    measured += f", and {row.undefined:,} more give no number" * bool(row.undefined)
    remedy = f"At {row.counterexample}: {row.observed}."
    if not row.failures:
        remedy = "Too few points could be tested. Check its condition, or add one with if ... then."
    return Check(f"law {row.law}", measured, "no failure", bool(row.holds), remedy)


def _outputs(name: str, rows: pd.DataFrame, max_error: float) -> Check:
    what = f"outputs of {name}"
    if rows.empty or not (row := rows.iloc[0])["points"]:
        return Check(what, "no point", "a comparison", False, "Check `domain`, and run again.")
    measured = f"{row['failures']:,} of {count(row['points'], 'point')} differ"
    example = f"At {row['counterexample']} it gives {row['observed']}."
    return Check(what, measured, f"none by over {max_error:.2g}", bool(row["holds"]), example)


def _relations(name: str, rows: pd.DataFrame) -> Check:
    broken = rows[~rows["holds"]]
    examples = [f"{r.law} fails at {r.counterexample}." for r in broken.itertuples()]
    measured = f"{len(broken)} of {len(rows)} broken"
    return Check(f"relations of {name}", measured, "none", broken.empty, "".join(examples[:1]))
