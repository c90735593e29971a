"""`mutamorph.compare`: is my model better or worse than the last one?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mutamorph.api.inputs import one_kind
from mutamorph.api.relations import relations_from, validity_from
from mutamorph.api.result import Result
from mutamorph.api.scan import Scan, check_tolerance, matching_from, measured_by
from mutamorph.api.subject import GivenSubject, Network
from mutamorph.core.gate import CheckConfig
from mutamorph.core.paired import Verdict
from mutamorph.models.fusion import fused
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import Measurements, Repeats
from mutamorph.relations.measuring import predict
from mutamorph.relations.settings import MaxSide
from mutamorph.stages.compare import result
from mutamorph.stages.compare.pairing import compare_models
from mutamorph.stages.failures.gallery import draw_gallery
from mutamorph.stages.failures.judge import judge


class Comparison(Result):
    """A model beside a baseline. `check()` fails if the model is worse."""

    def __init__(self, compared: result.Comparison, followups: Followups) -> None:
        self._compared, self._followups = compared, followups
        self.scan = Scan(compared.own, followups)
        """The model's own failures."""

    @property
    def verdict(self) -> Verdict:
        """`"better"`, `"worse"` or `"unclear"`."""
        return self.notes["verdict"]

    @property
    def notes(self) -> dict[str, Any]:
        """The verdict's `reason`, the p-values, and each model's clean performance."""
        return self._compared.notes

    @property
    def sources(self) -> pd.DataFrame:
        """One row for each input, with both models' failures."""
        return self._compared.sources.frame

    @property
    def relations(self) -> pd.DataFrame:
        """One row for each relation, with its own verdict."""
        return self._compared.relations.frame

    @property
    def new(self) -> pd.DataFrame:
        """The pairs that only the model fails."""
        return self._compared.new.frame

    @property
    def fixed(self) -> pd.DataFrame:
        """The pairs that only the baseline fails."""
        return self._compared.fixed.frame

    def _parts(self) -> dict[str, Any]:
        return {"compare": self._compared}

    def _illustrated(self) -> dict[str, Any]:
        compared, followups = self._compared, self._followups
        gallery = draw_gallery(followups, compared.own, compared.new, followups.seed)
        return self.scan._illustrated() | {"compare": replace(compared, gallery=gallery)}

    def _checked(self, limits: CheckConfig) -> dict[str, Any]:
        return self.scan._checked(limits) | self._parts()

    def _preview(self) -> pd.DataFrame:
        return self.relations.sort_values("p_value", kind="stable")


def compare(
    model: Network,
    baseline: Network,
    images: Any = None,
    labels: Any = None,
    *,
    rows: Any = None,
    texts: Any = None,
    task: str | None = None,
    classes: Sequence[str] | None = None,
    preprocess: Any = None,
    baseline_preprocess: Any = None,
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
) -> Comparison:
    """Tests two models on the same follow-ups, and says whether `model` is the better one.

    The arguments are those of `scan`. The baseline shares `preprocess`, unless it is given its own
    or is another hub model.
    """
    inputs = one_kind(images, rows, texts)
    given: dict[str, Any] = {"classes": classes, "preprocess": preprocess, "max_side": max_side}
    given |= {"pixel_range": pixel_range, "background": background}
    subject = GivenSubject(model, {"test": (inputs, labels)}, task=task, seed=seed, **given)
    rival = subject.with_model(baseline, baseline_preprocess)
    chosen = relations_from(
        relations, subject.modality, strength=strength, composites=composites, max_side=max_side
    )
    subject.crop_for(chosen)
    check_tolerance(subject, tolerance)
    matching = matching_from(subject, thresholds=thresholds, min_iou=min_iou)
    with subject.borrowed(), rival.borrowed():
        data, followups = subject.inputs("test"), Followups(subject.dataset("test"), chosen, seed)
        valid = validity_from(validity, subject)
        measured = measured_by(subject, followups, valid, keep=True)
        found = judge(data, measured, chosen, valid.threshold, tolerance, matching=matching)
        manifest = (Repeats(block.sources, block.same_as) for block in measured.blocks)
        other = fused(rival.model, followups.dataset)
        predicted = predict(followups, other, manifest, classes=rival.classes)
        answers = zip(measured.blocks, predicted, strict=True)
        blocks = (block._replace(values=block.values | own) for block, own in answers)
        before = Measurements(rival.task, rival.classes, blocks, measured.is_validated)
        compared = compare_models("the baseline", data, found, measured, before)
    return Comparison(compared, followups).about(model, inputs, seed)
