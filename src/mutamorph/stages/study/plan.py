"""The jobs of the study: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import lacking
from mutamorph.data.settings import SPLITS
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.plan import Part, StagePlan, files_of, tables_of
from mutamorph.stages.study.settings import (
    TABLES,
    AugmentationConfig,
    BudgetConfig,
    StudyConfig,
    ladders_of,
)
from mutamorph.subjects.plan import SubjectPlan
from mutamorph.subjects.spec import SubjectSpec


def study_files(topic: str, suffix: str = "parquet", name: str = "{subject}") -> list[str]:
    return files_of(name, *(f"study/{table}.{suffix}" for table in TABLES[topic]))


class StudyPlan(StagePlan):
    title = "The study"

    def __init__(self, subjects: SubjectPlan, config: StudyConfig) -> None:
        super().__init__(subjects)
        self.config = config
        self.augmentation = config.augmentation or AugmentationConfig()
        self.budget = config.budget or BudgetConfig()

    def parts(self, name: str) -> list[Part]:
        needs = self.config.augmentation and self._augmentation_needs(name)
        files = self.tables(name) + files_of(name, "study/figures")
        return [Part(files, (",".join(self._topics(name)), needs or ""))]

    def tables(self, name: str) -> list[str]:
        tables = [file for topic in self._topics(name) for file in study_files(topic, name=name)]
        return tables + files_of(name, "study/suite.yaml")

    def budget_tables(self) -> list[str]:
        return [file for name in self.shared.subjects for file in study_files("budget", name=name)]

    def judged(self, name: str) -> dict[str, list[str]]:
        judged = tables_of(name, "sources", "relations", "failures")
        return self.subjects.measurements(name) | {"judged": judged}

    def evidence_megabytes(self, name: str) -> float:
        return 1000 + self.subjects.passes(name) / 30_000

    def analysis_settings(self, name: str) -> dict[str, Any]:
        is_alone = len(self.shared.subjects) == 1 and not self.shared.subjects[name].relations
        own = None if is_alone else name
        return {"suite": self.config.suite, "seed": self.shared.seed, "name": own}

    def figure_settings(self, name: str) -> dict[str, Any]:
        return {"parts": ",".join(self._topics(name))}

    def extractor_files(self, name: str) -> list[str]:
        if (extractor := self.config.extractors.get(name)) is None:
            return self.subjects.trained(name)
        return files_of(name, "work/extractor.safetensors") if extractor.is_trained_here else []

    def extractor_threads(self, name: str) -> int:
        return self._extractor_recipe(name).threads

    def extractor_settings(self, name: str) -> dict[str, Any]:
        own = {"subject": self._extractor_spec(name), "training": self._extractor_recipe(name)}
        return self.subjects.training_settings(name) | own

    def embed_settings(self, name: str) -> dict[str, Any]:
        values = self.subjects.subject_settings(name, "test")
        if extractor := self.config.extractors.get(name):
            values["subject"] = self._extractor_spec(name, *self.extractor_files(name))
        relations, size = self._singles(name).without_expectations(), self.config.dimensions
        return values | {"relations": relations, "extractor": extractor, "dimensions": size}

    def embed_passes(self, name: str) -> int:
        return self.subjects.count(name) * (self._singles(name).count + 1)

    def embed_minutes(self, name: str) -> float:
        return self.subjects.minutes(name, self.embed_passes(name))

    def augmented_models(self, name: str) -> dict[str, str]:
        """A model that the workflow trained is its own plain counterpart."""
        methods = ["plain", *self._methods(name)]
        files = {method: f"results/{name}/study/{method}.safetensors" for method in methods}
        return files | {"plain": [*self.subjects.trained(name), files["plain"]][0]}

    def augmented_settings(self, name: str) -> dict[str, Any]:
        if needs := self._augmentation_needs(name):
            raise MutamorphError(f"{name}: {needs}")
        subject, values = self.shared.subjects[name], self.subjects.training_settings(name)
        if not subject.is_trained_here:
            # A rate that suits random weights would undo trained ones.
            rate = self.augmentation.learning_rate or subject.recipe.learning_rate / 10
            recipe = subject.recipe.model_copy(update={"learning_rate": rate, "schedule": "cosine"})
            values |= self.subjects.subject_settings(name, *SPLITS) | {"training": recipe}
        own = {"is_new": subject.is_trained_here, "ladders": self.augmentation.ladders}
        return values | own | {"relations": self._singles(name)}

    def weaknesses(self, name: str, method: str = "") -> list[str]:
        """The tables from which the weakest ladders are chosen, if there are ladders."""
        is_chosen = method != "plain" and ladders_of(self._singles(name))
        return tables_of(name, "sources", "relations", "failures") if is_chosen else []

    def augmented_minutes(self, name: str, method: str) -> float:
        variants = self._singles(name).count + 1 if method == "offline" else 1
        return self.subjects.training_minutes(name) * variants

    def comparison_settings(self, name: str) -> dict[str, Any]:
        own: dict[str, Any] = {"relations": self._singles(name), "augmentation": self.augmentation}
        own["methods"] = self._methods(name)
        own["is_new"] = self.shared.subjects[name].is_trained_here
        return self._judge_settings(name) | own

    def comparison_passes(self, name: str) -> int:
        count, drawn = self.subjects.count(name), self.augmentation
        followups = min(count, drawn.sources or count) * (
            self._singles(name).count + drawn.composites
        )
        models = len(self._methods(name)) + (1 if self.subjects.trained(name) else 2)
        if ladders_of(self._singles(name)):
            sources = min(count - count // 2, drawn.sources or count)
            return models * (count + sources * self._singles(name).count)
        return models * (count + drawn.draws * followups)

    def comparison_minutes(self, name: str) -> float:
        return self.subjects.minutes(name, self.comparison_passes(name))

    def budget_settings(self, name: str) -> dict[str, Any]:
        own = {"relations": self.shared.relations_of(name), "budget": self.budget}
        return self._judge_settings(name) | own

    def budget_passes(self, name: str) -> int:
        return self.budget.passes_for(self.subjects.count(name))

    def budget_minutes(self, name: str) -> float:
        return self.subjects.minutes(name, self.budget_passes(name))

    def _topics(self, name: str) -> list[str]:
        wanted = {
            "analysis": True,
            "complementarity": _has_components(self.shared.relations_of(name)),
            "augmentation": self.config.augmentation and not self._augmentation_needs(name),
            "budget": self.config.budget,
        }
        return [topic for topic, is_wanted in wanted.items() if is_wanted]

    def _augmentation_needs(self, name: str) -> str | None:
        if wanted := lacking(["training"], self.shared.subjects[name].model.capabilities):
            return f"Augmented training needs {wanted}, not an exported file."
        if not self.subjects.is_labelled(name, "train"):
            return "Augmented training needs a labelled `data.train`."
        return None

    def _methods(self, name: str) -> list[str]:
        usual = ["online"] if ladders_of(self._singles(name)) else ["online", "offline"]
        return list(dict.fromkeys(self.augmentation.methods or usual))

    def _singles(self, name: str) -> RelationsConfig:
        return self.shared.relations_of(name).singles()

    def _extractor_recipe(self, name: str) -> TrainingConfig:
        return self.config.extractors[name].training or self.shared.subjects[name].recipe

    def _extractor_spec(self, name: str, trained: str | None = None) -> SubjectSpec:
        extractor = self.config.extractors[name]
        network = {"model": extractor.model, "preprocess": extractor.preprocess}
        return self.shared.subject_spec(name, trained).model_copy(update=network)

    def _judge_settings(self, name: str) -> dict[str, Any]:
        """For a job that runs the model on follow-ups of its own choice."""
        subject, false_alarm = self.shared.subjects[name], self.shared.validity_of(name).false_alarm
        limits = {"tolerance": subject.tolerance, "bucket": subject.bucket}
        return self.subjects.model_settings(name) | limits | {"false_alarm": false_alarm}


def _has_components(relations: RelationsConfig) -> bool:
    """Whether some composite is tested together with all of its single relations."""
    if relations.composites is None:
        return relations.count > len(relations.names)
    listed = set(relations.composites)
    return any("+" in composite and listed >= set(composite.split("+")) for composite in listed)
