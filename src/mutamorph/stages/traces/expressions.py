"""From one side of a rule to a tree of known operations. Nothing is ever executed."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from mutamorph.core.errors import MutamorphError, suggest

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
# The fewest and the most arguments of each function.
_FUNCTIONS = {
    **dict.fromkeys(["prev", "rose", "fell", "changed", "abs", "float", "int", "len"], (1, 1)),
    **dict.fromkeys(["min", "max"], (2, 100)),
    "round": (1, 2),
    "isclose": (2, 3),
}


class Node(NamedTuple):
    operation: str
    operands: tuple["Node", ...] = ()
    value: Any = None
    """A constant, a port's name or an item's index."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def look_back(self) -> int:
        """How many earlier steps it needs."""
        needed = max((operand.look_back() for operand in self.operands), default=0)
        return needed + (self.operation in ("prev", "changed"))


def parse_expression(text: str, ports: Mapping[str, str]) -> Node:
    """In `text`, ports are replaced by the identifiers that are the keys of `ports`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise MutamorphError(
            "this is no expression. Compare with == != < <= > >=, join with and, or, not, "
            "write decimals as 0.5, and end with 'within 2 s' or 'for at least 5 s'."
        ) from None
    return _Translator(ports).translate(tree.body)


class _Translator:
    def __init__(self, ports: Mapping[str, str]) -> None:
        self.ports = ports
        self.depth = 0

    def translate(self, tree: ast.expr) -> Node:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise MutamorphError(f"it nests over {_DEEPEST} operations. Split the rule.")
        node = self._translate(tree)
        self.depth -= 1
        return node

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
                return Node("and", tuple(self._compare(op, *sides) for op, sides in links))
            case ast.Subscript():
                return self._item(tree)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(name, tree.args)
        shown = ast.unparse(tree)
        for identifier, port in self.ports.items():
            shown = shown.replace(identifier, port)
        raise MutamorphError(
            f"a rule cannot hold {shown!r:.80}. Use comparisons, arithmetic, and, or, not and "
            f"{', '.join(_FUNCTIONS)}, or write a Python relation."
        )

    def _name(self, name: str) -> Node:
        if name in self.ports:
            return Node("port", value=self.ports[name])
        if name.lower() in ("true", "false"):
            return Node("number", value=float(name.lower() == "true"))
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
        return self._apply(name, *arguments)
