"""`mutamorph.discover`: which relations does my numeric function obey?"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.api.result import Result, refuse_limits
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text
from mutamorph.core.gate import CheckConfig
from mutamorph.core.usercode import InMemory
from mutamorph.stages.discover import steps
from mutamorph.stages.discover.regression_file import regression_tests
from mutamorph.stages.discover.result import COUNTEREXAMPLES, Discovery
from mutamorph.stages.discover.settings import ProgramConfig

Function = Callable[..., Any] | str


class Discovered(Result):
    """The tables of the discover stage."""

    def __init__(self, found: Discovery, function: Function) -> None:
        self._found, self._function = found, function
        self.name = found.notes["function"].rpartition(":")[2]

    @cached_property
    def relations(self) -> pd.DataFrame:
        """One row for each relation found."""
        return self._found.relations.frame.copy()

    @cached_property
    def laws(self) -> pd.DataFrame:
        """One row for each law that you stated."""
        return self._found.stated.copy()

    @property
    def strength(self) -> dict[str, Any]:
        """How many `faults` were seeded, and how many the `laws` and the whole `file` catch."""
        return dict(self._found.notes["strength"])

    @cached_property
    def counterexamples(self) -> pd.DataFrame:
        """For each implementation in `compare`, a row for its outputs and one for each relation."""
        compared = self._found.counterexamples
        return compared.frame.copy() if compared else COUNTEREXAMPLES.empty_table().to_pandas()

    def write_tests(self, path: StrPath, function: str | None = None) -> Path:
        """Writes a pytest file that guards the function, and returns its path.

        `function`, as `FILE.py:NAME` or `module:NAME`, says where the file finds one that cannot be
        imported by its own name, such as a lambda.
        """
        write_text(path, regression_tests(self._found, function or _importable(self._function)))
        return Path(path)

    def _parts(self) -> dict[str, Any]:
        return {"discover": self._found}

    def _checked(self, limits: CheckConfig) -> dict[str, Any]:
        refuse_limits(limits)
        if not self._found.counterexamples and self.laws.empty:
            raise AssertionError("The check failed: nothing was checked. Give `laws` or `compare`.")
        return self._parts()

    def _preview(self) -> pd.DataFrame:
        return self.relations[["law", "general_law", "points", "tolerance"]]


def discover(
    function: Function,
    domain: Any,
    *,
    compare: Function | Sequence[Function] = (),
    seed: int = 0,
    **settings: Any,
) -> Discovered:
    """Finds the relations that `function` obeys on `domain`, a `[low, high]` for each element.

    `compare` holds other implementations. The rest is as under `programs` in the config.
    """
    others: list[Any] = list(compare) if isinstance(compare, list | tuple) else [compare]
    own, *named = _references([function, *others])
    domain = domain.tolist() if isinstance(domain, np.ndarray) else domain
    config = parse(ProgramConfig, {"function": own, "domain": domain, "compare": named} | settings)
    found = steps.discover(config, seed)
    if others:
        found = replace(found, counterexamples=steps.compare(config, found))
    return Discovered(found, function)


def _references(functions: list[Function]) -> list[str]:
    """Each object gets a name of its own, so that two lambdas never share their rows."""
    references: list[str] = []
    for position, function in enumerate(functions):
        if isinstance(function, str):
            references.append(function)
            continue
        name = InMemory.of(function).rpartition(":")[2]
        reference = InMemory(f"{name}_{position}" if name in references else name)
        reference.target = function
        references.append(reference)
    return references


def _importable(function: Function) -> str:
    if isinstance(function, str):
        return function
    module, name = (getattr(function, key, None) or "" for key in ("__module__", "__name__"))
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not function:
        raise MutamorphError(
            "A test file could not import this function. Put it in a file, and pass "
            "function='FILE.py:NAME' to write_tests."
        )
    return f"{module}:{name}"
