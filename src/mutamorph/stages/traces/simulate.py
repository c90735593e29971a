"""Makes the inputs of a run, and has the user's simulator turn them into outputs."""

import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, atomic
from mutamorph.stages.traces.ports import Records, read_records, write_records
from mutamorph.stages.traces.settings import PLACEHOLDER, Changes, SimulatorConfig
from mutamorph.stages.traces.times import SECOND
from mutamorph.stages.traces.values import (
    Refusal,
    join_items,
    parse_values,
    spell_values,
    split_items,
)

_LAST_WORDS = 400


def run_files(
    folder: StrPath, inputs: Mapping[str, StrPath], simulator: SimulatorConfig
) -> tuple[dict[str, Path], dict[str, Path]]:
    """Where a simulated run's ports lie. Inputs keep their file names, unless two share one."""
    names = {port: Path(file).name for port, file in inputs.items()}
    if len({name.casefold() for name in names.values()}) < len(names):
        names = {port: f"{port}{Path(name).suffix}" for port, name in names.items()}
    return (
        {port: Path(folder, "inputs", name) for port, name in names.items()},
        {port: Path(folder, "outputs", name) for port, name in simulator.output_files().items()},
    )


def simulate(
    folder: StrPath,
    inputs: Mapping[str, StrPath],
    simulator: SimulatorConfig,
    changes: Changes,
    log: StrPath,
) -> None:
    """Fills `folder` with inputs/ and outputs/. What the simulator prints goes to `log`."""
    with atomic(folder) as scratch:
        input_files, output_files = run_files(scratch.resolve(), inputs, simulator)
        places = {side: scratch.resolve() / side for side in ("inputs", "outputs")}
        for place in places.values():
            place.mkdir(parents=True)
        origins = dict(inputs)
        for one, other in changes.swap:
            origins[one], origins[other] = origins[other], origins[one]
        for port, target in input_files.items():
            _write_input(port, Path(origins[port]), target, changes)
        places |= {f"in:{port}": file for port, file in input_files.items()}
        places |= {f"out:{port}": file for port, file in output_files.items()}
        command = [re.sub(PLACEHOLDER, lambda m: str(places[m[1]]), w) for w in simulator.command]
        _run(command, simulator.timeout, Path(log))
        for port, file in output_files.items():
            if not file.is_file():
                raise MutamorphError(
                    f"The simulator wrote no {file.name} for the output '{port}'. It must write "
                    f"into the folder {{outputs}}, or to {{out:{port}}}. Its log is {log}."
                )


def _write_input(name: str, origin: Path, target: Path, changes: Changes) -> None:
    if changes.shift or name in changes.scale | changes.offset or origin.suffix != target.suffix:
        write_records(target, (_transform(name, *block, changes) for block in read_records(origin)))
    else:
        shutil.copyfile(origin, target)


def _transform(name: str, records: Records, refuse: Refusal, changes: Changes) -> Records:
    times, values = records.times + round(changes.shift * SECOND), records.values
    if times[0] < 0 <= records.times[0]:
        raise refuse(0, "`shift` moves this record before time 0. Shift it less.")
    if name in changes.scale | changes.offset:
        offsets, items = split_items(values)
        numbers, texts = parse_values(items)
        if texts is not None:
            row = int(np.searchsorted(offsets, np.argmax(texts.is_valid()), side="right")) - 1
            raise refuse(row, "this value is text, so its port takes no `scale` or `offset`.")
        numbers = numbers * changes.scale.get(name, 1.0) + changes.offset.get(name, 0.0)
        values = join_items(offsets, spell_values(numbers, None))
    return records._replace(times=times, values=values)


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
