"""Settings of trace checking."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import Settings, UserFile
from mutamorph.stages.traces.simulator_settings import (
    FalsifyConfig,
    Names,
    SimulatorConfig,
    as_mapping,
)

SOURCE_RUN = "source"
RunName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class TimeStyle(Settings):
    time_unit: Literal["ns", "us", "ms", "s", "min", "h"] | None = None
    """The unit of times that are plain numbers. Default: what a table says, or else seconds."""
    time_format: str | None = None
    """How a table's dates are written, such as `%d/%m/%Y %H:%M:%S`. Only ambiguous ones need it."""


class TraceTable(TimeStyle):
    file: UserFile
    """A CSV, TSV or Parquet file with a row for each time."""
    time: str = "time"
    """The column of times: numbers, clock times or dates. A unit may follow: `time (ms)`."""
    inputs: Names = Field(default_factory=list)
    """The input columns, or port names mapped to them. With no lists, every column is both."""
    outputs: Names = Field(default_factory=list)
    """The output columns, or port names mapped to them."""

    def columns(self) -> dict[str, str]:
        sides = {"in": as_mapping(self.inputs), "out": as_mapping(self.outputs)}
        return {f"{side}:{port}": name for side in sides for port, name in sides[side].items()}


class Recording(TimeStyle):
    inputs: dict[str, UserFile] = Field(default_factory=dict)
    """Each input port's file of `time value` lines."""
    outputs: dict[str, UserFile] = Field(default_factory=dict)
    """Each output port's file. Leave it out to have the simulator make them."""
    table: TraceTable | None = None
    """The whole run in one table, instead of port files: a file name, or these keys."""

    @field_validator("table", mode="before", json_schema_input_type=TraceTable | str | None)
    @classmethod
    def _a_file_name_will_do(cls, table: Any) -> Any:
        return {"file": table} if isinstance(table, str) else table

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.table and (self.inputs or self.outputs):
            raise ValueError("give port files or a `table`, not both. Its columns go under `table`")
        return self


class Requirements(Settings):
    rules: UserFile | list[str] | None = None
    """A rule file, or a list of rules such as `in:a == 1 -> out:b > 0 within 2 s`."""
    relations: UserFile | None = None
    """A Python file whose `MM_RELATIONS` maps names to functions that assert."""

    @field_validator("relations")
    @classmethod
    def _is_python(cls, file: UserFile | None) -> UserFile | None:
        if file and not file.endswith(".py"):
            raise ValueError(f"'{file}' is no Python file. A rule file goes under `rules`")
        return file


class Changes(Settings):
    shift: float = Field(default=0, ge=-1e9, le=1e9)
    """Seconds by which the follow-up's inputs come later. Its clock is set back to compare."""
    scale: dict[str, float] = Field(default_factory=dict)
    """A factor for the values of some input ports."""
    offset: dict[str, float] = Field(default_factory=dict)
    """A number added to the values of some input ports, after `scale`."""
    swap: list[tuple[str, str]] = Field(default_factory=list)
    """Pairs of input ports that exchange their records, before `scale`."""

    @field_validator(
        "swap", mode="before", json_schema_input_type=list[tuple[str, str]] | tuple[str, str]
    )
    @classmethod
    def _one_pair_will_do(cls, swap: Any) -> Any:
        return [swap] if isinstance(swap, list) and swap and isinstance(swap[0], str) else swap

    def changed_ports(self) -> list[str]:
        return [*self.scale, *self.offset, *(port for ports in self.swap for port in ports)]


class FollowupConfig(Changes, Requirements, Recording):
    """A second run to compare with the source. With no rules, their outputs must be equal."""

    align: bool = False
    """Whether to move the follow-up's first record to the time of the source's."""
    interpolate: bool = False
    """Whether to join records by straight lines, for runs that were sampled at different times."""

    @field_validator("align", mode="before", json_schema_input_type=bool | Literal["start"])
    @classmethod
    def _start_will_do(cls, align: Any) -> Any:
        return True if align == "start" else align

    def is_recorded(self) -> bool:
        return bool(self.table or self.outputs)

    def changes(self) -> Changes:
        return Changes(**{name: getattr(self, name) for name in Changes.model_fields})

    @model_validator(mode="after")
    def _recorded_or_made(self) -> Self:
        if self.is_recorded() and self.changed_ports():
            raise ValueError("a recorded run takes no `scale`, `offset` or `swap`. Remove them")
        if self.align and self.shift:
            raise ValueError("`align` finds the shift by itself. Remove `shift` or `align`")
        if self.inputs and not self.is_recorded():
            raise ValueError("a recorded run needs `outputs`. Add them, or remove `inputs`")
        return self


