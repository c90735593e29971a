"""Finds the `assert` statements that a replay never reaches: conditions that never fired."""

import ast
import dis
import inspect
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any, Self


class AssertWatch:
    """Follows lines only until every `assert` has run. It stands aside for a debugger."""

    def __init__(self, functions: Iterable[Callable[..., Any]]) -> None:
        codes = filter(None, map(_code, functions)) if sys.gettrace() is None else ()
        self._asserts = {id(code): _assert_lines(code) for code in codes}
        self._unreached = {key: set(lines) for key, lines in self._asserts.items() if lines}
        self._tracers = {key: self._line_tracer(key) for key in self._unreached}
        tracer_of = self._tracers.get
        self._on_call = lambda frame, _event, _argument: tracer_of(id(frame.f_code))

    def __enter__(self) -> Self:
        if self._tracers:
            sys.settrace(self._on_call)
        return self

    def __exit__(self, *_: object) -> None:
        if sys.gettrace() is self._on_call:
            sys.settrace(None)

    def unreached(self, function: Callable[..., Any]) -> tuple[tuple[int, ...], bool]:
        """The lines of the function's idle asserts, and whether those are all of them."""
        key = id(_code(function))
        lines = self._unreached.get(key, set())
        return tuple(sorted(lines)), bool(lines) and lines == self._asserts[key]

    def _line_tracer(self, key: int) -> Callable[..., Any]:
        unreached = self._unreached[key]

        def on_line(frame: FrameType, _event: str, _argument: Any) -> Any:
            if frame.f_lineno in unreached:
                unreached.remove(frame.f_lineno)
                if not unreached:
                    del self._tracers[key]
                if not self._tracers:
                    self.__exit__()
            return on_line

        return on_line


def is_stub(function: Callable[..., Any]) -> bool:
    """Whether it holds nothing that could fail: no name, no assert, no comparison."""
    harmless = ("RESUME", "NOP", "LOAD_CONST", "LOAD_FAST", "RETURN")
    code = getattr(function, "__code__", None)
    return bool(code) and all(i.opname.startswith(harmless) for i in dis.Bytecode(function))


def _code(function: Callable[..., Any]) -> CodeType | None:
    return getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)


def _assert_lines(code: CodeType) -> set[int]:
    try:
        lines, first = inspect.getsourcelines(code)
        indented = lines[0][0].isspace()
        tree = ast.parse("if 1:\n" * indented + "".join(lines))
    except (OSError, SyntaxError):
        return set()
    # Asserts of nested functions, and those that the compiler dropped, are not in this code.
    own = {line for _, _, line in code.co_lines()}
    asserts = (node for node in ast.walk(tree) if isinstance(node, ast.Assert))
    return {node.lineno + first - 1 - indented for node in asserts} & own
