"""The jobs of the failures stage: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.gate import DEFAULT, CheckConfig
from mutamorph.data.settings import Split
from mutamorph.relations.tree import Tree
from mutamorph.stages.plan import Part, StagePlan, tables_of

TABLES = ("sources", "relations", "failures")


class FailuresPlan(StagePlan):
    def parts(self, name: str) -> list[Part]:
        return [Part(tables_of(name, *TABLES, "work/gallery"))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        is_limited = limits.failure_limits or limits.min_accuracy is not None
        return [Part(tables_of(name, *TABLES))] if is_limited else []

    def check_limits(self, limits: CheckConfig) -> None:
        """A limit under a misspelt name would hold nothing back."""
        if not (named := limits.failure_limits.keys() - {DEFAULT}):
            return
        trees = (Tree(self.shared.relations_of(name)) for name in self.shared.subjects)
        known = dict.fromkeys([DEFAULT, *(name for tree in trees for name in tree.names[1:])])
        for name in sorted(named - known.keys()):
            raise MutamorphError(
                f"check.max_failure_rate: '{name}' is not tested. {suggest(name, known)}"
            )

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
        }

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
