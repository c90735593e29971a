"""Every stage's plan for one config, and what the report and the gate read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.core.version import __version__
from mutamorph.stages.compare.plan import ComparePlan
from mutamorph.stages.discover.plan import DiscoverPlan
from mutamorph.stages.evolve.plan import EvolvePlan
from mutamorph.stages.failures.plan import FailuresPlan
from mutamorph.stages.human_check.plan import HumanCheckPlan
from mutamorph.stages.mutation.plan import MutationPlan
from mutamorph.stages.plan import Finished, Part, StagePlan
from mutamorph.stages.rank.plan import RankPlan
from mutamorph.stages.study.plan import StudyPlan
from mutamorph.stages.table import STAGES
from mutamorph.stages.traces.plan import TracesPlan
from mutamorph.subjects.plan import SubjectPlan


class _Entry(NamedTuple):
    name: str
    kind: str
    parts: list[tuple[str, Part]]
    skipped: list[tuple[str, str]]

    def for_job(self) -> dict[str, Any]:
        parts = [[stage, *part.arguments] for stage, part in self.parts]
        return self._asdict() | {"parts": parts}


class Plans:
    def __init__(self, config: Config, cores: int, finished: Finished) -> None:
        self.config = config
        self.subjects = subjects = SubjectPlan(config, cores)
        self.failures = FailuresPlan(subjects, config.check)
        self.study = StudyPlan(subjects, config.study)
        self.rank = RankPlan(subjects, config.ranking)
        self.mutation = MutationPlan(subjects, config.mutation, finished)
        self.evolve = EvolvePlan(subjects, config.evolve, self.mutation)
        self.compare = ComparePlan(subjects, config.review)
        self.human_check = HumanCheckPlan(subjects, config.review)
        self.discover = DiscoverPlan(subjects, config.programs)
        self.traces = TracesPlan(subjects, config.simulations)

    def check(self) -> None:
        """Meets bad input here, where the error is short, and not inside a rule."""
        self.subjects.check()
        self.failures.check_limits()

    def report_files(self) -> list[str]:
        return _files(self._reported())

    def report_settings(self) -> dict[str, Any]:
        entries = [
            entry.for_job() | {"facts": self._facts(entry), **self._gated(entry)}
            for entry in self._reported()
        ]
        return {"entries": entries, "limits": self.config.check}

    def check_files(self) -> list[str]:
        return _files(self._checked())

    def check_settings(self) -> dict[str, Any]:
        entries = [entry.for_job() for entry in self._checked()]
        return {"entries": entries, "limits": self.config.check}

    def _reported(self) -> Iterator[_Entry]:
        for name, kind, plans in self._things():
            entry = _Entry(name, kind, [], [])
            for stage, plan in plans.items():
                if not self.config.runs(stage):
                    continue
                if not (needs := plan.needs(name)):
                    entry.parts.extend((stage, part) for part in plan.parts(name))
                elif stage in self.config.stages:
                    entry.skipped.append((stage, needs))
            yield entry

    def _checked(self) -> Iterator[_Entry]:
        for name, kind, plans in self._things():
            limits = self.config.check
            parts = [(s, part) for s, plan in plans.items() for part in plan.checked(name, limits)]
            if _is_gated(kind, parts):
                yield _Entry(name, kind, parts, [])

    def _gated(self, reported: _Entry) -> dict[str, Any]:
        """What the gate would read. The report runs no stage for it, and says what is missing."""
        checked: list[list[str]] = []
        unchecked, shown = [], {stage for stage, _ in reported.parts}
        for stage in (stage for stage, kind in STAGES.items() if kind == reported.kind):
            try:
                parts = getattr(self, stage).checked(reported.name, self.config.check)
            except MutamorphError as error:
                unchecked.append((stage, str(error)))
                continue
            if stage in shown:
                checked += [[stage, *part.arguments] for part in parts]
            elif parts:
                unchecked.append((stage, "Add it to `stages`, or type `mutamorph run check`."))
        is_gated = _is_gated(reported.kind, [*checked, *unchecked])
        return {"checked": checked, "unchecked": unchecked} if is_gated else {}

    def _facts(self, entry: _Entry) -> list[tuple[str, str]]:
        facts: dict[str, object] = {}
        if subject := self.config.subjects.get(entry.name):
            weights = "trained here" if subject.is_trained_here else subject.model.weights
            facts = {"Model": subject.model.source, "Weights": weights}
            facts["Precision"] = subject.model.precision
            facts |= {"Data": subject.data.test, "Seed": str(self.config.seed)}
        facts["Tested with"] = f"mutamorph {__version__}"
        return [(key, str(value)) for key, value in facts.items() if value]

    def _things(self) -> Iterator[tuple[str, str, dict[str, StagePlan]]]:
        for kind in dict.fromkeys(STAGES.values()):
            plans = {stage: getattr(self, stage) for stage in STAGES if STAGES[stage] == kind}
            yield from ((name, kind, plans) for name in getattr(self.config, f"{kind}s"))


def _is_gated(kind: str, parts: list[Any]) -> bool:
    """A subject without a limit fails the gate. A program may be there only to be explored."""
    return bool(parts) or kind != "program"


def _files(entries: Iterator[_Entry]) -> list[str]:
    return [file for entry in entries for _, part in entry.parts for file in part.files]
