"""Calls users' Python relations at every step of a trace."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.errors import MutamorphError
from mutamorph.core.progress import progress
from mutamorph.core.usercode import describe
from mutamorph.stages.traces.coverage import AssertWatch, is_stub
from mutamorph.stages.traces.outcomes import BROKEN, UNDECIDED, Outcome
from mutamorph.stages.traces.ports import blocks
from mutamorph.stages.traces.times import show_time
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.views import PORT_ATTRIBUTES, Cursor

logger = logging.getLogger(__name__)
Relations = Mapping[str, Callable[..., Any]]
_VALUES_PER_BLOCK = 2**17


class _Relation:
    def __init__(self, name: str, function: Any, steps: int, sees_ports: bool) -> None:
        self.name, self.function, self.sees_ports = name, function, sees_ports
        self.call = self._call_with_memory if _takes_memory(name, function) else function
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
        elif "NoneType" in str(error) and cursor.lacks_a_record():
            self.status[step] = UNDECIDED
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
        for block in blocks(len(trace.steps), 1 + _VALUES_PER_BLOCK // len(trace.ports)):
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
    is_idle = tested_nothing or (is_stub(relation.function) and not relation.status.any())
    code = getattr(relation.function, "__code__", None)
    messages = pa.array(list(relation.messages), pa.large_string())
    return Outcome(
        relation.name,
        origin=f"{Path(code.co_filename).name}, line {code.co_firstlineno}" if code else "Python",
        comment=((code and inspect.getdoc(relation.function)) or "").partition("\n")[0],
        trace=trace,
        ports=tuple(trace.ports),
        times=trace.steps,
        status=relation.status,
        fired=0 if is_idle else None,
        tested=0 if is_idle else int(np.count_nonzero(relation.status != UNDECIDED)),
        messages=pa.DictionaryArray.from_arrays(relation.said, messages),
        unreached=unreached,
    )
