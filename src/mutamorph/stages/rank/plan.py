"""The jobs of ranking: what each reads, and what it costs."""

from pathlib import Path
from typing import Any

from mutamorph.core.editable import current_version, edited_versions
from mutamorph.core.errors import MutamorphError
from mutamorph.core.settings import UserFile
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import SPLITS, Split
from mutamorph.stages.plan import Part, StagePlan, files_of, tables_of
from mutamorph.stages.rank.roles import learning_split, shard_count
from mutamorph.stages.rank.settings import RankingConfig
from mutamorph.subjects.plan import SubjectPlan

TABLES = ("ranking", "ranking_quality", "labelling_queue", "typed_labels", "work/rank/curves")
# For time limits: what full PRIMA takes, which `auto` grants only to the smallest models.
_PASSES = {"auto": 300, "light": 300, "full": 1700}


class RankPlan(StagePlan):
    title = "Ranking"
    requires = ("scores",)
    takes_spatial = True

    def __init__(self, subjects: SubjectPlan, config: RankingConfig) -> None:
        super().__init__(subjects)
        self.config = config

    def parts(self, name: str) -> list[Part]:
        has_pixels = MODALITIES[self.shared.subjects[name].data.modality].has_pixels
        pictures = ["work/rank/pictures"] * has_pixels
        return [Part(tables_of(name, *TABLES, *pictures, *self._batch_queues(name)))]

    def sheets(self) -> dict[str, str]:
        """Each queue that people fill in, which is no rule's output, and the table behind it."""
        return {
            f"results/{name}/{queue}.csv": f"results/{name}/{queue}.parquet"
            for name in self.shared.subjects
            for queue in ("labelling_queue", *self._batch_queues(name))
        }

    def restore_sheets(self) -> None:
        """Writes a sheet again that somebody has moved away, which Snakemake cannot notice."""
        for sheet, table in self.sheets().items():
            is_missing = not (Path(sheet).exists() and current_version(Path(sheet)).exists())
            if is_missing and Path(table).exists():
                from mutamorph.stages.rank.result import write_sheet

                write_sheet(Path(table))

    def needs(self, name: str) -> str | None:
        """With any other features, even a subject without labels gets a label-free ranking."""
        if unfit := self._unfit(name):
            return unfit
        is_labelled = any(self.subjects.is_labelled(name, split) for split in SPLITS)
        if self.config.measuring.features == ["neighbours"] and not is_labelled:
            return (
                "Neighbours need labelled inputs. Add some, or more groups to `ranking.features`."
            )
        return super().needs(name)

    def ranker_files(self, name: str) -> list[str]:
        return files_of(name, "ranker/basis", "ranker/ranker.json")

    def learning_features(self, name: str) -> list[str]:
        return self._features(name, learning_split(self.shared.subjects[name].data.splits))

    def test_features(self, name: str) -> list[str]:
        return self._features(name, "test")

    def validator(self, name: str) -> list[str]:
        return self.subjects.validator(name) if self._followups(name) else []

    def calibration(self, name: str) -> list[str]:
        return self.subjects.calibration(name) if self._followups(name) else []

    def reference_settings(self, name: str) -> dict[str, Any]:
        if self._unfit(name):
            self.require(name)
        own = {"features": self.config.measuring, "matching": self.shared.subjects[name].limits}
        return self._measuring(name) | own

    def feature_settings(self, name: str, split: Split, shard: str) -> dict[str, Any]:
        return self._measuring(name) | {
            "split": split,
            "relations": self.shared.relations_of(name),
            "followups": self._followups(name),
            "shard": [int(shard), self._shards(name, split)],
        }

    def ranker_settings(self, name: str) -> dict[str, Any]:
        return {"ranker": self.config.ranker, "seed": self.shared.seed}

    def training_settings(self, name: str) -> dict[str, Any]:
        return self.ranker_settings(name) | {"sheets": self._edited(name, "labelling_queue")}

    def typed_features(self, name: str) -> list[str]:
        """The test inputs' features, if labels may have been typed for some."""
        return self.test_features(name) if self._edited(name, "labelling_queue") else []

    def rank_settings(self, name: str) -> dict[str, Any]:
        return self.training_settings(name) | {
            "false_alarm": self.shared.validity_of(name).false_alarm
        }

    def picture_settings(self, name: str) -> dict[str, Any]:
        return self.subjects.data_settings(name, "test")

    def batch_settings(self, name: str, batch: str) -> dict[str, Any]:
        if batch not in (batches := self.config.of(name).batches):
            raise MutamorphError(f"Add '{batch}' to ranking.subjects.{name}.batches.")
        own = {"batch": batches[batch], "sheets": self._edited(name, f"queues/{batch}")}
        return self._measuring(name) | own

    def reference_minutes(self, name: str) -> float:
        splits = self.shared.subjects[name].data.splits
        return self.subjects.minutes(name, 2 * sum(self.subjects.count(name, s) for s in splits))

    def feature_minutes(self, name: str, split: Split = "test") -> float:
        sources = self.subjects.count(name, split) / self._shards(name, split)
        passes = (1 + self._followups(name)) * _PASSES[self.config.prima.setting]
        return self.subjects.minutes(name, sources * passes)

    def feature_threads(self, name: str) -> int:
        return self.subjects.threads(
            len({*self.learning_features(name), *self.test_features(name)})
        )

    def megabytes(self, name: str) -> float:
        splits: set[Split] = {"test", learning_split(self.shared.subjects[name].data.splits)}
        sources = sum(self.subjects.count(name, split) for split in splits)
        return 1500 + sources * (1 + self._followups(name)) / 100

    def _unfit(self, name: str) -> str | None:
        unfit = self.config.unfit_for(TASKS[self.shared.subjects[name].task], name)
        return unfit and f"ranking.{unfit}"

    def _followups(self, name: str) -> float:
        return 0 if TASKS[self.shared.subjects[name].task].is_spatial else self.config.followups

    def _edited(self, name: str, queue: str) -> list[UserFile]:
        return list(map(UserFile, edited_versions(Path(f"results/{name}/{queue}.csv"))))

    def _batch_queues(self, name: str) -> list[str]:
        return [f"queues/{batch}" for batch in self.config.of(name).batches]

    def _shards(self, name: str, split: Split) -> int:
        size = self.subjects.shard_size(name, split, _PASSES["auto"])
        return shard_count(self.subjects.count(name, split), size)

    def _features(self, name: str, split: Split) -> list[str]:
        return tables_of(
            name, *(f"work/rank/{split}-{n}" for n in range(self._shards(name, split)))
        )

    def _measuring(self, name: str) -> dict[str, Any]:
        mutants = self.config.of(name).mutants
        return self.subjects.subject_settings(name, *SPLITS) | {"mutants": mutants}
