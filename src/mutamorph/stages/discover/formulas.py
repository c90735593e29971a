"""Reads and evaluates formulas. Generated test files hold a copy: import NumPy only.

A formula is parsed into a tree, and only the operations in the tables below are carried out.
The last axis of every array runs over the test points.
"""

import ast
import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

CONSTANTS = {"pi": math.pi, "E": math.e, "e": math.e}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for names in (
        "sqrt exp expm1 log log1p log2 log10 abs sign floor ceil hypot",
        "sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh",
    )
    for name in names.split()
} | {
    "Abs": np.abs,
    "min": lambda *items: reduce(np.minimum, items if len(items) > 1 else _elements(items[0])),
    "max": lambda *items: reduce(np.maximum, items if len(items) > 1 else _elements(items[0])),
}
ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "swapped": lambda array: array[[1, 0, *range(2, len(array))]],
    "rolled": lambda array: np.roll(array, 1, axis=0),
    "flipped": lambda array: array[::-1],
    "repeated": lambda array: np.concatenate([array, array]),
    "transposed": lambda array: array.swapaxes(0, -2),
    "first_doubled": lambda array: np.concatenate([2 * array[:1], array[1:]]),
    "second_added": lambda array: np.concatenate([array[:1] + array[1:2], array[1:]]),
    "sum": lambda array: _elements(array).sum(axis=0),
    "mean": lambda array: _elements(array).mean(axis=0),
    "matmul": lambda left, right: np.einsum("ijn,j...n->i...n", left, right),
}
"""They act on the first axis: on a vector's elements, or a matrix's rows."""
COMPARISONS: dict[type, Callable[..., Any]] = {
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal},
    **{ast.Gt: np.greater, ast.GtE: np.greater_equal},
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.Mod: np.mod},
}
INPUT_WEIGHT = 0.01
"""Inputs and constants are rounded far more finely than a program's outputs."""


class Value(NamedTuple):
    value: Any
    size: Any
    """A relative error of t in the program's outputs moves the value by up to t times this."""


@lru_cache(maxsize=4096)
def parse(formula: str) -> tuple[ast.expr | None, ast.expr]:
    """The condition, if there is one, and the claim."""
    text = re.sub(r"(?<![<>=!])=(?!=)", "==", " ".join(formula.replace("^", "**").split()))
    tree = ast.parse(re.sub(r"^if (.+?),? then (.+)", r"Implies(\1, \2)", text), mode="eval").body
    condition = None
    if called(tree) == "Implies":
        condition, tree = vars(tree)["args"]
    if called(tree) == "Eq":
        left, right = vars(tree)["args"]
        tree = ast.Compare(left, [ast.Eq()], [right])
    return condition, tree


def called(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _elements(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


class Evaluator:
    """`names` gives each variable's first column in `points`, and its shape."""

    def __init__(self, names: dict[str, Any], points: np.ndarray) -> None:
        self.names, self.points = names, points

    def __call__(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int() | float() as number):
                return _given(np.float64(number))
            case ast.Name(name) if name in self.names:
                start, shape = self.names[name]
                columns = self.points.T[start:][: math.prod(shape)]
                return _given(columns.reshape(*shape, len(self.points)))
            case ast.Name(name) if name in CONSTANTS:
                return _given(np.float64(CONSTANTS[name]))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                value, size = self(operand)
                return Value(-value if isinstance(sign, ast.USub) else value, size)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _applied(_OPERATORS[type(operator)], self(left), self(right))
            case ast.Subscript(array, index):
                return _picked(self(array), ast.literal_eval(index))
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(name, arguments)
        raise ValueError(f"'{ast.unparse(node)}' is not a parameter, a number or arithmetic")

    def call(self, name: str, arguments: Sequence[ast.expr]) -> Value:
        values = list(map(self, arguments))
        if name in ARRAY_FUNCTIONS:
            if min(np.ndim(item.value) for item in values) < 2:
                raise ValueError(f"{name} takes an array")
            return Value(*(ARRAY_FUNCTIONS[name](*parts) for parts in zip(*values, strict=True)))
        if name not in FUNCTIONS:
            raise ValueError(f"there is no function '{name}'")
        # NumPy would take a surplus argument as the place for its result.
        if len(values) != getattr(FUNCTIONS[name], "nin", len(values)):
            raise ValueError(f"{name} has the wrong number of arguments")
        return _applied(FUNCTIONS[name], *values)

    def holds(self, node: ast.expr) -> np.ndarray:
        """Where a condition is true."""
        match node:
            case ast.BoolOp(operator, parts):
                join = np.all if isinstance(operator, ast.And) else np.any
                return np.asarray(join([self.holds(part) for part in parts], axis=0))
            case ast.BinOp(left, ast.BitAnd(), right):
                return self.holds(left) & self.holds(right)
        truths = [COMPARISONS[sign](a.value, b.value) for a, sign, b in self.comparisons(node)]
        return np.all([self.by_point(truth).all(axis=0) for truth in truths], axis=0)

    def comparisons(self, node: ast.expr) -> list[tuple[Value, type, Value]]:
        if not isinstance(node, ast.Compare) or {*map(type, node.ops)} - COMPARISONS.keys():
            raise ValueError(f"'{ast.unparse(node)}' compares nothing. Use =, <=, >=, < or >")
        sides = list(map(self, [node.left, *node.comparators]))
        return list(zip(sides, map(type, node.ops), sides[1:], strict=False))

    def by_point(self, array: Any) -> np.ndarray:
        """Elements by points, whatever the shape."""
        return _elements(np.broadcast_to(array, (*np.shape(array)[:-1], len(self.points))))


def _given(value: Any) -> Value:
    return Value(value, INPUT_WEIGHT * abs(value))


def _picked(array: Value, index: Any) -> Value:
    places = index if isinstance(index, tuple) else (index,)
    if len(places) >= np.ndim(array.value) or any(type(place) is not int for place in places):
        raise ValueError(f"[{index}] does not pick an element of an array")
    return Value(array.value[places], array.size[places])


def _applied(function: Callable[..., Any], *arguments: Value) -> Value:
    """The result, with the sizes carried through to first order."""
    values = [argument.value for argument in arguments]
    result = function(*values)
    if function in (np.add, np.subtract):
        return Value(result, arguments[0].size + arguments[1].size)
    if function in (np.multiply, np.divide):
        (left, left_size), (right, right_size) = arguments
        size = left_size * abs(right) + abs(left) * right_size
        return Value(result, size if function is np.multiply else size / abs(right) / abs(right))
    size = INPUT_WEIGHT * abs(result)
    if function is np.power and not np.ndim(values[1]) and values[1] >= 1:
        return Value(
            result, size + values[1] * abs(values[0]) ** (values[1] - 1) * arguments[0].size
        )
    for index, (value, own) in enumerate(arguments):
        if np.ndim(value):
            # The calmer side counts, so that a jump excuses nothing.
            sides = (value - 1e-7 * own, value + 1e-7 * own)
            moved = [function(*values[:index], side, *values[index + 1 :]) for side in sides]
            size = size + np.nan_to_num(np.fmin(*(abs(item - result) for item in moved))) / 1e-7
    return Value(result, size)
