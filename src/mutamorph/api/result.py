"""What every Python call returns."""

from abc import ABC, abstractmethod
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text
from mutamorph.core.gate import CheckConfig, verdict
from mutamorph.stages.table import STAGES, checks_of, section_of


class Result(ABC):
    """Holds DataFrames, shows a summary in a notebook, and has `report` and `check`."""

    name = "model"

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """By stage, the result that it gave."""

    def _illustrated(self) -> dict[str, Any]:
        """The same, with the pictures that only the page needs."""
        return self._parts()

    def report(self, path: StrPath = "report.html") -> Path:
        """Writes the report as one HTML file, and returns its path."""
        from mutamorph.report.page import render

        page, _ = render([lambda: self._entry(self._illustrated())])
        write_text(path, page)
        return Path(path)

    def check(self, **limits: Any) -> str:
        """Raises an AssertionError unless the limits, named as under `check`, are all met.

        Otherwise it returns a line for each.
        """
        __tracebackhide__ = True
        parsed = parse(CheckConfig, limits)
        parts = self._checked(parsed).items()
        passed, lines = verdict({"": [checks_of(stage, part, parsed) for stage, part in parts]})
        if not passed:
            raise AssertionError(lines)
        return lines

    def _checked(self, limits: CheckConfig) -> dict[str, Any]:
        """The parts that the gate reads. It refuses a limit that none of them can apply."""
        refuse_limits(limits)
        return self._parts()

    def _entry(self, parts: dict[str, Any]) -> Any:
        from mutamorph.report.blocks import Home
        from mutamorph.report.contents import Entry

        home = Home(self.name, is_stored=False)
        sections = [section_of(stage, part, home) for stage, part in parts.items()]
        return Entry(self.name, STAGES[next(iter(parts))], sections)

    def __repr__(self) -> str:
        entry = self._entry(self._parts())
        findings = [finding for section in entry.sections for finding in section.findings]
        return "\n".join([*(f"Warning: {warning}" for warning in entry.warnings), *findings])

    def _repr_html_(self) -> str:
        # The class keeps a notebook from reading dollar signs in names as formulas.
        lines = "".join(f"<p>{escape(line)}</p>" for line in repr(self).splitlines())
        table = self._preview().head(10).to_html(index=False)
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}{table}</div>'

    @abstractmethod
    def _preview(self) -> pd.DataFrame:
        """The table that a notebook shows under the findings."""


def refuse_limits(limits: CheckConfig, *allowed: str) -> None:
    """A limit that was silently left out would look like a pass."""
    for key in sorted(limits.model_fields_set - set(allowed)):
        remedy = f"Use {' or '.join(allowed)}" if allowed else "Call check() without limits"
        raise MutamorphError(f"{key}: this result has nothing that it could limit. {remedy}.")
