"""The gate's limit `no_worse_than`."""

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.stages.compare.result import Comparison


def check(compared: Comparison, _limits: CheckConfig) -> Checks:
    notes, own, name = compared.notes, compared.own, compared.baseline
    measured = f"{notes['verdict']}, as {notes['reason']}"
    checks = [Check(f"beside {name}", measured, "no worse", notes["verdict"] != "worse")]
    checks += own.missing_evidence(own.applicable)
    if (warning := notes["baseline_clean"]["warning"]) and notes["verdict"] == "unclear":
        checks.append(Check(f"answers of {name}", "no skill", "a working baseline", False, warning))
    return Checks(checks, own.notes["warnings"] + compared.warnings)
