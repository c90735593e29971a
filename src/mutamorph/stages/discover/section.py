"""The report's section on a program: its relations, and how other implementations fare."""

import pandas as pd

from mutamorph.core.words import count
from mutamorph.report.blocks import Block, Code, Home, Section, Table, Text
from mutamorph.stages.discover.relation import readable
from mutamorph.stages.discover.result import SAME_OUTPUTS, Discovery


def section(found: Discovery, home: Home) -> Section:
    relations, function = found.relations.frame, found.notes["function"]
    result = Section(f"Relations of {home.name}", [], warnings=found.warnings)
    if relations.empty:
        result.findings.append(f"No relation was found for {function}.")
        result.advice.append(
            "If you expected one, check `domain` and `types`. For a rough approximation, such as a "
            "short series, raise `max_error`."
        )
    else:
        number = count(len(relations), "relation")
        result.findings.append(f"{function} obeys {number} for {relations['domain'].iloc[0]}.")
        result.blocks += _relation_blocks(relations, found.notes["candidates"])
        tests = home.at(f"test_{home.name}.py", "write_tests(path)")
        result.advice.append(f"After each change to the function, run pytest on {tests}.")
    if found.counterexamples:
        _add_comparison(result, found.counterexamples.frame)
    return result


def _relation_blocks(relations: pd.DataFrame, candidates: int) -> list[Block]:
    formulas = relations["relation"].map(readable)
    families = [
        readable(general) if general else f"one for every {family}" if family else ""
        for family, general in zip(relations["family"], relations["general"], strict=True)
    ]
    table = pd.DataFrame(
        {
            "Relation": formulas,
            "Family": families,
            "Type": relations["type"],
            "Points tested": relations["points"],
            "Tolerance": relations["tolerance"].map("{:.0e}".format),
        }
    )
    return [
        Code("\n".join(formulas)),
        Text(
            f"These are tested, not proved. They remain of {count(candidates, 'candidate')}, after "
            "those that failed a test or follow from others. x and y are two independent inputs."
        ),
        Table(table, "No relation missed by more than its tolerance, relative to its terms' size."),
    ]


def _add_comparison(result: Section, checks: pd.DataFrame) -> None:
    for name, rows in checks.groupby("implementation", sort=False):
        same = rows["relation"] == SAME_OUTPUTS
        said = [
            f"gives the same outputs on {count(row.points, 'point')}"
            if row.holds
            else f"gives other outputs, such as at {row.counterexample}"
            for row in rows[same].itertuples()
        ]
        if len(broken := rows[~same & ~rows["holds"]]):
            first = broken.iloc[0]
            said.append(
                f"breaks {len(broken)} of {count((~same).sum(), 'relation')}, such as "
                f"{readable(first['relation'])} at {first['counterexample']}"
            )
        elif not same.all():
            said.append("keeps every relation")
        result.findings.append(f"{name} {', and '.join(said)}.")
    if len(broken := checks[~checks["holds"]].drop(columns="holds")):
        broken["relation"] = broken["relation"].map(readable)
        table = Table(broken.rename(columns=str.capitalize), "The smallest counterexamples found.")
        result.blocks.append(table)
