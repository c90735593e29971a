"""Settings of trace checking."""

import os
import re
import shlex
from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import Settings, UserFile

SOURCE_RUN = "source"
PLACEHOLDER = r"\{(inputs|outputs|(?:in|out):[^{}]+)\}"
RunName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
Names = list[str] | dict[str, str]


def _as_mapping(names: Names, suffix: str = "") -> dict[str, str]:
    return names if isinstance(names, dict) else {name: name + suffix for name in names}


class TraceTable(Settings):
    file: UserFile
    """A CSV, TSV or Parquet file with a row for each time."""
    time: str = "time"
    """The column of times: seconds, clock times or timestamps."""
    inputs: Names = Field(default_factory=list)
    """The input columns, or port names mapped to them. With no lists, every column is both."""
    outputs: Names = Field(default_factory=list)
    """The output columns, or port names mapped to them."""

    def columns(self) -> dict[str, str]:
        sides = {"in": _as_mapping(self.inputs), "out": _as_mapping(self.outputs)}
        return {f"{side}:{port}": name for side in sides for port, name in sides[side].items()}


class Recording(Settings):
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

    def is_recorded(self) -> bool:
        return bool(self.table or self.outputs)

    def changes(self) -> Changes:
        return Changes(**{name: getattr(self, name) for name in Changes.model_fields})

    @model_validator(mode="after")
    def _recorded_or_made(self) -> Self:
        if self.is_recorded() and self.changed_ports():
            raise ValueError("a recorded run takes no `scale`, `offset` or `swap`. Remove them")
        if self.inputs and not self.is_recorded():
            raise ValueError("a recorded run needs `outputs`. Add them, or remove `inputs`")
        return self


class SimulatorConfig(Settings):
    command: list[str] = Field(min_length=1)
    """Run without a shell. It may hold `{inputs}`, `{outputs}`, `{in:PORT}` and `{out:PORT}`."""
    outputs: Names = Field(default_factory=list)
    """The ports that it writes as `PORT.txt`, or ports mapped to file names. Default: `outputs`."""
    timeout: float = Field(default=600, gt=0, le=1e7)
    """Seconds after which a run is stopped and counts as an error."""
    files: list[UserFile] = Field(default_factory=list)
    """Files or folders, beyond those in the command, whose edits rerun the simulator."""

    @field_validator("command", mode="before", json_schema_input_type=list[str | float] | str)
    @classmethod
    def _as_words(cls, command: Any) -> Any:
        if isinstance(command, list):
            return [str(word) if isinstance(word, int | float) else word for word in command]
        return shlex.split(command) if isinstance(command, str) else command

    @field_validator("command")
    @classmethod
    def _follow_files(cls, command: list[str]) -> list[str]:
        if operators := {"|", ">", "<", ">>", "&&", ";"}.intersection(command):
            raise ValueError(f"'{min(operators)}' needs a shell. Put the command in a script")
        # Unlike Path.is_file, this takes a word of any length.
        return [UserFile(w) if os.path.isfile(w) else w for w in command]  # noqa: PTH113

    def output_files(self) -> dict[str, str]:
        return _as_mapping(self.outputs, ".txt")


class SimulationConfig(Requirements, Recording):
    simulator: SimulatorConfig | None = None
    """The program that makes the runs that are not recorded."""
    followups: dict[RunName, FollowupConfig] = Field(default_factory=dict)
    """Runs to compare with this one, by rules over `source.out:NAME` and `followup.out:NAME`."""
    multival: bool = False
    """Whether a value is a list of items, separated by spaces."""
    end: float | None = Field(default=None, ge=-4e9, le=4e9)
    """The second up to which the last values held. Default: the time of the last record."""
    strict: bool = False
    """Whether a step at which a rule is undecided counts as a violation."""

    def simulated_runs(self) -> list[str]:
        source = [SOURCE_RUN] if self.simulator and not self.outputs else []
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
        if not (self.inputs or self.outputs or self.table):
            raise ValueError("it has no ports. Add `inputs` and `outputs`, or a `table`")
        if not (self.rules or self.relations or self.followups):
            raise ValueError("nothing would be checked. Add `rules`, `relations` or `followups`")
        if SOURCE_RUN in self.followups:
            raise ValueError(f"a follow-up cannot be named '{SOURCE_RUN}'. Rename it")
        if self.simulator:
            self._check_simulator(self.simulator)
        elif runs := self.simulated_runs():
            raise ValueError(f"the follow-up '{runs[0]}' needs `outputs`, or a `simulator`")
        return self

    def _check_simulator(self, simulator: SimulatorConfig) -> None:
        outputs = simulator.output_files()
        if not self.inputs:
            raise ValueError("a `simulator` reads port files. Name them under `inputs`")
        if not outputs:
            raise ValueError("list the ports that the simulator writes under `simulator.outputs`")
        names = [PurePath(name) for name in outputs.values()]
        if len(set(names)) < len(names) or any(n.is_absolute() or ".." in n.parts for n in names):
            raise ValueError("`simulator.outputs` must give each port its own file in {outputs}")
        known = ["inputs", "outputs", *(f"in:{p}" for p in self.inputs)]
        known += [f"out:{port}" for port in outputs]
        used = re.findall(PLACEHOLDER, " ".join(simulator.command))
        for place in used:
            if place not in known:
                raise ValueError(f"the command's {{{place}}} is no port. {suggest(place, known)}")
        for name, followup in self.followups.items():
            for port in followup.changed_ports():
                if port not in self.inputs:
                    hint = suggest(port, self.inputs)
                    raise ValueError(f"the follow-up '{name}' changes no input '{port}'. {hint}")
        # A simulator that read the user's own files would give the source run again, and pass.
        if "inputs" not in used and not {f"in:{port}" for port in self.inputs} <= set(used):
            raise ValueError("the command must hold {inputs}, or {in:PORT} for every input")
