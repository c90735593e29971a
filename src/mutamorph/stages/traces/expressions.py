"""From one side of a rule to a tree of known operations. Nothing is ever executed."""

import ast
import warnings
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.stages.traces.times import LONGEST_SECONDS, SECOND

_DEEPEST = 150
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.USub: "negative",
    ast.UAdd: "float",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_SAME_IN_NUMPY = "abs sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh floor ceil"
ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in f"{_SAME_IN_NUMPY} sign degrees radians isnan".split()},
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide},
    **{"%": np.mod, "**": np.power, "pow": np.power, "atan2": np.atan2, "hypot": np.hypot},
    **{"negative": np.negative, "float": np.positive, "int": np.trunc},
    "round": lambda numbers, digits=0.0: np.rint(numbers * 10.0**digits) / 10.0**digits,
    "min": lambda *numbers: reduce(np.minimum, numbers),
    "max": lambda *numbers: reduce(np.maximum, numbers),
}
# How many formulas each takes before its bounds.
FUTURE = {"always": 1, "eventually": 1, "until": 2}
PAST = {"historically": 1, "once": 1, "since": 2}
EDGES = ("rose", "fell", "changed")
# The fewest and the most arguments of each function.
_FUNCTIONS = {
    **{n: (f.nin,) * 2 for n, f in ON_NUMBERS.items() if n.isalnum() and isinstance(f, np.ufunc)},
    **{name: (formulas, formulas + 2) for name, formulas in (FUTURE | PAST).items()},
    **dict.fromkeys([*EDGES, "len"], (1, 1)),
    **dict.fromkeys(["prev", "rate", "round"], (1, 2)),
    **dict.fromkeys(["mean", "implies"], (2, 2)),
    **dict.fromkeys(["min", "max"], (2, 100)),
    "isclose": (2, 3),
}
_CONSTANTS = {"true": 1.0, "false": 0.0, "pi": np.pi}
_MOST_AVERAGES = 8


class Node:
    """Equal expressions are one object, so a part that occurs twice is evaluated once."""

    operation: str
    operands: tuple["Node", ...]
    value: Any
    """A constant, a port's name, an item's index, or a tuple of durations in nanoseconds."""
    ports: tuple[str, ...]
    operations: frozenset[str]
    """Its own and all those below it."""
    _made: ClassVar[WeakValueDictionary[Any, "Node"]] = WeakValueDictionary()

    def __new__(
        cls, operation: str, operands: tuple["Node", ...] = (), value: Any = None
    ) -> "Node":
        node = super().__new__(cls)
        node.operation, node.operands, node.value = operation, operands, value
        ports = [value] if operation == "port" else [p for part in operands for p in part.ports]
        node.ports = tuple(dict.fromkeys(ports))
        node.operations = frozenset([operation]).union(*(part.operations for part in operands))
        return cls._made.setdefault((operation, operands, value), node)

    @property
    def is_timed(self) -> bool:
        return not self.operations.isdisjoint([*FUTURE, *PAST, "delay", "mean", "rate"])


def parts_of(*nodes: Node, found: dict[Node, None] | None = None) -> dict[Node, None]:
    """Each part once, after its operands."""
    found = {} if found is None else found
    for node in nodes:
        if node not in found:
            parts_of(*node.operands, found=found)[node] = None
    return found


def nanoseconds(seconds: float) -> int:
    if seconds > LONGEST_SECONDS / 4:
        raise MutamorphError(f"{seconds:g} s is over 30 years. Shorten it.")
    return round(seconds * SECOND)


