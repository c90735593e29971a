"""The report's section on a program: its relations, and how other implementations fare."""

from pathlib import Path

import pandas as pd

from mutamorph.core.words import count
from mutamorph.report.blocks import Block, Code, Home, Section, Table, Text
from mutamorph.tables import read_notes, read_table


def section(folder: Path, _home: Home) -> Section:
    relations = read_table(folder / "discovered.parquet")
    notes = read_notes(folder / "discovered.parquet")
    title, function = f"Relations of {folder.name}", notes["function"]
    if relations.empty:
        advice = (
            "If you expected one, check `domain` and `types`. For a rough approximation, such as a "
            "short series, raise `max_error`."
        )
        findings = [f"No relation was found for {function}."]
        return Section(title, findings, advice=[advice], warnings=notes["warnings"])
    found = count(len(relations), "relation")
    tests = f"results/{folder.name}/test_{folder.name}.py"
    result = Section(
        title,
        [f"{function} obeys {found} for {relations['domain'].iloc[0]}."],
        _relation_blocks(relations, notes["candidates"]),
        [f"Run `pytest {tests}` after each change to the function, or copy it to your tests."],
        notes["warnings"],
    )
    # A table left by an earlier run says nothing about these relations.
    compared = folder / "counterexamples.parquet"
    if compared.exists():
        checks = read_table(compared)
        if set(checks["relation"]) == set(relations["relation"]):
            _add_comparison(result, checks)
    return result


def broken_relations(folder: Path) -> list[str]:
    """A sentence for each implementation under `compare` that breaks a relation."""
    return _breaches(read_table(folder / "counterexamples.parquet"))


def readable(formula: str) -> str:
    """SymPy's notation as people write it: `if y0 >= x0 then f(y0) = f(x0)`."""
    for name, template in {"Implies(": "if {} then {}", "Eq(": "{} = {}"}.items():
        if formula.startswith(name):
            inner = formula[len(name) : -1]
            comma = next(
                index
                for index, letter in enumerate(inner)
                if letter == "," and inner.count("(", 0, index) == inner.count(")", 0, index)
            )
            return template.format(readable(inner[:comma]), readable(inner[comma + 2 :]))
    return formula.replace("**", "^").replace(" & ", " and ")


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


def _breaches(checks: pd.DataFrame) -> list[str]:
    sentences = []
    for name, rows in checks.groupby("implementation", sort=False):
        if len(broken := rows[~rows["holds"]]):
            first = broken.iloc[0]
            sentences.append(
                f"{name} breaks {len(broken)} of {len(rows)} relations, such as "
                f"{readable(first['relation'])} at {first['counterexample']}."
            )
    return sentences


def _add_comparison(result: Section, checks: pd.DataFrame) -> None:
    names = ", ".join(checks["implementation"].unique())
    result.findings += _breaches(checks) or [f"Every relation also holds for {names}."]
    if len(broken := checks[~checks["holds"]].drop(columns="holds")):
        broken["relation"] = broken["relation"].map(readable)
        table = Table(broken.rename(columns=str.capitalize), "The smallest counterexamples found.")
        result.blocks.append(table)
