"""Settings of the simulator, and of the search that drives it."""

import os
import re
import shlex
from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import CodeRef, Settings, UserFile

PLACEHOLDER = r"\{(inputs|outputs|input_table|output_table|(?:in|out|param):[^{}]+)\}"
Names = list[str] | dict[str, str]


def as_mapping(names: Names, suffix: str = "") -> dict[str, str]:
    return names if isinstance(names, dict) else {name: name + suffix for name in names}


def _ascends(span: list[float]) -> list[float]:
    low, high, *step = span
    if low >= high or not all(0 < size <= high - low for size in step):
        raise ValueError("write [low, high] or [low, high, step], with low below high")
    return span


Range = Annotated[list[float], Field(min_length=2, max_length=3), AfterValidator(_ascends)]


class FalsifyConfig(Settings):
    inputs: dict[str, Range] = Field(default_factory=dict)
    """For each input to vary, `[low, high]`, or `[low, high, step]`: a switch is `[0, 1, 1]`."""
    parameters: dict[str, Range] = Field(default_factory=dict)
    """The same for the simulator's parameters."""
    duration: float | None = Field(default=None, ge=1e-6, le=1e9)
    """The length in seconds of the inputs that are varied."""
    pieces: int = Field(default=4, ge=1, le=100)
    """Each such input is constant on this many pieces of equal length."""
    budget: int = Field(default=300, ge=1, le=10**6)
    """The most runs of the simulator, including those that simplify a violating input."""

    @model_validator(mode="after")
    def _varies_something(self) -> Self:
        if not (self.inputs or self.parameters):
            raise ValueError("nothing would be varied. Give ranges under `inputs` or `parameters`")
        if self.inputs and not self.duration:
            raise ValueError("`inputs` need a `duration` in seconds. Add it")
        return self


class SimulatorConfig(Settings):
    command: list[str] = Field(default_factory=list)
    """Run without a shell. It may hold the folders `{inputs}` and `{outputs}`, the files
    `{in:PORT}`, `{out:PORT}`, `{input_table}` and `{output_table}`, and `{param:NAME}`."""
    function: CodeRef | None = None
    """Instead of a command, `FILE.py:NAME`. It takes a DataFrame of inputs, if there are any, and
    the parameters by name, and returns a table of outputs."""
    parameters: dict[str, int | float] = Field(default_factory=dict)
    """The usual value of each parameter."""
    outputs: Names = Field(default_factory=list)
    """The ports that it writes as `PORT.txt`, or ports mapped to file names. Default: `outputs`.
    Of a table, the columns to read; by default all."""
    timeout: float = Field(default=600, gt=0, le=1e7)
    """Seconds after which a command is stopped and counts as an error."""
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
        return as_mapping(self.outputs, ".txt")

    def placeholders(self) -> set[str]:
        return set(re.findall(PLACEHOLDER, " ".join(self.command)))

    def reads_table(self) -> bool:
        return bool(self.function) or "input_table" in self.placeholders()

    def writes_table(self) -> bool:
        return bool(self.function) or "output_table" in self.placeholders()

    def check_ports(self, inputs: list[str], parameters: list[str], has_table: bool) -> None:
        if bool(self.command) == bool(self.function):
            raise ValueError("a `simulator` has either a `command` or a `function`")
        if self.function:
            return
        if not (inputs or parameters or has_table):
            raise ValueError("a `simulator` needs something to read. Add `inputs` or a `table`")
        outputs = {} if self.writes_table() else self.output_files()
        if not (outputs or self.writes_table()):
            raise ValueError("list the ports that the simulator writes under `simulator.outputs`")
        names = [PurePath(name) for name in outputs.values()]
        if len(set(names)) < len(names) or any(n.is_absolute() or ".." in n.parts for n in names):
            raise ValueError("`simulator.outputs` must give each port its own file in {outputs}")
        wanted = {"in": inputs, "out": outputs, "param": parameters}
        known = ["inputs", "outputs", "input_table", "output_table"]
        known += [f"{side}:{name}" for side in wanted for name in wanted[side]]
        used = self.placeholders()
        for place in sorted(used - set(known)):
            raise ValueError(f"the command's {{{place}}} is no port. {suggest(place, known)}")
        # A simulator that read the user's own files would give the source run again, and pass.
        if not ({"inputs", "input_table"} & used or {f"in:{port}" for port in inputs} <= used):
            raise ValueError("the command must hold {inputs}, {input_table} or each {in:PORT}")
        for name in (name for name in parameters if f"param:{name}" not in used):
            raise ValueError(f"the command never gets '{name}'. Add {{param:{name}}} to it")