def parse_expression(text: str, ports: Mapping[str, str]) -> Node:
    """In `text`, ports are replaced by the identifiers that are the keys of `ports`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise MutamorphError(
            "this is no expression. Compare with == != < <= > >=, join with and, or, not, "
            "and write decimals as 0.5. 'within 2 s' and 'for at least 5 s' end a side; inside "
            "brackets, write eventually(B, 0, 2) or always(B, 0, 5)."
        ) from None
    return _Translator(ports).translate(tree.body)


class _Translator:
    def __init__(self, ports: Mapping[str, str]) -> None:
        self.ports = ports
        self.depth = 0
        self.done: dict[ast.expr, Node] = {}

    def translate(self, tree: ast.expr) -> Node:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise MutamorphError(f"it nests over {_DEEPEST} operations. Split the rule.")
        if tree not in self.done:
            self.done[tree] = self._translate(tree)
        self.depth -= 1
        return self.done[tree]

    def _apply(self, operation: str, *trees: ast.expr) -> Node:
        return Node(operation, tuple(map(self.translate, trees)))

    def _translate(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Constant(value=str() as text):
                return Node("text", value=text)
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                return Node("number", value=float(number))
            case ast.Name(id=name):
                return self._name(name)
            case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], tree.operand)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], tree.left, tree.right)
            case ast.BoolOp(op=op):
                return self._apply(_OPERATORS[type(op)], *tree.values)
            case ast.IfExp():
                return self._apply("if", tree.test, tree.body, tree.orelse)
            case ast.Compare():
                links = zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True)
                tests = tuple([self._compare(op, *sides) for op, sides in links])
                return Node("and", tests) if len(tests) > 1 else tests[0]
            case ast.Subscript():
                return self._item(tree)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(name, tree.args)
        shown = ast.unparse(tree)
        for identifier, port in self.ports.items():
            shown = shown.replace(identifier, port)
        raise MutamorphError(
            f"a rule cannot hold {shown!r:.80}. Use comparisons, arithmetic, and, or, not and "
            "functions such as abs, prev and always, or write a Python relation."
        )

    def _name(self, name: str) -> Node:
        if name in self.ports:
            return Node("port", value=self.ports[name])
        if name.lower() in _CONSTANTS:
            return Node("number", value=_CONSTANTS[name.lower()])
        if name.lower() == "time":
            return Node("time")
        raise MutamorphError(
            f"'{name}' is unknown. Write a port as in:{name} or out:{name}, and text as \"{name}\"."
        )

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Node:
        if type(op) in _OPERATORS:
            return self._apply(_OPERATORS[type(op)], left, right)
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set) or not right.elts:
                raise MutamorphError("'in' needs a list of values, as in: out:mode in (1, 2).")
            node = Node("or", tuple(self._equal(left, choice) for choice in right.elts))
        else:
            node = self._equal(left, right)
        return Node("not", (node,)) if isinstance(op, ast.NotEq | ast.NotIn | ast.IsNot) else node

    def _equal(self, left: ast.expr, right: ast.expr) -> Node:
        match right:
            case ast.Constant(value=None):
                return self._apply("missing", left)
            case ast.List(elts=items):
                port = (self._port(left),)
                parts = [(Node("len", port), Node("number", value=float(len(items))))]
                parts += [(Node("item", port, i), self.translate(x)) for i, x in enumerate(items)]
                return Node("and", tuple(Node("==", sides) for sides in parts))
        return self._apply("==", left, right)

    def _port(self, tree: ast.expr) -> Node:
        node = self.translate(tree)
        if node.operation != "port":
            raise MutamorphError("only a port has items. Write prev(out:a[0]) or len(out:a).")
        return node

    def _item(self, tree: ast.Subscript) -> Node:
        match tree.slice:
            case ast.Constant(value=int() as index) if index < 2**31:
                return Node("item", (self._port(tree.value),), index)
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int() as index)) if index < 2**31:
                return Node("item", (self._port(tree.value),), -index)
        raise MutamorphError("an item's index must be a whole number, as in out:a[0].")

    def _call(self, name: str, arguments: list[ast.expr]) -> Node:
        if name.lower() not in _FUNCTIONS:
            raise MutamorphError(f"there is no function '{name}'. {suggest(name, _FUNCTIONS)}")
        name = name.lower()
        fewest, most = _FUNCTIONS[name]
        if not fewest <= len(arguments) <= most:
            count = fewest if fewest == most else f"{fewest} to {most}"
            raise MutamorphError(f"{name}() takes {count} argument(s), not {len(arguments)}.")
        if name == "len":
            return Node(name, (self._port(arguments[0]),))
        if formulas := (FUTURE | PAST).get(name):
            bounds = tuple(_duration(name, tree) for tree in arguments[formulas:])
            if len(bounds) == 1 or bounds != tuple(sorted(bounds)):
                example = f"{name}({'A, ' * (formulas - 1)}B, 0, 5)"
                raise MutamorphError(f"{name}() takes both bounds, the lower first: {example}.")
            return Node(name, tuple(map(self.translate, arguments[:formulas])), bounds)
        if name in ("mean", "rate") or (name == "prev" and arguments[1:]):
            spans = tuple(_duration(name, tree) for tree in arguments[1:])
            if spans == (0,):
                raise MutamorphError(f"{name}() needs a duration above 0, as in {name}(x, 10 s).")
            node = Node("delay" if name == "prev" else name, (self.translate(arguments[0]),), spans)
            # Each can double the number of moments at which the value changes.
            if sum(p.operation in ("mean", "rate") for p in parts_of(node)) > _MOST_AVERAGES:
                raise MutamorphError(f"it nests over {_MOST_AVERAGES} means and rates. Use fewer.")
            return node
        return self._apply(name, *arguments)


def _duration(name: str, tree: ast.expr) -> int:
    match tree:
        case ast.Constant(value=int() | float() as seconds) if seconds < 1e308:
            return nanoseconds(seconds)
    raise MutamorphError(f"a duration in {name}() is a number from 0 up, such as 2 or 500 ms.")
