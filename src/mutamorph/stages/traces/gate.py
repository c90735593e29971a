"""The gate's conditions: no rule is broken, and the rules tested something."""

from itertools import groupby
from typing import Any

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.words import count
from mutamorph.stages.traces.result import Verdicts, named, show_margin, show_seconds, where

_NO_FIRING = "Add inputs that meet a rule's condition, or correct the rules."
_NO_DECISION = "Record every port from the start, and run longer or set `end`."
_SILENCE = "Record the whole run. List a port that only logs changes under `holds`."


def check(found: Verdicts, _limits: CheckConfig) -> Checks:
    """A rule that never fired is a warning, never a pass. A run needs one that fired."""
    checks = []
    for followup, rules in groupby(found.rule_rows, lambda rule: rule["followup"]):
        idle = Check(
            f"rules that fired{where(followup)}", "none", "at least one", False, _NO_FIRING
        )
        checks += list(filter(None, map(_rule, rules))) or [idle]
    if found.search:
        notes = found.search.notes
        runs, is_found = count(notes["runs"], "run"), notes["broken"] is not None
        measured = f"a violation with {notes['values']}" if is_found else f"no violation in {runs}"
        checks.append(Check("the search", measured, "no violation", not is_found))
        for values in notes["silent"]:
            checks.append(
                Check(
                    "the search's runs",
                    f"a port fell silent with {values}",
                    "none",
                    False,
                    _SILENCE,
                )
            )
    return Checks(checks, found.warnings())


def _rule(rule: dict[str, Any]) -> Check | None:
    name, allowed = named(rule), "no violation"
    margin = f", margin {shown}" if (shown := show_margin(rule["margin"])) else ""
    if rule["violations"]:
        what = f"{name} is broken, first at {show_seconds(rule['first_violation'])}"
        return Check(what, count(rule["violations"], "violation") + margin, allowed, False)
    if rule["silent"]:
        measured = f"{count(rule['silent'], 'undecided step')} after a port fell silent"
        return Check(name, measured, "none", False, _SILENCE)
    if rule["tested"]:
        measured = f"no violation in {count(rule['tested'], 'tested step')}{margin}"
        return Check(name, measured, allowed, True)
    if rule["fired"] != 0 or rule["undecided"] > rule["steps"] / 2:
        return Check(name, "no decided step", "at least one", False, _NO_DECISION)
    return None
