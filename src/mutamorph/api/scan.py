"""`mutamorph.scan`: where does my model break?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mutamorph.api.inputs import one_kind
from mutamorph.api.relations import relations_from, validity_from
from mutamorph.api.result import Result, refuse_limits
from mutamorph.api.subject import GivenSubject, Network
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.gate import CheckConfig
from mutamorph.models.fusion import fused
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import Measurements
from mutamorph.relations.measuring import measure_all
from mutamorph.relations.settings import MaxSide
from mutamorph.stages.failures.export import export_failures
from mutamorph.stages.failures.gallery import draw_gallery
from mutamorph.stages.failures.judge import judge
from mutamorph.stages.failures.limits import USUAL_LIMIT, find_limits
from mutamorph.stages.failures.result import Failures
from mutamorph.subjects.settings import Matching
from mutamorph.subjects.subject import Subject
from mutamorph.validity.validity import Validity


class Scan(Result):
    """The tables of the failures stage."""

    def __init__(self, found: Failures, followups: Followups) -> None:
        self._found = replace(found, limits=find_limits(found, CheckConfig()))
        self._followups = followups

    @cached_property
    def sources(self) -> pd.DataFrame:
        """One row for each input."""
        return self._found.sources.frame.copy()

    @cached_property
    def relations(self) -> pd.DataFrame:
        """One row for each relation or composite."""
        return self._found.relations.frame.copy()

    @property
    def failures(self) -> pd.DataFrame:
        """One row for each failing pair."""
        return self._found.failures.frame

    @property
    def groups(self) -> pd.DataFrame:
        """For each `column` relation, a row for each value or range that its sources had there.

        For boxes and masks, a row for each class and size of object.
        """
        assert self._found.groups_table
        return self._found.groups_table.frame

    @property
    def limits(self) -> pd.DataFrame:
        """One row for each ladder: the level up to which at most 10% of its follow-ups fail."""
        return self.limits_at(USUAL_LIMIT)

    def limits_at(self, max_failure_rate: float | dict[str, float]) -> pd.DataFrame:
        """The same for another limit."""
        limits = parse(CheckConfig, {"max_failure_rate": max_failure_rate})
        limits.check_relations(self._found.relations.frame["relation"])
        return find_limits(self._found, limits).frame

    @property
    def notes(self) -> dict[str, Any]:
        """Class names, clean accuracy, the validator's threshold and any warnings."""
        return self._found.notes

    def export(self, folder: StrPath) -> Path:
        """Writes the failing images as class folders with a manifest, into a new or empty folder.

        They come from the test set. Check later models on them, and never train on them.
        """
        export_failures(self._followups, self._found, Path(folder))
        return Path(folder)

    def _parts(self) -> dict[str, Any]:
        return {"failures": self._found}

    def _illustrated(self) -> dict[str, Any]:
        found, followups = self._found, self._followups
        gallery = draw_gallery(followups, found, found.failures, followups.seed)
        return {"failures": replace(found, gallery=gallery)}

    def _checked(self, limits: CheckConfig) -> dict[str, Any]:
        refuse_limits(limits, "max_failure_rate", "min_accuracy")
        limits.check_relations(self._found.relations.frame["relation"])
        return self._parts()

    def _preview(self) -> pd.DataFrame:
        return self.relations.sort_values("failures", ascending=False, kind="stable")


def scan(
    model: Network,
    images: Any = None,
    labels: Any = None,
    *,
    rows: Any = None,
    texts: Any = None,
    task: str | None = None,
    classes: Sequence[str] | None = None,
    preprocess: Any = None,
    precision: str | None = None,
    relations: Sequence[Any] | None = None,
    strength: int = 1,
    composites: Sequence[str] | None = None,
    max_side: MaxSide = "auto",
    pixel_range: Sequence[float] | None = None,
    background: str | None = None,
    validity: str | Mapping[str, Any] = "auto",
    tolerance: float | None = None,
    thresholds: Sequence[float] | None = None,
    min_iou: float | None = None,
    seed: int = 0,
) -> Scan:
    """Finds the follow-ups of `images` that change the model's prediction.

    `model` is a module, a function of a float NCHW tensor, or a `source` as in the config.
    `images` is a folder, an array or tensor, a list of files, Pillow images or arrays, or a torch
    `Dataset` or `DataLoader`. `labels` replace their own, and `False` says that they have none.
    In place of `images`, `rows` is a DataFrame and `texts` a list of strings. `model` may then be
    an object with `predict_proba` or `predict`, or a function, which gets the same kind of thing.
    `relations` takes what `relations.use` takes, and functions. The rest is as in the config.
    """
    inputs = one_kind(images, rows, texts)
    if precision is not None:
        model = {
            **(model if isinstance(model, Mapping) else {"source": model}),
            "precision": precision,
        }
    given: dict[str, Any] = {"classes": classes, "preprocess": preprocess, "max_side": max_side}
    given |= {"pixel_range": pixel_range, "background": background}
    subject = GivenSubject(model, {"test": (inputs, labels)}, task=task, seed=seed, **given)
    chosen = relations_from(
        relations, subject.modality, strength=strength, composites=composites, max_side=max_side
    )
    subject.crop_for(chosen)
    check_tolerance(subject, tolerance)
    matching = matching_from(subject, thresholds=thresholds, min_iou=min_iou)
    with subject.borrowed():
        followups = Followups(subject.dataset("test"), chosen, seed)
        valid = validity_from(validity, subject)
        # A default tolerance needs every source's prediction first, so those blocks are kept.
        measured = measured_by(subject, followups, valid, keep=not subject.task.has_classes)
        found = judge(
            subject.inputs("test"), measured, chosen, valid.threshold, tolerance, matching=matching
        )
    return Scan(found, followups).about(model, inputs, seed)


def measured_by(
    subject: Subject, followups: Followups, valid: Validity, *, keep: bool
) -> Measurements:
    """Unless they are kept, the blocks are measured as they are read, and can be read once."""
    model = fused(subject.model, followups.dataset)
    blocks = measure_all(followups, model, valid.validator.run if valid.validator else None)
    is_validated = valid.validator is not None
    return Measurements(
        subject.task, subject.classes, list(blocks) if keep else blocks, is_validated
    )


def matching_from(subject: Subject, **given: Any) -> dict[str, Any]:
    """Checked before the model runs."""
    subject.task.with_limits(limits := parse(Matching, given).limits)
    return limits


def check_tolerance(subject: Subject, tolerance: float | None) -> None:
    if tolerance is not None and (subject.task.has_classes or not 0 <= tolerance < float("inf")):
        raise MutamorphError("tolerance: give a number from 0 up, and only with task='regression'.")
