"""The jobs of a comparison: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.gate import CheckConfig
from mutamorph.data.settings import SPLITS
from mutamorph.stages.compare.settings import CompareConfig
from mutamorph.stages.plan import Part, StagePlan, tables_of
from mutamorph.subjects.plan import SubjectPlan

TABLES = ("new", "fixed", "sources", "relations")


class ComparePlan(StagePlan):
    takes_spatial = True

    def __init__(self, subjects: SubjectPlan, config: CompareConfig) -> None:
        super().__init__(subjects)
        self.config = config

    def parts(self, name: str) -> list[Part]:
        return [
            self._part(name, baseline, f"work/baselines/{baseline}/gallery")
            for baseline in self.config.baselines_of(name)
        ]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        own = self.config.baselines_of(name)
        return [self._part(name, baseline) for baseline in limits.no_worse_than if baseline in own]

    def predict_settings(self, name: str, baseline: str, shard: str) -> dict[str, Any]:
        values = self.subjects.subject_settings(name, *SPLITS)
        other = self.config.baselines[baseline].in_place_of(self.shared.subjects[name])
        values["subject"] = values["subject"].model_copy(update={**other, "trained": None})
        return self.subjects.shard_settings(name, shard) | values

    def compare_settings(self, name: str) -> dict[str, Any]:
        return self.subjects.data_settings(name, "test")

    def predictions(self, name: str, baseline: str) -> list[str]:
        shards = range(self.subjects.shards(name))
        return tables_of(name, *(f"work/baselines/{baseline}/predict/{n}" for n in shards))

    def _part(self, name: str, baseline: str, *more: str) -> Part:
        tables = (f"baselines/{baseline}/{table}" for table in TABLES)
        return Part(tables_of(name, *tables, *more), (baseline,))
