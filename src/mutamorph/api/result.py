"""What every Python call returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text
from mutamorph.core.gate import CheckConfig, Checks, verdict
from mutamorph.core.version import __version__
from mutamorph.stages.table import STAGES, checks_of, section_of


class Result(ABC):
    """Holds DataFrames, shows a summary in a notebook, and has `report` and `check`."""

    name = "model"
    _facts: Sequence[tuple[str, str]] = ()

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """By stage, the result that it gave."""

    def _illustrated(self) -> dict[str, Any]:
        """The same, with the pictures that only the page needs."""
        return self._parts()

    def about(self, model: Any, inputs: Any, seed: int) -> Self:
        """Has the report say what was tested."""
        data = _named(getattr(inputs, "modality", inputs))
        self._facts = [("Model", _named(model)), ("Data", data), ("Seed", str(seed))]
        return self

    def report(self, path: StrPath = "report.html", **limits: Any) -> Path:
        """Writes the report as one HTML file, and returns its path.

        It opens with the verdict of `check` for the same limits, and raises nothing if that fails.
        """
        from mutamorph.report.page import render

        parsed = parse(CheckConfig, limits)
        try:
            checks = self._checks(parsed)
        except (MutamorphError, AssertionError):
            if limits:
                raise
            checks = {}  # Some results have nothing to check.
        page, _ = render([lambda: replace(self._entry(self._illustrated(), parsed), checks=checks)])
        write_text(path, page)
        return Path(path)

    def check(self, **limits: Any) -> str:
        """Raises an AssertionError unless the limits, named as under `check`, are all met.

        Otherwise it returns a line for each.
        """
        __tracebackhide__ = True
        passed, lines = verdict(self._checks(parse(CheckConfig, limits)))
        if not passed:
            raise AssertionError(lines)
        return lines

    def _checks(self, limits: CheckConfig) -> dict[str, list[Checks]]:
        parts = self._checked(limits).items()
        return {"": [checks_of(stage, part, limits) for stage, part in parts]}

    def _checked(self, limits: CheckConfig) -> dict[str, Any]:
        """The parts that the gate reads. It refuses a limit that none of them can apply."""
        refuse_limits(limits)
        return self._parts()

    def _entry(self, parts: dict[str, Any], limits: CheckConfig) -> Any:
        from mutamorph.report.blocks import Home
        from mutamorph.report.contents import Entry

        home = Home(self.name, is_stored=False, limits=limits)
        sections = [section_of(stage, part, home) for stage, part in parts.items()]
        facts = [*self._facts, ("Tested with", f"mutamorph {__version__}")]
        return Entry(self.name, STAGES[next(iter(parts))], sections, facts=facts)

    def __repr__(self) -> str:
        entry = self._entry(self._parts(), CheckConfig())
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


def _named(given: Any) -> str:
    if isinstance(given, Mapping) and "source" in given:
        parts = (given.get(key) for key in ("source", "weights", "precision"))
        return ", ".join(_named(part) for part in parts if part is not None)
    if isinstance(given, str | PathLike):
        return str(given)
    return getattr(given, "__name__", type(given).__name__)


def refuse_limits(limits: CheckConfig, *allowed: str) -> None:
    """A limit that was silently left out would look like a pass."""
    for key in sorted(limits.model_fields_set - set(allowed)):
        remedy = f"Use {' or '.join(allowed)}" if allowed else "Call check() without limits"
        raise MutamorphError(f"{key}: this result has nothing that it could limit. {remedy}.")
