"""Calls users' Python relations at every step of a trace."""

import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.errors import MutamorphError
from mutamorph.core.progress import progress
from mutamorph.core.usercode import describe
from mutamorph.stages.traces.coverage import AssertWatch, is_stub
from mutamorph.stages.traces.outcomes import BROKEN, UNDECIDED, Outcome
from mutamorph.stages.traces.times import show_time
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.views import PORT_ATTRIBUTES, Cursor, Watched

logger = logging.getLogger(__name__)
Relations = Mapping[str, Callable[..., Any]]
_VALUES_PER_BLOCK = 2**17


class _Relation:
    def __init__(self, name: str, function: Any, steps: int, sees_ports: bool) -> None:
        self.name, self.function, self.sees_ports = name, function, sees_ports
        self.direct = self._call_with_memory if _takes_memory(name, function) else function
        self.call = self.direct
        self.silent_ports: set[str] = set()
        self.memory: Any = None
        self.forgot = False
        self.status = np.zeros(steps, np.int8)
        self.said = np.zeros(steps, np.int32)
        self.messages = {"": 0}

    def _break(self, step: int, message: str) -> None:
        self.status[step] = BROKEN
        self.said[step] = self.messages.setdefault(message, len(self.messages))

    def _call_with_memory(self, first: Any, second: Any) -> None:
        memory = {} if self.memory is None else self.memory
        if (returned := self.function(first, second, memory)) is not None:
            self.memory = returned
        elif self.memory is None and memory:
            self.forgot = True

    def call_warily(self, cursor: Cursor, absent: set[str], silent: set[str], *sides: Any) -> Any:
        """While a port has no value, a step is undecided only if the function read that port."""
        read: set[str] = set()
        try:
            result = self.direct(*map(partial(Watched, read), cursor.prefixes, sides))
        except Exception as error:
            is_excused = read & silent or (read & absent and _is_about_none(error))
            if self._wanted_a_port(error) or not is_excused:
                raise
        else:
            if not read & silent:
                return result
        self.status[cursor.step] = UNDECIDED
        self.silent_ports |= read & silent
        return None

    def judge(self, result: Any, step: int) -> None:
        """Someone who returns a comparison instead of asserting it must not pass by mistake."""
        if result is False or result is np.False_:
            self._break(step, "It returned False.")

    def recover(self, error: Exception, cursor: Cursor) -> None:
        step = cursor.step
        if isinstance(error, AssertionError):
            self._break(step, _explain(error))
        elif self._wanted_a_port(error):
            self.sees_ports = True
            try:
                self.judge(self.call(*cursor.views), step)
            except Exception as second_error:
                self.recover(second_error, cursor)
        else:
            time = cursor.trace.steps[step : step + 1]
            values = cursor.trace.describe(cursor.trace.ports, time)[0].as_py()
            raise MutamorphError(
                f"The relation '{self.name}' crashed at {show_time(time[0])} ({values:.300}): "
                f"{describe(error)}. Correct the function."
            ) from error

    def _wanted_a_port(self, error: Exception) -> bool:
        asked = error.name if isinstance(error, AttributeError) else None
        return asked in PORT_ATTRIBUTES and not self.sees_ports


