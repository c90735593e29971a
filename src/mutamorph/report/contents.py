"""What the report and the terminal say of each subject, program or simulation, and of them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from mutamorph.core.gate import NO_LIMIT, Check, Checks, conditions, verdict
from mutamorph.core.words import clip, printable
from mutamorph.report.blocks import Overview, Section

NOT_RUN = "nothing yet"
"""What a condition measured whose stage has not run."""
_SET_A_LIMIT = (
    "To get one, set a limit such as `max_failure_rate`, under `check` in the config or as an "
    "argument of `report` in Python."
)


@dataclass
class Entry:
    """A subject, program or simulation."""

    name: str
    kind: str
    sections: list[Section]
    skipped: Sequence[tuple[str, str]] = ()
    """Stages, each with what it would need."""
    facts: Sequence[tuple[str, str]] = ()
    """What was tested: the model, the data and the like."""
    checks: dict[str, list[Checks]] = field(default_factory=dict)
    """Its share of what the gate's `verdict` takes."""

    @property
    def overview(self) -> Overview | None:
        return next((part for part in self.sections if isinstance(part, Overview)), None)

    @property
    def warnings(self) -> list[str]:
        return [warning for part in self.sections for warning in part.warnings]

    def summary(self, part: Section) -> list[str]:
        """The findings that the top of the page repeats: of a subject's later stages, only one."""
        return part.findings if part is self.sections[0] else part.findings[:1]


@dataclass
class Decision:
    """The gate's verdict, for a reader who did not ask for it and may have set no limit."""

    state: Literal["passed", "failed", "open"]
    heading: str
    reason: str
    lines: list[str] = field(default_factory=list)
    """As the gate prints them."""
    conditions: list[tuple[str, Check]] = field(default_factory=list)
    """The same with their owners, in the page's order."""


def is_breach(check: Check) -> bool:
    """Whether it failed on a measurement, and not for want of a limit or of a stage."""
    return not check.passed and check != NO_LIMIT and check.measured != NOT_RUN


def decide(found: dict[str, list[Checks]]) -> Decision:
    passed, text = verdict(found)
    lines = text.splitlines()
    held = [(name, check) for name, parts in found.items() for check in conditions(parts)]
    held = _in_turns(held)
    if passed:
        return Decision("passed", "May ship", lines[-1], lines, held)
    if any(is_breach(check) for _, check in held):
        return Decision("failed", "Do not ship", lines[0], lines, held)
    if all(check == NO_LIMIT for _, check in held):
        return Decision("open", "No verdict: no limit was set", _SET_A_LIMIT)
    return Decision("open", "No verdict: not everything was checked", lines[0], lines, held)


def _in_turns(held: list[tuple[str, Check]]) -> list[tuple[str, Check]]:
    """Failures first. Many under one limit must not push that under another out of sight."""
    turns: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(count)
    places = [(c.passed, not is_breach(c), next(turns[name, c.allowed])) for name, c in held]
    return [held[place] for place in sorted(range(len(held)), key=places.__getitem__)]


def plain_findings(entry: Entry) -> list[str]:
    lines = [f"Warning: {warning}" for warning in entry.warnings]
    lines += [finding for part in entry.sections for finding in entry.summary(part)]
    lines += [f"Skipped {stage}: {need}" for stage, need in entry.skipped]
    firsts = (advice for part in entry.sections for advice in part.advice[:1])
    lines += [f"Next: {advice}" for advice in firsts if "`results/" in advice]
    return [printable(clip(f"{entry.name}: {line}", 400)) for line in lines]


def plain_decision(decision: Decision) -> list[str]:
    """The lines that decided it, and last the heading, where a terminal leaves it in sight."""
    lines = [line for line in decision.lines if line != decision.reason]
    if decision.state != "passed":
        lines = [line for line in lines if not line.endswith(": pass")]
    return ["", *lines, f"{decision.heading}. {decision.reason}"]
