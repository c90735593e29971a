"""The strength of the generated tests: the share of seeded faults that they catch."""

import ast
import inspect
import mmap
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy, deepcopy
from types import FunctionType
from typing import Any

import numpy as np

from mutamorph.stages.discover import stated
from mutamorph.stages.discover.checking import Law, errors, is_gap, meeting
from mutamorph.stages.discover.comparison import Reference, reference_at, wide_points
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.sampling import Numerics, spread_points
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.watchdog import CallMonitor, Stopped, supervise

_MOST, _FEWEST = 40, 8
_WAITING, _NO_FAULT, _MISSED, _BY_PINS, _BY_LAWS = range(5)
_SWAPS: dict[type, list[Any]] = {
    **{ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult]},
    **{ast.Pow: [ast.Mult], ast.Mod: [ast.Mult], ast.FloorDiv: [ast.Div], ast.USub: [ast.UAdd]},
    **{ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.Gt], ast.Gt: [ast.GtE, ast.Lt]},
    ast.GtE: [ast.Gt, ast.Lt],
}


def strength(config: ProgramConfig, laws: dict[str, Law], notes: dict[str, Any]) -> dict[str, Any]:
    """A change that hangs, crashes, never gives a number or alters no output is no fault."""
    # Shared with the child process, so that a change that stops it loses no earlier verdict.
    verdicts = np.frombuffer(mmap.mmap(-1, 2 * _MOST), dtype=np.uint8).reshape(2, _MOST)

    def work(monitor: CallMonitor) -> None:
        program = Program(config, monitor)
        program.helpers = stated.helpers(config.function, notes["helpers"])
        judge = _Judge(program, list(laws.values()), notes)
        for row, faults in zip(verdicts, (_in_source, _in_output), strict=True):
            if (verdicts[0] > _NO_FAULT).sum() >= _FEWEST and faults is _in_output:
                break
            for index, faulty in enumerate(faults(program)):
                if row[index] == _WAITING:
                    row[index] = _NO_FAULT
                    row[index] = judge(faulty)

    while True:
        before = verdicts.copy()
        with suppress(Stopped):
            supervise(work, config.timeout)
            break
        if (verdicts == before).all():
            break
    places = [name for name, row in zip(("source", "output"), verdicts, strict=True) if row.any()]
    counts = [int((verdicts >= least).sum()) for least in (_MISSED, _BY_LAWS, _BY_PINS)]
    return dict(zip(("faults", "laws", "file"), counts, strict=True)) | {"seeded_in": places}


