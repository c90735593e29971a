"""The jobs of the search for new inputs: what each reads, and what it costs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mutamorph.core.tasks.table import TASKS
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import SPLITS, Split
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.mutants import ORIGINAL, Mutant
from mutamorph.stages.mutation.plan import MutationPlan, instance_file
from mutamorph.stages.plan import Part, StagePlan, tables_of
from mutamorph.subjects.plan import SubjectPlan

_TABLES = ("runs", "summary", "comparisons", "leave_one_out_runs", "leave_one_out")
FILES = [
    *(f"{table}.{suffix}" for table in _TABLES for suffix in ("parquet", "csv")),
    *("summary.tex", "leave_one_out.tex"),
]
# For time limits: a generous figure for one search.
_GUIDED_PASSES = 50_000


class EvolvePlan(StagePlan):
    title = "The search for new inputs"
    requires = ("gradients",)

    def __init__(self, subjects: SubjectPlan, config: EvolveConfig, mutation: MutationPlan) -> None:
        super().__init__(subjects)
        self.config, self.mutation = config, mutation

    def parts(self, name: str) -> list[Part]:
        return [
            Part(tables_of(name, "kills", "new_inputs", "evolve/summary", "evolve/leave_one_out"))
        ]

    def needs(self, name: str) -> str | None:
        if needs := self.mutation.needs(name) or super().needs(name):
            return needs
        if not MODALITIES[self.shared.subjects[name].data.modality].has_pixels:
            return f"{self.title} needs images."
        if not self.subjects.is_labelled(name, self._split(name)):
            return f"{self.title} needs a labelled data.{self._split(name)} to seed from."
        return None

    def target_guides(self, name: str) -> list[str]:
        targets = self.mutation.scored(name)["targets"]
        return [instance_file(name, mutant, "guides.safetensors") for mutant in targets]

    def archives(self, name: str) -> list[str]:
        self.require(name)
        runs = (run for suite in self._suites(name) for run in self._runs(suite))
        return tables_of(name, *(f"work/evolve/{run}" for run in runs))

    def judged(self, name: str) -> list[str]:
        self.require(name)
        return _judges(name, [ORIGINAL, *self.mutation.scored(name)["tried"]])

    def bisections(self) -> list[Callable[[str], list[str]]]:
        suites = dict.fromkeys([*self.config.suites, "guided"])
        return [partial(self._bisected, o, s) for o in self.mutation.bisected for s in suites]

    def seed_settings(self, name: str) -> dict[str, Any]:
        self.require(name)
        pool = {
            "split": self._split(name),
            "size": self.config.pool_size,
            "shortlist": self.config.guided.shortlist,
            "tolerance": self.config.tolerance,
        }
        return self.subjects.subject_settings(name, *SPLITS) | self._validity(name) | {"pool": pool}

    def search_settings(self, name: str, suite: str) -> dict[str, Any]:
        self.require(name)
        keys = {"genome", "guided" if suite in ("seeds", "guided") else "deepmetis"}
        own = self.config.model_dump(include=keys, exclude={"deepmetis": {"instances"}})
        if suite == "deepmetis" and self.config.deepmetis.instances:
            own["deepmetis"]["instances"] = self.config.deepmetis.instances[0]
        return self.instance_settings(name) | self._validity(name) | {"evolve": own}

    def instance_settings(self, name: str) -> dict[str, Any]:
        return self.mutation.instance_settings(name, SPLITS)

    def value_settings(self, name: str) -> dict[str, Any]:
        return self.instance_settings(name) | self.mutation.killing_settings(name)

    def kills_settings(self, name: str) -> dict[str, Any]:
        suites = self._suites(name)
        main = "guided" if "guided" in suites else suites[0]
        return self.value_settings(name) | {"main_suite": main}

    def seed_minutes(self, name: str) -> float:
        return self.subjects.minutes(name, 1000 * self.config.guided.shortlist)

    def search_minutes(self, name: str, suite: str) -> float:
        published, mutation = self.config.deepmetis, self.mutation.config
        passes = published.population * published.generations * (mutation.guides + 1)
        if suite in ("seeds", "guided", "dlfuzz"):
            passes = _GUIDED_PASSES
        return self.subjects.minutes(name, passes * (len(mutation.operators) + 1))

    def judging_minutes(self, name: str) -> float:
        mutation = self.mutation.config
        inputs = 50 * len(self.config.suites) * self.config.runs * len(mutation.operators)
        return self.subjects.minutes(name, inputs * mutation.judges * 10 * len(mutation.operators))

    def _split(self, name: str) -> Split:
        has_train = self.subjects.is_labelled(name, "train")
        return self.config.pool or ("train" if has_train else "validation")

    def _suites(self, name: str) -> list[str]:
        """DLFuzz attacks the order of classes, which other tasks lack."""
        is_ordered = TASKS[self.shared.subjects[name].task].is_exclusive
        return [s for s in self.config.suites if is_ordered or s != "dlfuzz"] or ["guided"]

    def _runs(self, suite: str) -> list[str]:
        return [f"{suite}/{run}" for run in range(1, self.config.runs + 1)]

    def _validity(self, name: str) -> dict[str, float]:
        return {
            "false_alarm": max(self.shared.validity_of(name).false_alarm, self.config.false_alarm)
        }

    def _bisected(self, operator: str, suite: str, name: str) -> list[str]:
        """The values that K of a range rests on, for each run. Untried ones get trained."""
        self.require(name)
        search, killed = self.mutation.searches(name).get(operator), self.mutation.killed
        targeted = {
            Mutant.parse(target).operator for target in self.mutation.scored(name)["targets"]
        }
        if (
            operator not in targeted
            or not (search and search.span)
            or suite not in self._suites(name)
        ):
            return []
        enough = search.span.bisect(partial(killed, "judge_mutant", name, "train"))
        verdicts = [partial(killed, "judge_value", name, run) for run in self._runs(suite)]
        return _judges(
            name, sorted({m for each in verdicts for m in search.span.path(each, enough)})
        )


def _judges(name: str, mutants: list[str]) -> list[str]:
    return [
        instance_file(name, m, f"judges.{kind}") for m in mutants for kind in ("safetensors", "npz")
    ]
