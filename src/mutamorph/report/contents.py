"""What the report and the terminal say of one subject, program or simulation."""

from dataclasses import dataclass, field

from mutamorph.core.words import clip, printable
from mutamorph.report.blocks import Overview, Section


@dataclass
class Entry:
    """A subject, program or simulation."""

    name: str
    kind: str
    sections: list[Section]
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Stages, each with what it would need."""

    @property
    def overview(self) -> Overview | None:
        return next((part for part in self.sections if isinstance(part, Overview)), None)

    @property
    def warnings(self) -> list[str]:
        return [warning for part in self.sections for warning in part.warnings]

    def summary(self, part: Section) -> list[str]:
        """The findings that the top of the page repeats: of a subject's later stages, only one."""
        return part.findings if part is self.sections[0] else part.findings[:1]


def plain_findings(entry: Entry) -> list[str]:
    lines = [f"Warning: {warning}" for warning in entry.warnings]
    lines += [finding for part in entry.sections for finding in entry.summary(part)]
    lines += [f"Skipped {stage}: {need}" for stage, need in entry.skipped]
    return [printable(clip(f"{entry.name}: {line}", 400)) for line in lines]