class Setup(Recording):
    """All that a simulator is given."""

    simulator: SimulatorConfig | None = None
    """The program that makes the runs that are not recorded."""
    multival: bool = False
    """Whether a value is a list of items, separated by spaces."""


class SimulationConfig(Requirements, Setup):
    followups: dict[RunName, FollowupConfig] = Field(default_factory=dict)
    """Runs to compare with this one, by rules over `source.out:NAME` and `followup.out:NAME`."""
    end: float | None = Field(default=None, ge=-4e9, le=4e9)
    """The second up to which the last values held. Default: the time of the last record."""
    strict: bool = False
    """Whether a step at which a rule is undecided counts as a violation."""
    holds: list[str] = Field(default_factory=list)
    """Ports that only log changes. They never count as silent, and are never interpolated."""
    falsify: FalsifyConfig | None = None
    """A search for inputs or parameters of the simulator that break a rule."""

    def has_source(self) -> bool:
        """A search may supply what the simulator has no value for. Then it makes the only run."""
        if not (self.falsify and self.simulator):
            return True
        known = self.simulator.parameters.keys() >= self.falsify.parameters.keys()
        given = self.table or self.inputs.keys() >= self.falsify.inputs.keys()
        return bool(known and given)

    def is_recorded(self) -> bool:
        return bool(self.outputs or (self.table and (self.table.outputs or not self.simulator)))

    def simulated_runs(self) -> list[str]:
        is_made = self.simulator and self.has_source() and not self.is_recorded()
        source = [SOURCE_RUN] if is_made else []
        return source + [name for name, run in self.followups.items() if not run.is_recorded()]

    @model_validator(mode="before")
    @classmethod
    def _simulator_writes_the_recorded_names(cls, written: Any) -> Any:
        match written:
            case {"simulator": dict(simulator), "outputs": dict(outputs)}:
                names = {port: PurePath(str(file)).name for port, file in outputs.items()}
                return {**written, "simulator": {"outputs": names, **simulator}}
        return written

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.inputs or self.outputs or self.table or self.simulator):
            raise ValueError("it has no ports. Add `inputs` and `outputs`, or a `table`")
        if not (self.rules or self.relations or self.followups):
            raise ValueError("nothing would be checked. Add `rules`, `relations` or `followups`")
        if SOURCE_RUN in self.followups:
            raise ValueError(f"a follow-up cannot be named '{SOURCE_RUN}'. Rename it")
        if self.simulator:
            self._check_simulator(self.simulator)
        elif self.falsify:
            raise ValueError("`falsify` runs a `simulator`. Add one")
        elif runs := self.simulated_runs():
            raise ValueError(f"the follow-up '{runs[0]}' needs `outputs`, or a `simulator`")
        return self

    def _check_simulator(self, simulator: SimulatorConfig) -> None:
        search = self.falsify
        if search and not (self.rules or self.relations):
            raise ValueError("`falsify` needs something to break. Add `rules`")
        if self.followups and not self.has_source():
            raise ValueError("follow-ups need a source run. Give all that `falsify` varies a value")
        inputs = [*self.inputs, *(search.inputs if search else ())]
        if self.table:
            inputs += as_mapping(self.table.inputs)
            if not self.table.inputs and (self.table.outputs or not simulator.reads_table()):
                raise ValueError("list the simulator's columns under `table.inputs`")
        parameters = [*simulator.parameters, *(search.parameters if search else ())]
        simulator.check_ports(inputs, parameters, bool(self.table))
        for name, followup in self.followups.items():
            if followup.shift and not (followup.is_recorded() or inputs or self.table):
                raise ValueError(f"the follow-up '{name}' has no input to shift. Add `inputs`")
            for port in followup.changed_ports():
                if port not in inputs and (self.inputs or not self.table or self.table.inputs):
                    hint = suggest(port, inputs)
                    raise ValueError(f"the follow-up '{name}' changes no input '{port}'. {hint}")
