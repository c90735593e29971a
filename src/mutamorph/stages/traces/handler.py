"""The interface of mmpy, in both its documented and its implemented form."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.checking import check_rule
from mutamorph.stages.traces.outcomes import Outcome
from mutamorph.stages.traces.replay import Relations, replay
from mutamorph.stages.traces.rules import read_rules
from mutamorph.stages.traces.trace import Trace, read_ports
from mutamorph.stages.traces.views import Cursor, History, PortView, milliseconds

logger = logging.getLogger(__name__)
_MOST_SHOWN = 10


class ViolationError(AssertionError, RuntimeError):
    """mmpy raises AssertionError for a function and RuntimeError for a rule. This is both."""


class Visualizer(ABC):
    """Called at every step, before the relations."""

    @abstractmethod
    def update(self, wr: "MetamorphicTestingHandler") -> None:
        """Reads the handler's `sim_time`, `inputs`, `outputs` or `port_values`."""

    @abstractmethod
    def show(self) -> None:
        """Draws what `update` read."""


class MetamorphicTestingHandler:
    """Checks recorded ports to their last record, then raises if any relation or rule broke.

    `inputs` and `outputs` map port names to files. `rules` names a rule file. After a run,
    `outcomes` tells how each relation and rule fared. `holds` lists ports that only log changes.
    """

    def __init__(
        self,
        inputs: Mapping[str, StrPath] | None = None,
        outputs: Mapping[str, StrPath] | None = None,
        visualizer: Visualizer | None = None,
        multival: bool = False,
        *,
        in_path_prefix: StrPath = "",
        out_path_prefix: StrPath = "",
        relations: Relations | None = None,
        rules: StrPath | None = None,
        holds: Collection[str] = (),
        input_filenames: Mapping[str, StrPath] | None = None,
        output_filenames: Mapping[str, StrPath] | None = None,
    ) -> None:
        if visualizer is not None and not hasattr(visualizer, "update"):
            raise MutamorphError(
                "The third argument is the visualizer, which needs update() and show(). "
                "Pass folders as in_path_prefix= and out_path_prefix=."
            )
        self.input_filenames = dict(inputs or input_filenames or {})
        self.output_filenames = dict(outputs or output_filenames or {})
        self.visualizer, self.multival = visualizer, multival
        self.in_path_prefix, self.out_path_prefix = in_path_prefix, out_path_prefix
        self.relations, self.rules, self.holds = relations, rules, holds
        self.inputs: dict[str, PortView] = {}
        self.outputs: dict[str, PortView] = {}
        self.port_values: dict[Hashable, History] = {}
        self.outcomes: list[Outcome] = []
        self._cursor: Cursor | None = None

    @property
    def sim_time(self) -> float:
        """The current step's time in milliseconds."""
        return milliseconds(self._cursor.trace.steps[self._cursor.step]) if self._cursor else 0

    def run(self) -> None:
        """Functions see plain values. The run is kept as `port_values["run"]`."""
        folders = self.in_path_prefix, self.out_path_prefix
        self._check("run", *folders, self.relations, self.rules, port_objects=False)

    def run_test_case(
        self,
        tc_id: Hashable,
        input_path: StrPath,
        output_path: StrPath,
        relations_fun: Relations | None = None,
        relations_fn: StrPath | None = None,
    ) -> None:
        """Functions see port objects. `relations_fn` names a rule file."""
        functions = self.relations if relations_fun is None else relations_fun
        rules = self.rules if relations_fn is None else relations_fn
        self._check(tc_id, input_path, output_path, functions, rules, port_objects=True)

    def _check(
        self,
        case: Hashable,
        input_prefix: StrPath,
        output_prefix: StrPath,
        functions: Relations | None,
        rule_file: StrPath | None,
        port_objects: bool,
    ) -> None:
        self.outcomes = []
        inputs = _locate(self.input_filenames, input_prefix)
        outputs = _locate(self.output_filenames, output_prefix)
        trace = Trace(read_ports(inputs, outputs, self.multival), holds=self.holds)
        rules = [] if rule_file is None else read_rules(rule_file, trace.ports)
        cursor = self._cursor = Cursor(trace, self.multival)
        self.inputs, self.outputs = cursor.views
        self.port_values[case] = History(cursor)
        if functions or self.visualizer is not None:
            draw = None if self.visualizer is None else self._draw
            self.outcomes = replay(
                cursor, functions or {}, port_objects=port_objects, before_step=draw
            )
        else:
            cursor.skip_to_end()
        self.outcomes += [check_rule(rule, trace, keep_margins=False) for rule in rules]
        self._conclude()

    def _draw(self) -> None:
        assert self.visualizer is not None
        self.visualizer.update(self)
        self.visualizer.show()

    def _conclude(self) -> None:
        if not self.outcomes:
            logger.warning("No relations or rules were given, so nothing was checked.")
        for outcome in self.outcomes:
            if doubts := outcome.doubts():
                logger.warning(f"'{outcome.relation}' ({outcome.origin}): {'; '.join(doubts)}.")
        if broken := [outcome for outcome in self.outcomes if outcome.violations]:
            heading = f"{len(broken)} of {len(self.outcomes)} relations are broken."
            details = [outcome.summary() for outcome in broken[:_MOST_SHOWN]]
            raise ViolationError("\n".join([heading, *details]))
        for outcome in (outcome for outcome in self.outcomes if outcome.silent):
            raise ViolationError(
                f"{outcome.relation} is undecided: {'; '.join(outcome.doubts())}. "
                "Record the whole run, or pass holds=[...] if that port only logs changes."
            )


def _locate(files: Mapping[str, StrPath], prefix: StrPath) -> dict[str, Path]:
    """A prefix is a folder, or the start of each file's name."""
    if Path(prefix).is_dir():
        return {name: Path(prefix, file) for name, file in files.items()}
    return {name: Path(os.fspath(prefix) + os.fspath(file)) for name, file in files.items()}
