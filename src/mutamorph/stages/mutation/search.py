"""Which configurations of an operator are tried. Imports nothing heavy."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from mutamorph.core.files import StrPath, write_json
from mutamorph.stages.mutation.mutants import Mutant

SUITES = ("train", "test", "weak")


@dataclass(frozen=True)
class Span:
    """The range of an operator's parameter, from no fault at `mild` to the worst at `harsh`."""

    operator: str
    mild: float
    harsh: float
    epsilon: float
    decimals: int

    def name(self, value: float) -> str:
        return Mutant(self.operator, value=value).name

    @staticmethod
    def value(name: str) -> float:
        return float(Mutant.parse(name).value or 0)

    def middle(self, one: float, other: float) -> float:
        return round((one + other) / 2, self.decimals)

    def harshness(self, value: float) -> float:
        """0 at the mild end, 1 at the harsh end."""
        return (value - self.mild) / (self.harsh - self.mild)

    def bisect(self, killed: Callable[[str], bool], enough: float | None = None) -> float | None:
        """The mildest value killed, or the first as mild as `enough`.

        `killed` compares the named mutant with the original.
        """
        goal = 0 if enough is None else self.harshness(enough)
        survivor, victim = self.mild, self.harsh
        if not killed(self.name(victim)):
            return None
        while abs(victim - survivor) > self.epsilon and self.harshness(victim) > goal:
            value = self.middle(survivor, victim)
            if killed(self.name(value)):
                victim = value
            else:
                survivor = value
        return victim

    def path(self, killed: Callable[[str], bool], enough: float | None = None) -> list[str]:
        """The mutants that `bisect` asks about."""
        asked: dict[str, bool] = {}
        self.bisect(lambda name: asked.setdefault(name, killed(name)), enough)
        return list(asked)

    def score(self, by_suite: float | None, by_training: float) -> float:
        """The share of the range that the training data kills which a suite kills too."""
        if by_suite is None:
            return 0.0
        if by_training == self.harsh:
            return 1.0
        return min(1.0, abs((self.harsh - by_suite) / (self.harsh - by_training)))


@dataclass(frozen=True)
class Search:
    """A list of mutants that are all tried, or a range that is bisected."""

    mutants: list[str] = field(default_factory=list)
    span: Span | None = None

    def tried(self, suites: Iterable[Callable[[str], bool]]) -> list[str]:
        """The mutants that these suites' searches meet. Each says whether it kills a mutant."""
        if not (span := self.span):
            return self.mutants
        met = {name for killed in suites for name in span.path(killed)}
        by_value = sorted(met, key=lambda name: span.harshness(Span.value(name)))
        return list(dict.fromkeys(by_value + self.mutants))


@dataclass(frozen=True)
class SearchSpace:
    searches: dict[str, Search]
    skipped: dict[str, str] = field(default_factory=dict)
    """Why an operator does not apply."""

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """For mutants that exist already. A name of the user's own is its own operator."""
        searches: dict[str, Search] = {}
        for name in names:
            searches.setdefault(Mutant.parse(name).operator, Search()).mutants.append(name)
        return cls(searches)

    def write(self, path: StrPath) -> None:
        write_json(path, asdict(self))

    @classmethod
    def read(cls, path: StrPath) -> Self:
        stored = json.loads(Path(path).read_bytes())
        searches = {
            operator: Search(search["mutants"], search["span"] and Span(**search["span"]))
            for operator, search in stored["searches"].items()
        }
        return cls(searches, stored["skipped"])
