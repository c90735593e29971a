"""The gate's conditions: no rule is broken, and the rules tested something."""

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.words import count
from mutamorph.stages.traces.result import Verdicts


def check(found: Verdicts, _limits: CheckConfig) -> Checks:
    """A rule that never fired is a warning, never a pass. A run needs one that fired."""
    firsts = found.intervals.frame.groupby(["relation", "followup"])["start"].min()
    gate = Checks()
    for followup, rules in found.rules.frame.groupby("followup", sort=False):
        against = f" against {followup}" if followup else ""
        for rule in rules.itertuples():
            name, allowed = f"`{rule.relation}`{against}", "no violation"
            if rule.doubts:
                gate.warnings.append(f"{name}: {rule.doubts}.")
            if rule.violations:
                what = f"{name} is broken, first at {firsts[rule.relation, followup]:.15g} s"
                gate.checks.append(Check(what, count(rule.violations, "violation"), allowed, False))
            elif rule.tested:
                measured = f"no violation in {count(rule.tested, 'tested step')}"
                gate.checks.append(Check(name, measured, allowed, True))
            elif rule.undecided:
                remedy = "Record every port from the start, and run longer or set `end`."
                gate.checks.append(Check(name, "no decided step", "at least one", False, remedy))
        if not rules[["tested", "violations", "undecided"]].any(axis=None):
            remedy = "Add inputs that meet a rule's condition, or correct the rules."
            gate.checks.append(
                Check(f"rules that fired{against}", "none", "at least one", False, remedy)
            )
    return gate
