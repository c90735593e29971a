"""`mutamorph.check_traces`: did my simulation keep its rules?"""

import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from mutamorph.api.result import Result
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.judge import check_runs
from mutamorph.stages.traces.ports import Port, read_port
from mutamorph.stages.traces.replay import Relations
from mutamorph.stages.traces.result import Verdicts
from mutamorph.stages.traces.runs import Run, as_trace, prepare
from mutamorph.stages.traces.settings import TimeStyle
from mutamorph.stages.traces.tabular import TimeColumn, read_run_table
from mutamorph.stages.traces.times import unit_named
from mutamorph.stages.traces.trace import pair

type Recorded = pd.DataFrame | StrPath | Mapping[str, StrPath]


class CheckedTraces(Result):
    """How each rule fared. `check()` fails if one broke, or if the rules tested nothing."""

    name = "simulation"

    def __init__(self, found: Verdicts) -> None:
        self._found = found

    @property
    def rules(self) -> pd.DataFrame:
        """One row for each rule or function, with its verdict and margin."""
        return self._found.rules.frame

    @property
    def violations(self) -> pd.DataFrame:
        """One row for each rule and step at which it broke."""
        return self._found.violations.frame

    @property
    def intervals(self) -> pd.DataFrame:
        """Consecutive violations, merged, with the values at the worst of them."""
        return self._found.intervals.frame

    def _parts(self) -> dict[str, Any]:
        return {"traces": self._found}

    def _preview(self) -> pd.DataFrame:
        return self.rules[["relation", "verdict", "margin", "margin_time", "tested", "violations"]]


def check_traces(
    trace: Recorded,
    rules: Sequence[str] | StrPath | None = None,
    *,
    relations: Relations | StrPath | None = None,
    time: str = "time",
    time_unit: str | None = None,
    time_format: str | None = None,
    holds: Sequence[str] = (),
    followup: Recorded | None = None,
    shift: float = 0,
    align: bool = False,
    interpolate: bool = False,
    end: float | None = None,
    strict: bool = False,
    multival: bool = False,
) -> CheckedTraces:
    """Checks a run against a list of rules, or a rule file.

    The run is a DataFrame or a table file, with a row for each time, or port files by name:
    `{"in:heat": "heat.txt"}`. With a `followup`, the rules compare the two runs, and by default
    demand equal outputs. The other arguments are the keys of a simulation in the config.
    """
    if followup is None and (shift or align or interpolate):
        raise MutamorphError("`shift`, `align` and `interpolate` need a `followup`. Pass one.")
    column = time_column_from(time, time_unit, time_format)

    def runs() -> Iterator[Run]:
        checked = as_trace(_ports(trace, column, multival), end, as_list(holds), False)
        if followup is not None:
            checked = pair(checked, _ports(followup, column, multival), shift, align, interpolate)
        yield prepare("" if followup is None else "followup", checked, rules_from(rules), relations)

    return CheckedTraces(check_runs(runs(), strict, multival))


def time_column_from(name: str, unit: str | None, written: str | None = None) -> TimeColumn:
    parse(TimeStyle, {"time_unit": unit, "time_format": written})
    return TimeColumn(name, unit_named(unit or ""), written)


def rules_from(rules: Sequence[str] | StrPath | None) -> Sequence[str] | StrPath | None:
    """A text that names a port is a rule, and any other a file."""
    return rules.split("\n") if isinstance(rules, str) and re.search("(in|out):", rules) else rules


def as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _ports(recorded: Recorded, time: TimeColumn, multival: bool) -> dict[str, Port]:
    if isinstance(recorded, pd.DataFrame | str | PathLike):
        return read_run_table(recorded, time, multival=multival).ports
    files = recorded.items() if isinstance(recorded, Mapping) else [("", None)]
    if not all(re.match("(in|out):", str(n)) and isinstance(f, str | PathLike) for n, f in files):
        raise MutamorphError(
            "A run is a DataFrame, the path of a table, or port files such as "
            "{'in:heat': 'heat.txt'}. Make a DataFrame of anything else."
        )
    return {name: read_port(recorded[name], multival, time.unit).latest() for name in recorded}
