"""The gate: another implementation must give the same outputs, and keep every relation."""

import pandas as pd

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.words import count
from mutamorph.stages.discover.relation import readable
from mutamorph.stages.discover.result import SAME_OUTPUTS, Discovery


def check(found: Discovery, _limits: CheckConfig) -> Checks:
    checks = []
    if compared := found.counterexamples:
        for name, rows in compared.frame.groupby("implementation", sort=False):
            is_outputs = rows["relation"] == SAME_OUTPUTS
            checks.append(_outputs(name, rows[is_outputs], compared.notes.get("max_error", 0)))
            checks += [] if is_outputs.all() else [_relations(name, rows[~is_outputs])]
    return Checks(checks, found.warnings)


def _outputs(name: str, rows: pd.DataFrame, max_error: float) -> Check:
    what = f"outputs of {name}"
    if rows.empty or not (row := rows.iloc[0])["points"]:
        return Check(what, "no point", "a comparison", False, "Check `domain`, and run again.")
    measured = f"{row['failures']:,} of {count(row['points'], 'point')} differ"
    example = f"At {row['counterexample']} it gives {row['observed']}."
    return Check(what, measured, f"none by over {max_error:.2g}", bool(row["holds"]), example)


def _relations(name: str, rows: pd.DataFrame) -> Check:
    broken = rows[~rows["holds"]]
    examples = [f"{readable(r.relation)} fails at {r.counterexample}." for r in broken.itertuples()]
    measured = f"{len(broken)} of {len(rows)} broken"
    return Check(f"relations of {name}", measured, "none", broken.empty, "".join(examples[:1]))
