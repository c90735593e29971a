"""A subject that a config describes."""

from functools import cached_property

from mutamorph.core.dataset import Dataset
from mutamorph.core.listeners import announce
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.classes import listed_classes
from mutamorph.data.settings import Split
from mutamorph.data.splits import read_split
from mutamorph.models.model import Model
from mutamorph.models.networks.blueprint import Built
from mutamorph.models.networks.sources import build_network, load_network
from mutamorph.subjects.columns import check_columns, trained_columns
from mutamorph.subjects.spec import SubjectSpec
from mutamorph.subjects.subject import Subject


class ConfiguredSubject(Subject):
    def __init__(self, written: SubjectSpec | dict) -> None:
        spec = self.spec = SubjectSpec.model_validate(written)
        super().__init__(
            task=TASKS[spec.task],
            seed=spec.seed,
            splits=spec.data.splits,
            modality=spec.data.modality,
            capabilities=spec.model.capabilities,
            preprocessing=spec.preprocess,
            outputs=spec.model.outputs,
            precision=spec.model.precision,
            is_task_written=spec.is_task_written,
            listed=listed_classes(spec.data),
            is_trained_here=bool(spec.trained),
        )

    def read(self, split: Split) -> Dataset:
        return read_split(self.spec, split)

    def load(self) -> Built:
        weights = self.spec.model.weights or self.spec.trained
        if self.modality == "table" and (saved := trained_columns(weights)):
            check_columns(saved, self.inputs("test").columns, str(weights))
        built = load_network(
            self.spec.model, self.modality, weights, lambda: self.blueprint, self.task
        )
        announce(self, "weights", built.network)
        return built

    @cached_property
    def model(self) -> Model:
        model = super().model
        announce(self, "answers", model)
        return model

    def build(self) -> Built:
        announce(self, "start", None)
        return build_network(self.spec.model, self.modality, self.blueprint)
