"""Makes the inputs of a run, and has the user's simulator turn them into outputs."""

import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import StrPath
from mutamorph.core.usercode import describe, load_object
from mutamorph.stages.traces.inputs import Origin, as_frame, file_names, write_inputs
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.settings import Changes
from mutamorph.stages.traces.simulator_settings import PLACEHOLDER, SimulatorConfig, as_mapping
from mutamorph.stages.traces.tabular import TimeColumn, read_run_table, without_unit
from mutamorph.stages.traces.trace import read_ports

INPUT_TABLE, OUTPUT_TABLE = "inputs.csv", "outputs.csv"
_LAST_WORDS = 400


@dataclass(frozen=True)
class Simulator:
    """A run is a folder: `inputs/` has a file for each port, and the outputs lie beside it."""

    config: SimulatorConfig
    inputs: Mapping[str, Origin] = field(default_factory=dict)
    time: TimeColumn = field(default_factory=TimeColumn)
    multival: bool = False

    def run(self, folder: Path, log: Path, changes: Changes | None = None) -> None:
        """What a command prints goes to `log`."""
        folder, config = folder.resolve(), self.config
        self.write_inputs(folder, changes)
        (folder / "outputs").mkdir()
        if config.function:
            outputs = self.call(self._read_inputs(folder))
            outputs.to_csv(folder / OUTPUT_TABLE, index=False, na_rep="nan")
            return
        inputs, outputs = self._files(folder)
        places: dict[str, Any] = {side: folder / side for side in ("inputs", "outputs")}
        places |= {"input_table": folder / INPUT_TABLE, "output_table": folder / OUTPUT_TABLE}
        for side, named in (("in", inputs), ("out", outputs), ("param", config.parameters)):
            places |= {f"{side}:{name}": place for name, place in named.items()}
        command = [re.sub(PLACEHOLDER, lambda m: str(places[m[1]]), w) for w in config.command]
        _run(command, config.timeout, log)
        if config.writes_table() and not places["output_table"].is_file():
            raise MutamorphError(
                f"The simulator wrote nothing to {{output_table}}. Its log is {log}."
            )
        for port, file in outputs.items():
            if not file.is_file():
                raise MutamorphError(
                    f"The simulator wrote no {file.name} for the output '{port}'. It must write "
                    f"into the folder {{outputs}}, or to {{out:{port}}}. Its log is {log}."
                )

    def write_inputs(self, folder: Path, changes: Changes | None = None) -> None:
        changes = changes or Changes()
        for port in (port for port in changes.changed_ports() if port not in self.inputs):
            raise MutamorphError(
                f"There is no input '{port}' to change. {suggest(port, self.inputs)}"
            )
        write_inputs(folder / "inputs", self.inputs, changes, self.time.unit)
        if self.inputs and self.config.reads_table():
            as_frame(self._read_inputs(folder), self.time).to_csv(folder / INPUT_TABLE, index=False)

    def read(self, folder: Path) -> dict[str, Port]:
        ports = read_ports(*self._files(folder), self.multival, self.time.unit)
        return ports | (
            self.outputs_in(folder / OUTPUT_TABLE) if self.config.writes_table() else {}
        )

    def call(self, inputs: Mapping[str, Port]) -> pd.DataFrame:
        """Runs a simulator that is a function."""
        assert self.config.function
        function, name = load_object(self.config.function), self.config.function.rpartition(":")[2]
        arguments = [as_frame(inputs, self.time)] if inputs else []
        try:
            outputs = function(*arguments, **self.config.parameters)
        except Exception as error:
            raise MutamorphError(f"The simulator '{name}' crashed: {describe(error)}.") from error
        if isinstance(outputs, pd.DataFrame | dict):
            with suppress(ValueError):
                frame = pd.DataFrame(outputs)
                return frame.reset_index() if frame.index.name not in (None, *frame) else frame
        raise MutamorphError(
            f"The simulator '{name}' must return a DataFrame, or a dict of equally long columns, "
            f"with the column '{self.time.name}'."
        )

    def outputs_in(self, table: pd.DataFrame | StrPath) -> dict[str, Port]:
        if isinstance(table, pd.DataFrame) and table.isna().any(axis=None):
            # A simulator that has diverged has given a value, and no rule holds on it.
            table = table.astype("string").fillna("nan")
        columns = {f"out:{port}": name for port, name in as_mapping(self.config.outputs).items()}
        time = self.time._replace(name=without_unit(self.time.name), format=None)
        ports = read_run_table(table, time, columns, self.multival).ports
        return {name: port for name, port in ports.items() if name.startswith("out:")}

    def _files(self, folder: Path) -> tuple[dict[str, Path], dict[str, Path]]:
        outputs = {} if self.config.writes_table() else self.config.output_files()
        return (
            {port: folder / "inputs" / name for port, name in file_names(self.inputs).items()},
            {port: folder / "outputs" / name for port, name in outputs.items()},
        )

    def _read_inputs(self, folder: Path) -> dict[str, Port]:
        return read_ports(self._files(folder)[0], {}, self.multival, self.time.unit)


def _run(command: list[str], timeout: float, log: Path) -> None:
    program = command[0]
    if program.endswith(".py"):
        command = [sys.executable, *command]
    elif Path(program).is_file():
        command = [str(Path(program).absolute()), *command[1:]]
    with log.open("wb") as printed:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=printed, stderr=subprocess.STDOUT
            )
        except OSError as error:
            raise MutamorphError(
                f"The simulator '{program}' cannot start: {error.strerror}. Check its `command`."
            ) from None
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise MutamorphError(
                f"The simulator '{program}' was stopped after {timeout:g} s. "
                "Raise `simulator.timeout` if it needs longer."
            ) from None
        finally:
            _stop(process)
    if status:
        raise MutamorphError(
            f"The simulator '{program}' failed with status {status}: {_last_words(log)} "
            f"(all that it printed is in {log})"
        )


def _stop(process: subprocess.Popen[bytes]) -> None:
    """A simulator is often a script, whose children must end with it."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            for member in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def _last_words(log: Path) -> str:
    with log.open("rb") as printed:
        printed.seek(max(0, log.stat().st_size - _LAST_WORDS))
        return printed.read().decode(errors="replace").strip().rpartition("\n")[2]
