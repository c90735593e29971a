"""A simulator's inputs, changed for a follow-up, as port files or as one table."""

import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mutamorph.stages.traces.ports import Port, Records, read_records, refusal, union, write_records
from mutamorph.stages.traces.settings import Changes
from mutamorph.stages.traces.tabular import TimeColumn
from mutamorph.stages.traces.times import SECOND, in_unit
from mutamorph.stages.traces.values import (
    Refusal,
    join_items,
    parse_values,
    spell_values,
    split_items,
)

Origin = Path | Port


def file_names(inputs: Mapping[str, Origin]) -> dict[str, str]:
    """A user's file keeps its name, unless two share one. Any other is named after its port."""
    stems = {port: quote(port, safe=" ()[]") for port in inputs}
    names = {p: o.name if isinstance(o, Path) else f"{stems[p]}.txt" for p, o in inputs.items()}
    if len({name.casefold() for name in names.values()}) < len(names):
        return {port: f"{stems[port]}{Path(name).suffix}" for port, name in names.items()}
    return names


def write_inputs(
    folder: Path, inputs: Mapping[str, Origin], changes: Changes, unit: int | None
) -> None:
    folder.mkdir(parents=True)
    origins = dict(inputs)
    for one, other in changes.swap:
        origins[one], origins[other] = origins[other], origins[one]
    for port, name in file_names(inputs).items():
        origin, target = origins[port], folder / name
        is_changed = changes.shift or port in changes.scale | changes.offset
        if isinstance(origin, Path) and origin.suffix == target.suffix and not is_changed:
            shutil.copyfile(origin, target)
        else:
            blocks = _records(port, origin, unit)
            write_records(target, (_transform(port, *block, changes) for block in blocks), unit)


def as_frame(ports: Mapping[str, Port], time: TimeColumn) -> pd.DataFrame:
    """A row for each step, with the value that each input holds there."""
    steps = union([port.times for port in ports.values()])
    columns = {name.removeprefix("in:"): p.plain(p.record_at(steps)) for name, p in ports.items()}
    return pd.DataFrame({time.name: in_unit(steps, time.unit), **columns})


def _records(name: str, origin: Origin, unit: int | None) -> Iterator[tuple[Records, Refusal]]:
    if isinstance(origin, Path):
        yield from read_records(origin, unit)
        return
    rows = np.arange(len(origin.times))
    values = pc.replace_substring_regex(spell_values(*origin.cells(rows)), r"^.*,.*$", r'"\0"')
    yield Records(origin.times, values, "0"), partial(refusal, f"The input '{name}'", rows + 1)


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
