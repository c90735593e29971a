"""What Python relations and visualizers see of a replay."""

import operator
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.times import MILLISECOND
from mutamorph.stages.traces.trace import Trace

PORT_ATTRIBUTES = ("curr_state", "curr_time", "next_state", "next_time", "finished")
Values = dict[str, Any]


class Cursor:
    """The current step. `prefixes` pick the ports of a function's first and second argument."""

    def __init__(
        self, trace: Trace, multival: bool = False, prefixes: tuple[str, str] = ("in:", "out:")
    ) -> None:
        self.trace, self.multival, self.prefixes = trace, multival, prefixes
        self.step = -1
        self.values: tuple[Values, ...] = tuple(
            {name.removeprefix(prefix): None for name in trace.ports if name.startswith(prefix)}
            for prefix in prefixes
        )
        self.views = tuple(
            {key: PortView(self, trace.ports[prefix + key], values, key) for key in values}
            for prefix, values in zip(prefixes, self.values, strict=True)
        )

    def changes(self, block: slice) -> Iterator[tuple[Values, str, Any, bool]]:
        """The block's records by time: where each goes, its value, and whether it ends a step."""
        bounds = self.trace.steps[block.start], self.trace.steps[block.stop - 1] + 1
        times, sides, keys, values = [], [], [], []
        for view in (view for views in self.views for view in views.values()):
            records = np.arange(*view.port.times.searchsorted(bounds))
            if len(records):
                times.append(view.port.times[records])
                sides += [view.values] * len(records)
                keys += [view.key] * len(records)
                values += view.port.plain(records, self.multival)
        all_times = np.concatenate(times)
        order = np.argsort(all_times, kind="stable")
        ends_step = np.append(np.diff(all_times[order]) > 0, True).tolist()
        columns = (np.fromiter(c, object, len(c))[order].tolist() for c in (sides, keys, values))
        return zip(*columns, ends_step, strict=True)

    def skip_to_end(self) -> None:
        self.step = len(self.trace.steps) - 1
        for views in self.views:
            for view in views.values():
                view.values[view.key] = view.value_of(len(view.port.times) - 1)


class Watched(dict[str, Any]):
    """Notes which ports a function reads. Whatever takes in the whole mapping reads them all."""

    def __init__(self, read: set[str], prefix: str, ports: Values) -> None:
        super().__init__(ports)
        self._read, self._prefix = read, prefix


def _noting(name: str) -> Callable[..., Any]:
    def method(self: Watched, *arguments: Any) -> Any:
        keys = arguments[:1] if name in ("__getitem__", "get") else dict.keys(self)
        self._read.update(f"{self._prefix}{key}" for key in keys)
        if arguments and isinstance(other := arguments[0], Watched):
            other.values()
        return getattr(dict, name)(self, *arguments)

    return method


for _name in ("__getitem__", "get", "values", "items", "copy", "__iter__", "__eq__", "__ne__"):
    setattr(Watched, _name, _noting(_name))


class PortView:
    """A port at the current step, with times in milliseconds. It also acts as its value."""

    def __init__(self, cursor: Cursor, port: Port, values: Values, key: str) -> None:
        self.cursor, self.port, self.values, self.key = cursor, port, values, key

    @property
    def curr_state(self) -> Any:
        return self.values[self.key]

    @property
    def curr_time(self) -> float | None:
        record = self._record()
        return None if record < 0 else milliseconds(self.port.times[record])

    @property
    def next_state(self) -> Any:
        return None if self.finished else self.value_of(self._record() + 1)

    @property
    def next_time(self) -> float | None:
        return None if self.finished else milliseconds(self.port.times[self._record() + 1])

    @property
    def finished(self) -> bool:
        return self._record() + 1 == len(self.port.times)

    def value_of(self, record: int) -> Any:
        return self.port.plain(np.array([record]), self.cursor.multival)[0]

    def _record(self) -> int:
        return int(self.port.record_at(self.cursor.trace.steps[self.cursor.step]))


def _on_values(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        values = [x.curr_state if isinstance(x, PortView) else x for x in operands]
        return function(*(reversed(values) if reflected else values))

    return method


# Without these, `outputs["p"] == 0` would be false for ever, and its relation would pass.
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "getitem", "contains"):
    setattr(PortView, f"__{_name}__", _on_values(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(PortView, f"__{_name}__", _on_values(getattr(operator, _name)))
    setattr(PortView, f"__r{_name}__", _on_values(getattr(operator, _name), reflected=True))
for _builtin in (bool, float, int, str, repr, format, round, hash, len, iter):
    setattr(PortView, f"__{_builtin.__name__}__", _on_values(_builtin))


class History(Mapping[float, tuple[Values, Values]]):
    """Input and output values by time in milliseconds, up to the current step. Read on demand."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor

    def __len__(self) -> int:
        return self._cursor.step + 1

    def __iter__(self) -> Iterator[float]:
        return map(milliseconds, self._cursor.trace.steps[: len(self)])

    def __reversed__(self) -> Iterator[float]:
        return map(milliseconds, self._cursor.trace.steps[self._cursor.step :: -1])

    def __getitem__(self, key: float) -> tuple[Values, Values]:
        steps = self._cursor.trace.steps[: len(self)]
        if not isinstance(key, Real):
            raise KeyError(key)
        time = round(key * MILLISECOND)
        if steps.take(steps.searchsorted(time), mode="clip") != time:
            raise KeyError(key)
        inputs, outputs = (
            {name: view.value_of(view.port.record_at(time)) for name, view in views.items()}
            for views in self._cursor.views
        )
        return inputs, outputs


def milliseconds(time: int) -> float:
    whole, rest = divmod(int(time), MILLISECOND)
    return int(time) / MILLISECOND if rest else whole
