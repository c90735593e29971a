"""The form of a law: its runs as text, and the monomials that it may hold."""

import re
from functools import cache
from typing import NamedTuple

import sympy as sp

Group = tuple[int, ...]
"""The elements or arguments that change together."""


class Degrees(NamedTuple):
    """Which monomials a law may hold."""

    outputs: int
    inputs: int = 0
    each: tuple[int, ...] = ()
    """The highest power of each run's output, if that is less than `outputs`."""


def up_to(degree: int) -> tuple[Degrees, ...]:
    return tuple(map(Degrees, range(1, degree + 1)))


class Form(NamedTuple):
    """The runs of a law, each as its arguments."""

    type: str
    """If it ends in `_`, the law's degree completes it."""
    runs: tuple[tuple[str, ...], ...]
    degrees: tuple[Degrees, ...]
    """Tried in this order."""
    condition: str = ""
    side: int = 0
    """1 or -1: the law need only hold above or below a threshold, which is then looked for."""
    views: tuple[str, ...] = ()
    """For each run, what stands for its output `{f}`, such as `exp({f})`."""
    may_be_rough: bool = False
    """Whether it may miss by `max_error`. Among very many forms, one would do so by chance."""

    @property
    def has_two_sources(self) -> bool:
        return bool(re.search(r"\by\d", " ".join(self.runs[-1])))


@cache
def symbolic(text: str) -> sp.Expr:
    """Only the search's own texts come here, never a user's."""
    return sp.sympify(text).replace(
        lambda item: item.is_Add and item.is_polynomial() is True, sp.expand
    )
