"""The release gate: its limits, and the lines with which it passes or fails."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Discriminator, Field, Tag

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.settings import Settings
from mutamorph.core.words import clip, count, printable

Limit = Annotated[float, Field(ge=0, le=1)]
_Limits = Annotated[
    Annotated[Limit, Tag("one")] | Annotated[dict[str, Limit], Field(min_length=1), Tag("each")],
    Discriminator(lambda written: "each" if isinstance(written, dict) else "one"),
]
DEFAULT = "default"
_MOST_LETTERS = 500


def _as_list(written: Any) -> Any:
    return [str(written)] if isinstance(written, str | int | float) else written


class CheckConfig(Settings):
    max_failure_rate: _Limits | None = None
    """The largest share of a relation's tested follow-ups that may fail. A mapping gives a limit
    for each relation, level or whole ladder, and `default` for the rest."""
    min_accuracy: Limit | None = None
    """The least accuracy on the unchanged, labelled inputs. For `multilabel` it is F1."""
    no_worse_than: Annotated[list[str], BeforeValidator(_as_list)] = Field(default_factory=list)
    """A name in `review.baselines`, or several. The model must not be clearly worse."""
    min_mutation_score: Limit | None = None
    """The test set must reach this mutation score."""

    @property
    def failure_limits(self) -> dict[str, float]:
        """By relation, ladder or composite, and maybe `default`."""
        written = self.max_failure_rate
        if written is None:
            return {}
        return written if isinstance(written, dict) else {DEFAULT: written}

    def failure_limit(self, relation: str) -> tuple[str, float] | None:
        """The limit that holds for a relation, and the name under which it stands."""
        limits, ladder = (
            self.failure_limits,
            relation if "+" in relation else relation.split("@")[0],
        )
        return next(
            ((key, limits[key]) for key in (relation, ladder, DEFAULT) if key in limits), None
        )

    def check_relations(self, tested: Iterable[str]) -> None:
        """A limit under a misspelt name would hold nothing back."""
        names = list(tested)
        known = dict.fromkeys([DEFAULT, *(n.split("@")[0] for n in names if "+" not in n), *names])
        for name in sorted(self.failure_limits.keys() - known.keys()):
            raise MutamorphError(
                f"check.max_failure_rate: '{name}' is not tested. {suggest(name, known)}"
            )

    def check_baselines(self, baselines: list[str]) -> None:
        for name in self.no_worse_than:
            if name not in baselines:
                remedy = suggest(name, baselines) if baselines else "Add it there"
                raise ValueError(
                    f"check.no_worse_than: '{name}' is not in review.baselines. {remedy}"
                )


class Check(NamedTuple):
    """One limit, or one piece of evidence that a pass needs."""

    what: str
    measured: str
    allowed: str
    passed: bool
    remedy: str = ""
    """Shown if it failed."""

    def __str__(self) -> str:
        verdict = "pass" if self.passed else f"FAIL. {self.remedy}".removesuffix(". ")
        figures = f": measured {self.measured}; allowed {self.allowed}" if self.measured else ""
        return f"{self.what}{figures}: {verdict}"


@dataclass
class Checks:
    """What one stage found about one subject, program or simulation."""

    checks: list[Check] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


NO_LIMIT = Check(
    "no limit applies, so nothing was checked",
    "",
    "",
    False,
    "Set check.max_failure_rate, min_accuracy, no_worse_than or min_mutation_score.",
)


def conditions(parts: list[Checks]) -> list[Check]:
    """What one subject, program or simulation is held to."""
    return list(dict.fromkeys(check for part in parts for check in part.checks)) or [NO_LIMIT]


def verdict(found: Mapping[str, list[Checks]]) -> tuple[bool, str]:
    """Whether the gate passes, and its lines. Whatever is named but has no check fails."""
    lines, results = [], []
    for name, parts in found.items():
        checks = conditions(parts)
        warnings = dict.fromkeys(warning for part in parts for warning in part.warnings)
        remedies = {check.remedy for check in checks if not check.passed}
        own = [*(f"Warning: {text}" for text in warnings if text not in remedies), *checks]
        lines += [printable(clip(f"{name}: " * bool(name) + str(x), _MOST_LETTERS)) for x in own]
        results += [check.passed for check in checks]
    if not results:
        return False, "The check failed: nothing was checked. Give a program `laws` or `compare`."
    if failed := results.count(False):
        heading = f"The check failed: {failed} of {count(len(results), 'condition')} not met."
        return False, "\n".join([heading, *lines])
    return True, "\n".join([*lines, f"The check passed: {count(len(results), 'condition')} met."])
