"""The features of an image for a detector or a segmenter. No label comes near this module."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import entr

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.spatial.answers import Boxes, Mask
from mutamorph.core.spatial.geometry import View
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.relations.kinds import Gamma, Plain, Relation, Scale
from mutamorph.relations.transforms import bind, bind_map
from mutamorph.stages.rank.columns import CHANGE, CLASS, MEAN_UNCERTAINTY
from mutamorph.stages.rank.measuring import Measured, Measurer
from mutamorph.stages.rank.spec import FeatureSpec
from mutamorph.stages.rank.views import content_keys
from mutamorph.subjects.subject import Subject

# Each costs a pass, so the flip also brightens, which brings out what hides in the dark.
VIEWS: dict[str, list[Relation]] = {
    "flip": [Plain(name="hflip"), Gamma(name="gamma", exponent=0.7)],
    "zoom_out": [Scale(name="scale", factor=0.8)],
    "zoom_in": [Scale(name="scale", factor=1.15)],
}


class SpatialMeasurer:
    """It stands in for `Measurer`, whose features need one row of scores an input."""

    def __init__(self, subject: Subject, spec: FeatureSpec) -> None:
        assert isinstance(subject.task, SpatialTask)
        self.model, self.task = subject.model, subject.task.with_limits(spec.matching)
        self.views = VIEWS if "relations" in spec.groups else {}
        self.passes = 0

    def most_passes(self, batch: Batch) -> int:
        return 1 + len(self.views)

    def measure(self, stream: Stream, name_of: Callable[[int], str] = str) -> Measured:
        """In the order of the stream's ids, with answers in place of scores."""
        found = {}
        for ids, batch in stream:
            clean, *changed = (
                self._answers(ids, batch, view, name_of) for view in ([], *self.views.values())
            )
            for at, key, answer, *others in zip(
                ids, content_keys(batch), clean, *changed, strict=True
            ):
                found[at] = key, answer, self._certainty(answer) | self._changes(answer, others)
        keys, answers, rows = zip(*(found[at] for at in sorted(found)), strict=True)
        columns = {str(name): own.to_numpy(np.float32) for name, own in pd.DataFrame(rows).items()}
        if not columns.keys() & {MEAN_UNCERTAINTY, CHANGE}:
            raise MutamorphError(
                "features: the model returns classes without scores, so it has no uncertainty. "
                "Add `relations`."
            )
        return Measured(np.array(keys), cast(Any, objects(answers)), {}, columns)

    def features(self, measured: Measured, *_: Any) -> dict[str, np.ndarray]:
        return measured.columns

    def _answers(
        self, ids: np.ndarray, batch: Batch, changes: list[Relation], name_of: Callable[[int], str]
    ) -> list[Boxes | Mask]:
        view, size = View(), tuple(batch.shape[2:])
        for relation in changes:
            batch = bind(relation)(batch, np.zeros(len(ids), int))
            view = view.then(bind_map(relation)(size, size, 0))
        self.passes += len(ids)
        parts = self.model.run([(ids, batch)], name_of)
        return [replace(answer, view=view) for _, answers in parts for answer in answers]

    def _certainty(self, answer: Boxes | Mask) -> dict[str, float]:
        if isinstance(answer, Boxes):
            # Where nothing is found, the best box says how near the model came to it.
            [likely] = self.task.brief(objects([answer]))
            scores = answer.scores[: max(1, len(likely.scores))].clip(0, 1)
            classes = self.task.classes_in(answer)
            main = np.bincount(classes).argmax() if len(classes) else -1
        else:
            # Of many classes, one may win with less than a half, and is no surer for that.
            scores, classes = answer.scores[~np.isnan(answer.scores)].clip(0.5, 1), answer.present
            areas = np.bincount(answer.labels, answer.runs * (answer.labels > 0))
            main = areas.argmax()
        facts: dict[str, float] = {"uncertainty.objects": len(classes), CLASS: int(main)}
        if isinstance(answer, Mask) and not len(answer.scores):
            return facts
        bits = (entr(scores) + entr(1 - scores)) / np.log(2)
        return {MEAN_UNCERTAINTY: bits.sum() / max(1, len(bits))} | facts

    def _changes(self, answer: Boxes | Mask, others: list[Boxes | Mask]) -> dict[str, float]:
        """Each view's error, were the image's own answer its label."""
        if not others:
            return {}
        label = self.task.shown(answer)
        errors = [self.task.error(other, label) for other in others]
        names = (f"relations.{name}.change" for name in self.views)
        return {CHANGE: float(np.mean(errors))} | dict(zip(names, errors, strict=True))


def measurer_for(subject: Subject, data: Dataset, spec: FeatureSpec) -> Measurer | SpatialMeasurer:
    if subject.task.is_spatial:
        return SpatialMeasurer(subject, spec)
    return Measurer(subject, data, spec)
