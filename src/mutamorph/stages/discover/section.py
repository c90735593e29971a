"""The report's section on a program: its laws, and how other implementations fare."""

from typing import Any

import pandas as pd

from mutamorph.core.words import clip, count
from mutamorph.report.blocks import Block, Code, Home, Section, Table, Text
from mutamorph.stages.discover.naming import with_laws
from mutamorph.stages.discover.result import SAME_OUTPUTS, Discovery

_OUTCOME = ["law", "failures", "counterexample", "observed"]


def section(found: Discovery, home: Home) -> Section:
    relations, notes = with_laws(found.relations.frame), found.notes
    result = Section(f"Relations of {home.name}", [], warnings=found.warnings)
    if relations.empty:
        result.findings.append(f"No relation was found for {notes['function']}.")
        result.advice.append(
            "If you expected one, check `domain` and `types`, or state it under `laws`. For a "
            "rough approximation, such as a short series, raise `max_error`."
        )
    else:
        domain = notes.get("domain", relations["domain"].iloc[0])
        result.findings.append(
            f"{notes['function']} obeys {count(len(relations), 'relation')} for {domain}, such as "
            f"{relations['law'].iloc[0]}."
        )
        result.blocks += _relation_blocks(relations, notes)
    if notes.get("strength", {}).get("faults"):
        result.findings.append(_strength(notes["strength"], len(notes["pins"])))
    if len(relations) or notes.get("pins"):
        tests = home.at(f"test_{home.name}.py", "write_tests(path)")
        result.advice.append(f"After each change to the function, run pytest on {tests}.")
    if len(found.stated):
        _add_stated(result, found.stated)
    if found.counterexamples:
        _add_comparison(result, with_laws(found.counterexamples.frame))
    return result


def _strength(strength: dict[str, Any], pins: int) -> str:
    return (
        f"Of {count(strength['faults'], 'fault')} seeded into its "
        f"{' and '.join(strength['seeded_in'])}, the laws alone catch {strength['laws']} "
        f"({strength['laws'] / strength['faults']:.0%}), and the tests with their "
        f"{count(pins, 'pinned value')} catch {strength['file']} "
        f"({strength['file'] / strength['faults']:.0%})."
    )


def _relation_blocks(relations: pd.DataFrame, notes: dict[str, Any]) -> list[Block]:
    families = [
        general or (f"one for every {family}" if family else "")
        for family, general in zip(relations["family"], relations["general_law"], strict=True)
    ]
    table = pd.DataFrame(
        {
            "Relation": relations["law"],
            "In general": families,
            "Points tested": relations["points"],
            "Tolerance": relations["tolerance"].map("{:.0e}".format),
        }
    )
    *names, _ = notes["setting"].get("names", ["x0", "y0", "c"])
    return [
        Code("\n".join(relations["law"])),
        Text(
            "These are tested, not proved. They remain of "
            f"{count(notes['candidates'], 'candidate')}, after those that failed a test or follow "
            f"from others. f is the function, and "
            f"{names[len(names) // 2]} is a second, independent value of {names[0]}."
        ),
        Table(table, "No relation missed by more than its tolerance, relative to its terms' size."),
    ]


def _add_stated(result: Section, laws: pd.DataFrame) -> None:
    for row in laws[~laws["holds"]].itertuples():
        why = f"fails at {row.counterexample}" if row.failures else "could be tested too seldom"
        result.findings.append(clip(f"Your law {row.law} {why}.", 400))
    if holding := laws["holds"].sum():
        result.findings.append(f"Of the laws that you stated, it keeps {holding} of {len(laws)}.")
    table = laws[[*_OUTCOME, "points"]].rename(columns=str.capitalize)
    result.blocks.append(Table(table, "The laws that you stated."))


def _add_comparison(result: Section, checks: pd.DataFrame) -> None:
    for name, rows in checks.groupby("implementation", sort=False):
        same = rows["relation"] == SAME_OUTPUTS
        said = [
            f"gives the same outputs on {count(row.points, 'point')}"
            if row.holds
            else f"gives other outputs, such as at {clip(row.counterexample, 200)}"
            for row in rows[same].itertuples()
        ]
        if len(broken := rows[~same & ~rows["holds"]]):
            first = broken.iloc[0]
            said.append(
                f"breaks {len(broken)} of {count((~same).sum(), 'relation')}, such as "
                f"{first['law']} at {clip(first['counterexample'], 200)}"
            )
        elif not same.all():
            said.append("keeps every relation")
        result.findings.append(f"{name} {', and '.join(said)}.")
    if len(broken := checks[~checks["holds"]][["implementation", *_OUTCOME]]):
        table = Table(broken.rename(columns=str.capitalize), "The smallest counterexamples found.")
        result.blocks.append(table)
