"""Which sections the report has, and its few lines for the terminal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutamorph.report import (
    comparison,
    discovery,
    evolve,
    failures,
    human_check,
    mutation,
    ranking,
    study,
    traces,
)
from mutamorph.report.blocks import Section, Verdict
from mutamorph.report.words import clip

SECTIONS: dict[str, Callable[..., Section]] = {
    "failures": failures.section,
    "study": study.section,
    "ranking": ranking.section,
    "mutation": mutation.section,
    "evolve": evolve.section,
    "comparison": comparison.section,
    "human_check": human_check.section,
    "program": discovery.section,
    "simulation": traces.section,
}


@dataclass
class Entry:
    """A subject, program or simulation."""

    name: str
    kind: str
    sections: list[Section]
    skipped: list[tuple[str, str]]
    """Stages, each with what it would need."""

    @property
    def verdict(self) -> Verdict | None:
        return next((part for part in self.sections if isinstance(part, Verdict)), None)

    @property
    def warnings(self) -> list[str]:
        return [warning for part in self.sections for warning in part.warnings]

    def summary(self, part: Section) -> list[str]:
        """The findings that the top of the page repeats: of a subject's later stages, only one."""
        return part.findings if part is self.sections[0] else part.findings[:1]


def read_entry(results: Path, planned: Mapping[str, Any]) -> Entry:
    """`planned` has `name`, `kind`, `skipped` and `sections`: each a key and its arguments."""
    folder = results / planned["name"]
    sections = [SECTIONS[key](folder, *more) for key, *more in planned["sections"]]
    return Entry(planned["name"], planned["kind"], sections, planned["skipped"])


def plain_findings(entry: Entry) -> list[str]:
    lines = [f"Warning: {warning}" for warning in entry.warnings]
    lines += [finding for part in entry.sections for finding in entry.summary(part)]
    lines += [f"Skipped {stage}: {need}" for stage, need in entry.skipped]
    return [_printable(clip(f"{entry.name}: {line}", 400)) for line in lines]


def _printable(line: str) -> str:
    """A name must not move the terminal's cursor or start a line of its own."""
    return "".join(letter if letter.isprintable() else " " for letter in line)
