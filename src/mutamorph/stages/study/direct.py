"""Judging for the jobs that choose their own follow-ups, and so store no measurements."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mutamorph.relations.criteria import Criteria
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.subject import Subject
from mutamorph.validity.validity import Validity


@dataclass(frozen=True)
class Judging:
    validity: Validity = field(default_factory=Validity)
    tolerance: float | None = None
    bucket: float | None = None

    @classmethod
    def load(cls, files: Any, settings: Mapping[str, Any]) -> Self:
        validity = Validity.load(files, settings["false_alarm"])
        return cls(validity, settings["tolerance"], settings["bucket"])

    def criteria(
        self, subject: Subject, relations: RelationsConfig, predictions: np.ndarray
    ) -> Criteria:
        """The sources' `predictions` give a regressor its default tolerance."""
        task = subject.task.fitted(lambda: predictions, self.tolerance, self.bucket)
        return Criteria(task, relations, subject.classes, self.validity.threshold)
