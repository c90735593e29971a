"""A table's categories and their codes, whatever the spelling of a value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from mutamorph.core.class_names import MISSING
from mutamorph.core.errors import MutamorphError

_NUMBER = re.compile(r"[-+]?\d+(\.\d*|,\d{1,2})?")
# YAML reads these words in a config as booleans.
_BOOLEANS = {"yes": "true", "no": "false", "on": "true", "off": "false"}


def sorted_categories(cells: pd.Series) -> tuple[str, ...]:
    """Each in its commonest spelling, sorted as pandas and scikit-learn would sort them."""
    counts = cells.value_counts()
    usual: dict[str | Decimal, str] = {}
    for name, _ in sorted(zip(counts.index, counts, strict=True), key=lambda n: (-n[1], n[0])):
        if name and name not in MISSING:
            usual.setdefault(_key(name), name)
    if all(isinstance(key, Decimal) for key in usual):
        return tuple(usual[key] for key in sorted(usual))
    return tuple(sorted(usual.values()))


def listed_categories(column: str, values: Sequence[object]) -> tuple[str, ...]:
    names = tuple(str(value).strip() for value in values)
    if not names:
        raise MutamorphError(f"data.categories.{column} is empty. List the column's values.")
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise MutamorphError(f"data.categories.{column} lists '{repeated[0]}' twice. Keep one.")
    return names


def codes(cells: pd.Series, categories: Sequence[str]) -> np.ndarray:
    """Each cell's index in `categories`, or -1. The same spelling wins over a like one."""
    exact = {name: code for code, name in enumerate(categories)}
    alike = {_key(name): code for name, code in reversed(exact.items())}
    positions, distinct = cells.factorize()
    found = [exact[name] if name in exact else alike.get(_key(name), -1) for name in distinct]
    return np.array(found, np.float64)[positions]


def _key(name: str) -> str | Decimal:
    """`1`, `01` and `1.0` are one category, and so are `Berlin` and `BERLIN`."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    if _NUMBER.fullmatch(plain):
        return Decimal(plain.replace(",", "."))
    return _BOOLEANS.get(plain, plain)
