"""The jobs of the search for new inputs: what each reads, and what it costs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mutamorph.core.tasks.table import TASKS
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import SPLITS
from mutamorph.stages.evolve.settings import NO_SEEDS, PAPER_TABLES, EvolveConfig
from mutamorph.stages.mutation.plan import MutationPlan, instance_file
from mutamorph.stages.plan import Part, StagePlan, tables_of
from mutamorph.subjects.plan import SubjectPlan

FILES = [
    *(f"{table}.{suffix}" for table in PAPER_TABLES for suffix in ("parquet", "csv")),
    *("summary.tex", "leave_one_out.tex"),
]
# For time limits: a generous figure for one search.
_GUIDED_PASSES = 200_000


class EvolvePlan(StagePlan):
    title = "The search for new inputs"
    requires = ("gradients",)

    def __init__(self, subjects: SubjectPlan, config: EvolveConfig, mutation: MutationPlan) -> None:
        super().__init__(subjects)
        self.config, self.mutation = config, mutation

    def parts(self, name: str) -> list[Part]:
        paper = (f"evolve/{table}" for table in PAPER_TABLES)
        return [Part(tables_of(name, "kills", "new_inputs", *paper))]

    def needs(self, name: str) -> str | None:
        if needs := self.mutation.needs(name) or super().needs(name):
            return needs
        if not MODALITIES[self.shared.subjects[name].data.modality].has_pixels:
            return f"{self.title} needs images."
        if self.subjects.is_labelled(name, self.config.pool):
            return None
        if self.config.pool == "train":
            return "evolve.pool: train needs a labelled data.train. Add it, or remove the key."
        add = "data.validation; if it names the same data as data.train, each gets its own part"
        return NO_SEEDS.format(add=add, setting="`evolve.pool: train`")

    def target_guides(self, name: str) -> list[str]:
        targets = self.mutation.scored(name)["targets"]
        return [instance_file(name, mutant, "guides.safetensors") for mutant in targets]

    def archives(self, name: str) -> list[str]:
        self.require(name)
        runs = (run for method in self._methods(name) for run in self._runs(method))
        return tables_of(name, *(f"work/evolve/{run}" for run in runs))

    def judges(self, name: str) -> list[str]:
        self.require(name)
        return self.mutation.judges(name, self.mutation.scored(name)["tried"])

    def bisections(self) -> list[Callable[[str], list[str]]]:
        methods = dict.fromkeys(m for task in TASKS.values() for m in self.config.methods_for(task))
        return [partial(self._bisected, o, m) for o in self.mutation.bisected for m in methods]

    def seed_settings(self, name: str) -> dict[str, Any]:
        self.require(name)
        own = self.config.model_dump(include={"pool", "pool_size", "tolerance"})
        own["guided"] = {"shortlist": self.config.guided.shortlist}
        return self.instance_settings(name) | self._validity(name) | {"evolve": own}

    def search_settings(self, name: str, method: str) -> dict[str, Any]:
        self.require(name)
        keys = {"guided"} if method in ("seeds", "guided") else {"genome", "deepmetis"}
        own = self.config.model_dump(include=keys, exclude={"deepmetis": {"instances"}})
        if method == "deepmetis" and self.config.deepmetis.instances:
            own["deepmetis"]["instances"] = self.config.deepmetis.instances[0]
        return self.instance_settings(name) | self._validity(name) | {"evolve": own}

    def instance_settings(self, name: str) -> dict[str, Any]:
        return self.mutation.instance_settings(name, SPLITS)

    def kill_settings(self, name: str) -> dict[str, Any]:
        return self.instance_settings(name) | self.mutation.killing_settings(name)

    def seed_minutes(self, name: str) -> float:
        return self.subjects.minutes(name, 10 * self.config.pool_size)

    def search_minutes(self, name: str, method: str) -> float:
        published, mutation = self.config.deepmetis, self.mutation.config
        passes = published.population * published.generations * (mutation.guides + 1)
        if method in ("seeds", "guided", "dlfuzz"):
            passes = _GUIDED_PASSES
        return self.subjects.minutes(name, passes * (len(mutation.operators) + 1))

    def kill_minutes(self, name: str) -> float:
        mutation = self.mutation.config
        inputs = 50 * len(self._methods(name)) * self.config.runs * len(mutation.operators)
        return self.subjects.minutes(name, inputs * mutation.judges * 10 * len(mutation.operators))

    def _methods(self, name: str) -> list[str]:
        return self.config.methods_for(TASKS[self.shared.subjects[name].task])

    def _runs(self, method: str) -> list[str]:
        return [f"{method}/{run}" for run in range(1, self.config.runs + 1)]

    def _validity(self, name: str) -> dict[str, float]:
        return {
            "false_alarm": max(self.shared.validity_of(name).false_alarm, self.config.false_alarm)
        }

    def _bisected(self, operator: str, method: str, name: str) -> list[str]:
        """The values that K of a range rests on, for each run. Untried ones get trained."""
        self.require(name)
        search, killed = self.mutation.searches(name).get(operator), self.mutation.killed
        is_searched = operator in self.mutation.targeted(name) and method in self._methods(name)
        if not (is_searched and search and search.span):
            return []
        enough = search.span.bisect(partial(killed, "decide_kill", name, "train"))
        verdicts = [partial(killed, "decide_new_kill", name, run) for run in self._runs(method)]
        met = {mutant for each in verdicts for mutant in search.span.path(each, enough)}
        return self.mutation.judges(name, sorted(met))