class _Judge:
    """Checks the laws on every eighth point of the tests, so it can only understate them."""

    def __init__(self, program: Program, laws: list[Law], notes: dict[str, Any]) -> None:
        start, self.numerics = time.process_time(), Numerics(**notes["setting"])
        points = wide_points(program, self.numerics, 1000, 1e-3)
        self.reference = reference_at(program, points[:: len(points) // 1500 + 1], notes)
        inputs, outputs, allowed = (np.array([row[n] for row in notes["pins"]]) for n in range(3))
        self.pins = [Reference(inputs, outputs, allowed, 0)] * bool(len(inputs))
        self.checks = []
        for law in laws:
            some = meeting(law, program, self.numerics, law.points(self.numerics)[::-8])
            # Points that the original does not pass say nothing about a fault.
            found = errors(law, program, self.numerics, some)
            self.checks.append((law, some[(found >= 0) & (found <= law.tolerance)]))
        self.budget = 0.2 + 10 * (time.process_time() - start)

    def __call__(self, faulty: Program) -> int:
        # This signal ends the process, even in the middle of compiled code.
        signal.setitimer(signal.ITIMER_PROF, self.budget)
        try:
            with np.errstate(all="ignore"):
                return self._verdict(faulty)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _verdict(self, faulty: Program) -> int:
        outputs = faulty(self.reference.points)
        if np.isnan(outputs).all() or not self.reference.differs(outputs).any():
            return _NO_FAULT
        for part in (slice(16), slice(16, None)):
            for law, points in self.checks:
                found = errors(law, faulty, self.numerics, points[part])
                if (found > law.tolerance).any() or is_gap(found).sum() > 1.02 * law.gaps:
                    return _BY_LAWS
        caught = any(pins.differs(faulty(pins.points)).any() for pins in self.pins)
        return _BY_PINS if caught else _MISSED


def _in_source(program: Program) -> Iterator[Program]:
    """One changed operator, comparison or constant each."""
    if not (tree := _definition(program.function)):
        return
    changes = [(n, *change) for n, node in enumerate(ast.walk(tree)) for change in _changes(node)]
    for index in np.unique(np.linspace(0, len(changes) - 1, min(len(changes), _MOST), dtype=int)):
        place, field, value = changes[index]
        setattr(list(ast.walk(changed := deepcopy(tree)))[place], field, value)
        faulty = copy(program)
        faulty.function = _rebuilt(changed, program.function)
        yield faulty


def _changes(node: ast.AST) -> list[tuple[str, Any]]:
    match node:
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator) | ast.AugAssign(op=operator):
            return [("op", swap()) for swap in _SWAPS.get(type(operator), [])]
        case ast.Compare(ops=[operator]):
            return [("ops", [swap()]) for swap in _SWAPS.get(type(operator), [])]
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return [
                ("value", number + 1),
                ("value", number - 1 if number % 1 == 0 else number * 1.1),
            ]
    return []


def _definition(function: Any) -> ast.FunctionDef | ast.Lambda | None:
    """Its syntax tree, without the parts that run when it is defined."""
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        return None
    try:
        tree = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError):
        return None
    nodes = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == function.__code__.co_name
        and [*getattr(node, "decorator_list", []), node][0].lineno
        == function.__code__.co_firstlineno
    ]
    if len(nodes) != 1 or any(isinstance(node, ast.Nonlocal) for node in ast.walk(nodes[0])):
        return None
    arguments = nodes[0].args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for node in ast.walk(arguments):
        vars(node).update(annotation=None)
    vars(nodes[0]).update(decorator_list=[], returns=None)
    return nodes[0]


def _rebuilt(node: ast.FunctionDef | ast.Lambda, original: Any) -> Callable[..., Any]:
    scope = original.__globals__ | dict(inspect.getclosurevars(original).nonlocals)
    if isinstance(node, ast.Lambda):
        function = eval(compile(ast.Expression(node), "<fault>", "eval"), scope)
    else:
        exec(compile(ast.Module([node], []), "<fault>", "exec"), scope)
        function = scope[node.name]
    function.__defaults__, function.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
    return function


def _in_output(program: Program) -> Iterator[Program]:
    """What faults commonly do to a result: for a function with little or no source."""
    low, high = program.box.T
    known = program.at(spread_points(program.box, program.integers, 200))
    least, typical, most = np.nan_to_num(np.nanquantile(known, [0.05, 0.5, 0.95], axis=0))
    scale, real = abs(typical) + (most - least) / 10, np.isin(range(program.size), program.reals)
    changes: list[Callable[[Any, np.ndarray], np.ndarray]] = [
        lambda f, x: -f(x),
        lambda f, x: f(x) * 2,
        lambda f, x: f(x) * 1.001,
        lambda f, x: f(x) + scale,
        lambda f, x: f(x) + scale / 1000,
        lambda f, x: abs(f(x)),
        lambda f, x: np.maximum(f(x), least),
        lambda f, x: np.minimum(f(x), most),
        lambda f, x: (f(x) / scale).round(2) * scale,
        lambda f, x: f(x) + 0.1 * scale * (x[:, :1] > (low[0] + 9 * high[0]) / 10),
        lambda f, x: f(x) + 0.1 * scale * (x[:, :1] < (2 * low[0] + high[0]) / 3),
        lambda f, x: f(np.where(np.resize(real, x.shape[1]), x * 0.99, x)),
        lambda f, x: f(x + np.resize(np.where(real, (high - low) / 100, 1), x.shape[1])),
        lambda f, x: f(x[:, ::-1].copy()),
        lambda f, x: f(np.column_stack([x[:, :-1], 0 * x[:, -1] + high[-1]])),
    ]
    return map(program.through, changes)
