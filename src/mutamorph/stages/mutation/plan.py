"""The jobs of mutation analysis: what each reads, and what it costs."""

import json
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from mutamorph.core.errors import MutamorphError
from mutamorph.core.gate import CheckConfig
from mutamorph.data.settings import Split
from mutamorph.stages.mutation.mutants import CONTROL, OPERATORS, ORIGINAL, Mutant
from mutamorph.stages.mutation.search import SUITES, Search, SearchSpace
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.stages.plan import Finished, Part, StagePlan, tables_of
from mutamorph.subjects.plan import SubjectPlan
from mutamorph.subjects.spec import SubjectSpec


def instance_file(name: str, mutant: str, file: str) -> str:
    return f"results/{name}/work/mutation/{mutant}/{file}"


class MutationPlan(StagePlan):
    title = "Mutation analysis"
    requires = ("training",)

    def __init__(self, subjects: SubjectPlan, config: MutationConfig, finished: Finished) -> None:
        super().__init__(subjects)
        self.config, self.finished = config, finished
        is_full = config.search == "full"
        self.bisected = [name for name, kind in OPERATORS.items() if kind.number and is_full]

    def parts(self, name: str) -> list[Part]:
        return [Part(tables_of(name, "mutation_score", "mutants", "weak_set"))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        if limits.min_mutation_score is None:
            return []
        if needs := self.needs(name):
            raise MutamorphError(f"check.min_mutation_score: {name} has none. {needs}")
        return self.parts(name)

    def needs(self, name: str) -> str | None:
        if needs := super().needs(name):
            return needs
        if not self.subjects.is_labelled(name):
            return "Mutation analysis needs labels for data.test."
        if name not in self.config.trained and not self.subjects.is_labelled(name, "train"):
            return (
                "Mutation analysis needs a labelled data.train, or instances in mutation.trained."
            )
        return None

    def scored(self, name: str) -> dict[str, list[str]]:
        """`targets`: each operator's, and the control. `tried`: all that were trained."""
        return json.loads(Path(self.finished("score_mutants", subject=name).targets).read_bytes())

    def targeted(self, name: str) -> set[str]:
        """The operators that have a target."""
        return {Mutant.parse(target).operator for target in self.scored(name)["targets"]}

    def judges(self, name: str, mutants: Iterable[str]) -> list[str]:
        """The weights and errors of these mutants' judges, and of the original's."""
        files = ("judges.safetensors", "judges.npz")
        return [instance_file(name, m, file) for m in (ORIGINAL, *mutants) for file in files]

    def searches(self, name: str) -> dict[str, Search]:
        return SearchSpace.read(self.finished("plan_mutants", subject=name)[0]).searches

    def killed(self, checkpoint: str, name: str, suite: str, mutant: str) -> bool:
        verdicts = self.finished(checkpoint, subject=name, mutant=mutant).verdicts
        return json.loads(Path(verdicts).read_bytes())[suite]

    def listed_errors(self, name: str) -> list[str]:
        listed = (mutant for search in self.searches(name).values() for mutant in search.mutants)
        return [instance_file(name, m, "judges.npz") for m in (ORIGINAL, CONTROL, *listed)]

    def bisections(self) -> list[Callable[[str], list[str]]]:
        """An input function of its own for each, so that none waits for another."""
        return [partial(self._bisected, each, suite) for each in self.bisected for suite in SUITES]

    def plan_settings(self, name: str) -> dict[str, Any]:
        self.require(name)
        if name in self.config.trained:
            return {"given": list(self.config.trained[name].mutants)}
        keys = {"operators", "search", "judges", "guides", "killing"}
        return self._training(name) | {"mutation": self.config.model_dump(include=keys)}

    def train_settings(self, name: str, mutant: str, role: str) -> dict[str, Any]:
        self.require(name)
        if trained := self.config.trained.get(name):
            own = {key: path for key, path in trained.mutants.items() if key == mutant}
            given = {**dict(trained), "mutants": own or trained.mutants}
            return {"subject": self._spec(name), "given": given, "guides": self.config.guides}
        return self._training(name) | {"count": getattr(self.config, role)}

    def instance_settings(
        self, name: str, splits: tuple[Split, ...] = ("train", "test")
    ) -> dict[str, Any]:
        """For a job that runs stored instances, and so never loads the subject's own weights."""
        return self.subjects.subject_settings(name, *splits) | {"subject": self._spec(name)}

    def weak_settings(self, name: str) -> dict[str, Any]:
        return {"weak": self.config.weak, "task": self.shared.subjects[name].task}

    def killing_settings(self, name: str) -> dict[str, Any]:
        return {"killing": self.config.killing}

    def score_settings(self, name: str) -> dict[str, Any]:
        own = {"drop_unstable": self.config.drop_unstable, "task": self.shared.subjects[name].task}
        return self.killing_settings(name) | own

    def train_minutes(self, name: str, role: str) -> float:
        if name in self.config.trained:
            return 30
        passes = 5 * self.subjects.count(name, "train") * self.shared.subjects[name].recipe.epochs
        return self.subjects.minutes(name, passes * getattr(self.config, role))

    def measure_minutes(self, name: str, role: str) -> float:
        inputs = sum(self.subjects.count(name, s) for s in self.shared.subjects[name].data.splits)
        return self.subjects.minutes(name, inputs * getattr(self.config, role))

    def _bisected(self, operator: str, suite: str, name: str) -> list[str]:
        search = self.searches(name).get(operator)
        if search is None or search.span is None:
            return []
        path = search.span.path(partial(self.killed, "decide_kill", name, suite))
        return [instance_file(name, mutant, "judges.npz") for mutant in path]

    def _spec(self, name: str) -> SubjectSpec:
        """The subject without its weights, unless they must be told from the user's instances."""
        spec = self.shared.subject_spec(name).for_training()
        if name in self.config.trained:
            return spec
        return spec.model_copy(update={"model": spec.model.model_copy(update={"weights": None})})

    def _training(self, name: str) -> dict[str, Any]:
        """Without the splits that training neither reads nor shares its data with."""
        from mutamorph.data.splits import locate

        spec, is_validated = self._spec(name), self.shared.subjects[name].recipe.patience
        places = {split: locate(spec.data, split).resolve() for split in spec.data.splits}
        needed = [places.get("train"), places.get("validation" if is_validated else "train")]
        changes: dict[str, object] = {"limit": None}
        if places["test"] not in needed:
            changes["test"] = os.devnull
        if not is_validated:
            changes["validation_limit"] = None
            if places.get("validation") not in needed:
                changes["validation"] = None
        own = spec.model_copy(update={"data": spec.data.model_copy(update=changes)})
        return self.subjects.training_settings(name) | {"subject": own}