def replay(
    cursor: Cursor,
    functions: Relations,
    *,
    port_objects: bool = False,
    before_step: Callable[[], None] | None = None,
) -> list[Outcome]:
    """A function given plain values gets port objects from the moment it asks for `curr_state`."""
    if functions and sys.flags.optimize:
        raise MutamorphError("Python's -O removes every assert. Unset it and PYTHONOPTIMIZE.")
    trace = cursor.trace
    relations = [_Relation(str(n), f, len(trace.steps), port_objects) for n, f in functions.items()]
    watch = AssertWatch(functions.values())
    (first_values, second_values), (first_views, second_views) = cursor.values, cursor.views
    with progress(None, "Replaying", total=len(trace.steps), unit="step") as bar:
        for block, absent, silent in _stretches(trace):
            for relation in relations:
                wary = partial(relation.call_warily, cursor, absent, silent)
                relation.call = wary if absent or silent else relation.direct
            changes = cursor.changes(block)
            with watch:
                for values, key, value, ends_step in changes:
                    values[key] = value
                    if not ends_step:
                        continue
                    cursor.step += 1
                    # Copies, because a function may keep its arguments in its memory.
                    first, second = first_values.copy(), second_values.copy()
                    if before_step:
                        before_step()
                    for relation in relations:
                        try:
                            if relation.sees_ports:
                                result = relation.call(first_views, second_views)
                            else:
                                result = relation.call(first, second)
                            if result is not None:
                                relation.judge(result, cursor.step)
                        except Exception as error:
                            relation.recover(error, cursor)
            bar.update(block.stop - block.start)
    return [_outcome(relation, trace, watch) for relation in relations]


def _stretches(trace: Trace) -> Iterator[tuple[slice, set[str], set[str]]]:
    """Blocks of steps, each with the ports that have no record yet and those that are silent."""
    firsts = {name: port.times[0] for name, port in trace.ports.items()}
    turns = trace.steps.searchsorted(np.concatenate([[*firsts.values()], *trace.silences.values()]))
    even = range(0, len(trace.steps), 1 + _VALUES_PER_BLOCK // len(trace.ports))
    for start, stop in pairwise(sorted({*even, *turns.tolist(), len(trace.steps)})):
        time = trace.steps[start]
        silent = {name for name in trace.silences if trace.is_silent(name, time)}
        yield slice(start, stop), {name for name in firsts if time < firsts[name]}, silent


def _is_about_none(error: Exception) -> bool:
    """Whether None failed at something that a port's value could have done."""
    if isinstance(error, AttributeError):
        could = any(hasattr(kind, error.name or "") for kind in (float, str, list))
        return could and error.obj is None
    said = str(error)
    return isinstance(error, TypeError) and "NoneType" in said and "not callable" not in said


def _takes_memory(name: str, function: Any) -> bool:
    tests = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    if not callable(function) or any(test(function) for test in tests):
        raise MutamorphError(f"The relation '{name}' must be a plain function that asserts.")
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < 3 or parameters[2].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return False
    # A third parameter such as `limit=5` is a setting.
    default = parameters[2].default
    return default is inspect.Parameter.empty or default is None or isinstance(default, dict)


def _explain(error: AssertionError) -> str:
    last = error.__traceback__
    assert last
    while last.tb_next:
        last = last.tb_next
    return f"Line {last.tb_lineno}: {error!s:.300}" if error.args else f"Line {last.tb_lineno}."


def _outcome(relation: _Relation, trace: Trace, watch: AssertWatch) -> Outcome:
    if relation.forgot and relation.memory is None:
        logger.warning(f"'{relation.name}' fills its memory but never returns it, so it is lost.")
    unreached, tested_nothing = watch.unreached(relation.function)
    unread = trace.silences.keys() - relation.silent_ports
    is_idle = tested_nothing or (is_stub(relation.function) and not relation.status.any())
    code = getattr(relation.function, "__code__", None)
    messages = pa.array(list(relation.messages), pa.large_string())
    return Outcome(
        relation.name,
        origin=f"{Path(code.co_filename).name}, line {code.co_firstlineno}" if code else "Python",
        comment=((code and inspect.getdoc(relation.function)) or "").partition("\n")[0],
        trace=trace,
        ports=tuple(name for name in trace.ports if name not in unread),
        times=trace.steps,
        status=relation.status,
        fired=0 if is_idle else None,
        tested=0 if is_idle else int(np.count_nonzero(relation.status != UNDECIDED)),
        messages=pa.DictionaryArray.from_arrays(relation.said, messages),
        unreached=unreached,
    )
