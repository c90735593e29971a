"""The jobs of the failures stage: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.gate import DEFAULT, CheckConfig
from mutamorph.data.settings import Split
from mutamorph.relations.tree import Tree
from mutamorph.stages.plan import Part, StagePlan, tables_of
from mutamorph.subjects.plan import SubjectPlan

TABLES = ("sources", "relations", "failures")


class FailuresPlan(StagePlan):
    takes_spatial = True

    def __init__(self, subjects: SubjectPlan, limits: CheckConfig) -> None:
        super().__init__(subjects)
        self.limits = limits

    def parts(self, name: str) -> list[Part]:
        has_ladders = any(one.in_ladder for one in self.shared.relations_of(name).use or [])
        return [Part(tables_of(name, *TABLES, "work/gallery", *["limits"] * has_ladders))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        is_limited = limits.failure_limits or limits.min_accuracy is not None
        return [Part(tables_of(name, *TABLES))] if is_limited else []

    def check_limits(self) -> None:
        if self.limits.failure_limits.keys() - {DEFAULT}:
            trees = (Tree(self.shared.relations_of(name)) for name in self.shared.subjects)
            self.limits.check_relations(name for tree in trees for name in tree.names[1:])

    def predict_settings(self, name: str, shard: str) -> dict[str, Any]:
        return self.subjects.shard_settings(name, shard) | self.subjects.model_settings(name)

    def validator_settings(self, name: str) -> dict[str, Any]:
        validity = self.shared.validity_of(name).model_dump(exclude={"false_alarm"})
        split: Split = "train" if self.shared.subjects[name].data.train else "test"
        return self.subjects.data_settings(name, split) | {"split": split, **validity}

    def judge_settings(self, name: str) -> dict[str, Any]:
        return self.subjects.data_settings(name, "test") | {
            "relations": self.shared.relations_of(name),
            "false_alarm": self.shared.validity_of(name).false_alarm,
            "tolerance": self.shared.subjects[name].tolerance,
            "bucket": self.shared.subjects[name].bucket,
            "matching": self.shared.subjects[name].limits,
        }

    def limits_settings(self) -> dict[str, Any]:
        return {"limits": {"max_failure_rate": self.limits.max_failure_rate}}

    def export_settings(self, name: str) -> dict[str, Any]:
        values = self.subjects.followup_settings(name)
        return values | {"relations": values["relations"].singles()}

    def shard_threads(self, name: str) -> int:
        return self.subjects.threads(self.subjects.shards(name))

    def shard_minutes(self, name: str) -> float:
        return self.subjects.minutes(name, self.subjects.passes(name) / self.subjects.shards(name))

    def judge_megabytes(self, name: str) -> float:
        return 1500 + self.subjects.passes(name) / 40_000

    def export_minutes(self, name: str) -> float:
        return 15 + self.subjects.count(name) / 500
