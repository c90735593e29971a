"""What the rules need to know of each subject before any job runs."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from mutamorph.core.errors import MutamorphError
from mutamorph.core.stamps import stamp
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.settings import SPLITS, Split
from mutamorph.subjects.settings import SubjectsConfig

# A download's size is unknown until it has run. Shards cover a split whatever their number.
_USUAL_DOWNLOAD = 10_000
_SMALL_INPUT = 3 * 32 * 32
# Cautious rates for time limits, which double on each retry.
_SMALL_PASSES_A_MINUTE = 300_000
_LARGE_PASSES_A_MINUTE = 10_000
_SPATIAL_PASSES_A_MINUTE = 200
_USUAL_SHARD = 1000
_SHARD_COSTS = {"table": (5_000_000, 10.0), "text": (10_000, 0.2)}
"""The passes that pay for starting a job, and those that pay for its reading one more input."""


class _Survey(NamedTuple):
    size: int
    stamp: str
    is_labelled: bool
    is_small: bool
    """Digits or table rows, on which a pass takes microseconds."""


class SubjectPlan:
    def __init__(self, config: SubjectsConfig, cores: int = 1) -> None:
        self.config, self.cores = config, cores
        self._survey = cache(self._read)

    def check(self) -> None:
        """Meets bad data here, where the error is short, and not inside an input function."""
        for name, subject in self.config.subjects.items():
            try:
                self.config.relations_of(name)
                for split in subject.data.splits:
                    self._survey(name, split)
            except MutamorphError as error:
                is_key = str(error).startswith("data")
                raise MutamorphError(f"subjects.{name}{'.' if is_key else ': '}{error}") from None

    def count(self, name: str, split: Split = "test") -> int:
        return self._survey(name, split).size

    def is_labelled(self, name: str, split: Split = "test") -> bool:
        return split in self._splits(name, [split]) and self._survey(name, split).is_labelled

    def shards(self, name: str, split: Split = "test") -> int:
        return -(-self.count(name, split) // self.shard_size(name, split))

    def shard_size(self, name: str, split: Split = "test", passes: int | None = None) -> int:
        """For jobs that make `passes` model passes a source, by default those of `predict`."""
        modality = self.config.subjects[name].data.modality
        if self.config.shard_size or modality not in _SHARD_COSTS:
            return self.config.shard_size or _USUAL_SHARD
        fewest_passes, reading = _SHARD_COSTS[modality]
        passes = passes or self.config.relations_of(name).count + 1
        # Each job reads every row, so only more passes a source can pay for more jobs.
        shards = max(1, int(passes / reading))
        return max(_USUAL_SHARD, fewest_passes // passes, -(-self.count(name, split) // shards))

    def passes(self, name: str) -> int:
        """Model passes of `predict`, before identical follow-ups are left out."""
        return self.count(name) * (self.config.relations_of(name).count + 1)

    def cost(self, name: str) -> str:
        is_guess = self.config.subjects[name].data.format == "torchvision"
        return (
            f"{name}: {'about ' * is_guess}{self.count(name):,} sources and "
            f"{self.config.relations_of(name).count:,} relations take at most "
            f"{self.passes(name):,} model passes."
        )

    def minutes(self, name: str, passes: float) -> float:
        """A time limit for a job that makes this many model passes."""
        if TASKS[self.config.subjects[name].task].is_spatial:
            return 15 + passes / _SPATIAL_PASSES_A_MINUTE
        is_small = (
            self._survey(name, "test").is_small and not self.config.subjects[name].preprocess.resize
        )
        return 15 + passes / (_SMALL_PASSES_A_MINUTE if is_small else _LARGE_PASSES_A_MINUTE)

    def training_minutes(self, name: str) -> float:
        epochs = self.config.subjects[name].recipe.epochs
        return self.minutes(name, 5 * self.count(name, "train") * epochs)

    def threads(self, jobs: int = 1) -> int:
        """Jobs use cores better than threads do, so each gets only the cores that are left over."""
        return max(1, min(8, self.cores // jobs))

    def training_threads(self, name: str) -> int:
        return self.config.subjects[name].recipe.threads

    def data_settings(self, name: str, *splits: Split) -> dict[str, Any]:
        """For a job that reads these splits and runs no model."""
        return {"data": self.config.data_spec(name), "stamps": self._stamps(name, splits)}

    def subject_settings(self, name: str, *splits: Split) -> dict[str, Any]:
        """For a job that builds `ConfiguredSubject(settings["subject"])` and reads these splits."""
        spec = self.config.subject_spec(name, next(iter(self.trained(name)), None))
        return {"subject": spec, "stamps": self._stamps(name, splits)}

    def training_settings(self, name: str) -> dict[str, Any]:
        """For a job that trains new models, and so never loads the subject's own."""
        recipe = self.config.subjects[name].recipe
        splits: list[Split] = ["train", "validation"] if recipe.patience else ["train"]
        spec = self.config.subject_spec(name).for_training()
        return {"subject": spec, "training": recipe, "stamps": self._stamps(name, splits)}

    def model_settings(self, name: str) -> dict[str, Any]:
        """For a job that runs the model on the test split. Other splits may name the classes."""
        is_listed = self.config.subjects[name].data.classes
        return self.subject_settings(name, *(SPLITS[:1] if is_listed else SPLITS))

    def shard_settings(self, name: str, shard: str) -> dict[str, Any]:
        return self.followup_settings(name) | {"shard": [int(shard), self.shards(name)]}

    def followup_settings(self, name: str) -> dict[str, Any]:
        """For `Followups.of_test_split`."""
        relations = self.config.relations_of(name).without_expectations()
        return {**self.data_settings(name, "test"), "relations": relations}

    def downloads(self, name: str) -> list[str]:
        """Input files of every job that reads the subject's data."""
        from mutamorph.data.formats.downloads import download_folder

        data = self.config.subjects[name].data
        parts = {getattr(data, split) for split in data.splits if data.format == "torchvision"}
        return [str(download_folder(str(data.name), part)) for part in sorted(parts)]

    def trained(self, name: str) -> list[str]:
        is_trained = self.config.subjects[name].is_trained_here
        return [f"results/{name}/model.safetensors"] if is_trained else []

    def subject_files(self, name: str) -> list[str]:
        """Input files of every job that runs the subject's model."""
        return self.downloads(name) + self.trained(name)

    def validator(self, name: str) -> list[str]:
        return self._if_validated(name, "validator.safetensors")

    def calibration(self, name: str) -> list[str]:
        return self._if_validated(name, "calibration.parquet")

    def measurements(self, name: str) -> dict[str, list[str]]:
        """For `load_measurements`."""

        def files(stage: str) -> list[str]:
            return [f"results/{name}/work/{stage}/{n}.parquet" for n in range(self.shards(name))]

        scores = files("validate") if self.validator(name) else []
        return {"manifests": files("generate"), "predictions": files("predict"), "scores": scores}

    def _if_validated(self, name: str, file: str) -> list[str]:
        is_validated = self.config.validity_of(name).method != "none"
        return [f"results/{name}/work/{file}"] if is_validated else []

    def _splits(self, name: str, wanted: Iterable[Split]) -> list[Split]:
        return [split for split in wanted if split in self.config.subjects[name].data.splits]

    def _stamps(self, name: str, splits: Iterable[Split]) -> dict[Split, str]:
        return {split: self._survey(name, split).stamp for split in self._splits(name, splits)}

    def _read(self, name: str, split: Split) -> _Survey:
        from mutamorph.data.splits import read_split

        spec = self.config.data_spec(name)
        if spec.data.format == "torchvision":
            return _Survey(
                spec.data.limit_of(split) or _USUAL_DOWNLOAD, "", spec.data.labelled, False
            )
        dataset = read_split(spec, split)
        is_small = dataset.items.dtype != object and dataset.items[0].size <= _SMALL_INPUT
        is_labelled = dataset.labels is not None
        return _Survey(len(dataset), stamp(dataset.all_files), is_labelled, is_small)
