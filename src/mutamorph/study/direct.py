"""Judging for the jobs that choose their own follow-ups, and so store no measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mutamorph.config.relations import RelationsConfig
from mutamorph.failures.judge import regression_task
from mutamorph.failures.outcomes import Criteria
from mutamorph.subjects.batches import Stream, in_id_order, take
from mutamorph.subjects.subject import Subject
from mutamorph.validity.threshold import threshold
from mutamorph.validity.validator import Validator


@dataclass(frozen=True)
class Judging:
    validator: Validator | None = None
    threshold: float | None = None
    tolerance: float | None = None
    bucket: float | None = None

    @classmethod
    def load(
        cls, validator: Sequence[str], calibration: Sequence[str], settings: Mapping[str, Any]
    ) -> Self:
        """Each list holds one file, or none if the subject has no validator."""
        limit = threshold(calibration[0], settings["false_alarm"]) if calibration else None
        loaded = None if limit is None else Validator.load(validator[0])
        return cls(loaded, limit, settings["tolerance"], settings["bucket"])

    def criteria(
        self, subject: Subject, relations: RelationsConfig, predictions: np.ndarray
    ) -> Criteria:
        """The sources' `predictions` give a regressor its default tolerance."""
        task = subject.task
        if task.name == "regression":
            task = regression_task(predictions, self.tolerance, self.bucket)
        return Criteria(task, relations, subject.classes, self.threshold)

    def valid_only(self, stream: Stream) -> Stream:
        """Leaves out the invalid follow-ups, before they cost a model pass."""
        for ids, batch in stream:
            if self.validator is None:
                yield ids, batch
                continue
            scores = in_id_order(self.validator.run([(np.arange(len(ids)), batch)])).numpy()
            if len(rows := np.flatnonzero(scores <= self.threshold)):
                yield ids[rows], take(batch, rows)
