"""`mutamorph.check_traces`: did my simulation keep its rules?"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mutamorph.api.result import Result
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.judge import check_runs
from mutamorph.stages.traces.replay import Relations
from mutamorph.stages.traces.result import Verdicts
from mutamorph.stages.traces.runs import prepare
from mutamorph.stages.traces.tabular import read_table_ports
from mutamorph.stages.traces.times import SECOND
from mutamorph.stages.traces.trace import Trace, pair


class CheckedTraces(Result):
    """How each rule fared. `check()` fails if one broke, or if the rules tested nothing."""

    name = "simulation"

    def __init__(self, found: Verdicts) -> None:
        self._found = found

    @property
    def rules(self) -> pd.DataFrame:
        """One row for each rule or function, with its verdict."""
        return self._found.rules.frame

    @property
    def violations(self) -> pd.DataFrame:
        """One row for each rule and step at which it broke."""
        return self._found.violations.frame

    @property
    def intervals(self) -> pd.DataFrame:
        """Consecutive violations, merged."""
        return self._found.intervals.frame

    def _parts(self) -> dict[str, Any]:
        return {"traces": self._found}

    def _preview(self) -> pd.DataFrame:
        return self.rules.drop(columns=["origin", "comment"])


def check_traces(
    trace: pd.DataFrame | StrPath,
    rules: Sequence[str] | StrPath | None = None,
    *,
    relations: Relations | StrPath | None = None,
    time: str = "time",
    columns: Mapping[str, str] = {},
    followup: pd.DataFrame | StrPath | None = None,
    shift: float = 0,
    end: float | None = None,
    strict: bool = False,
    multival: bool = False,
) -> CheckedTraces:
    """Checks a table with a row for each time against a list of rules, or a rule file."""
    last = None if end is None else round(end * SECOND)
    checked = Trace(read_table_ports(trace, time, columns, multival), last)
    if followup is not None:
        second = read_table_ports(followup, time, columns, multival)
        checked = pair(checked, second, round(shift * SECOND))
    run = prepare("" if followup is None else "followup", checked, rules, relations)
    return CheckedTraces(check_runs([run], strict, multival))
