"""`mutamorph.rank`: which inputs should I label first?"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mutamorph.api.inputs import as_pair, one_kind
from mutamorph.api.relations import relations_from, validity_from
from mutamorph.api.result import Result
from mutamorph.api.scan import matching_from
from mutamorph.api.subject import GivenSubject, Network
from mutamorph.config.load import parse
from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.tasks.base import Task
from mutamorph.data.settings import Split
from mutamorph.relations.settings import MaxSide
from mutamorph.stages.rank.features import Sample
from mutamorph.stages.rank.pictures import draw_queue
from mutamorph.stages.rank.ranker import Ranked, Ranker, rank_again, rank_subject
from mutamorph.stages.rank.reference import build_reference
from mutamorph.stages.rank.settings import RankingConfig
from mutamorph.stages.rank.typed import NOT_TYPED, Sheet


class Rank(Result):
    """The tables of the rank stage, and `ranker`, which can be saved or given to another call."""

    def __init__(self, ranked: Ranked, data: Dataset) -> None:
        self._ranked, self.ranker, self._data = ranked, ranked.ranker, data

    @cached_property
    def queue(self) -> pd.DataFrame:
        """The inputs in the order in which to label them. `source` is the position in `images`."""
        return self._ranked.result.queue.frame.copy()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The inputs and any sampled follow-ups, in one order."""
        return self._ranked.result.ranking.frame.copy()

    @cached_property
    def quality(self) -> pd.DataFrame:
        """How soon each method finds the mistakes. It has no rows without labels."""
        return self._ranked.result.quality.frame.copy()

    @cached_property
    def typed(self) -> pd.DataFrame:
        """The inputs that `typed` labelled, with the model's `error`. They are no random sample."""
        assert self._ranked.result.typed is not None
        return self._ranked.result.typed.frame.copy()

    @cached_property
    def features(self) -> pd.DataFrame:
        """What was measured of each of `images`."""
        return self._ranked.test.for_export(self.ranker.scorer)

    def _parts(self) -> dict[str, Any]:
        return {"rank": self._ranked.result}

    def _illustrated(self) -> dict[str, Any]:
        found = self._ranked.result
        return {"rank": replace(found, pictures=draw_queue(self._data, found.queue))}

    def _checked(self, limits: Any) -> dict[str, Any]:
        raise MutamorphError("A ranking has no verdict. Gate a release with `scan` or `compare`.")

    def _preview(self) -> pd.DataFrame:
        return self.queue


def rank(
    model: Network,
    images: Any = None,
    labels: Any = None,
    *,
    rows: Any = None,
    texts: Any = None,
    validation: Any = None,
    train: Any = None,
    typed: Sheet | Sequence[Sheet] = (),
    ranker: Ranker | StrPath | Mapping[str, Any] | None = None,
    task: str | None = None,
    classes: Sequence[str] | None = None,
    preprocess: Any = None,
    max_side: MaxSide = "auto",
    pixel_range: Sequence[float] | None = None,
    background: str | None = None,
    relations: Sequence[Any] | None = None,
    validity: str | Mapping[str, Any] = "auto",
    thresholds: Sequence[float] | None = None,
    min_iou: float | None = None,
    seed: int = 0,
    **settings: Any,
) -> Rank:
    """Orders `images` so that those which the model gets wrong come first.

    `validation` and `train` are pairs `(images, labels)`, or images that bring their own labels.
    `typed` is an earlier queue with a column `label`, as a DataFrame or CSV file, or a list of
    them: those inputs teach the ranker and leave the queue.
    `ranker` is an earlier result's, or a saved one's folder; only `typed` then trains it.
    `settings`, and a mapping as `ranker`, are the config's keys under `ranking`. Here `followups`
    is 0 unless it is given, and only then do `relations` and `validity` apply. The rest is as for
    `scan`.
    """
    extra: dict[Split, Any] = {"validation": validation, "train": train}
    splits = {split: as_pair(given) for split, given in extra.items() if given is not None}
    if isinstance(ranker, Mapping):
        settings["ranker"], ranker = ranker, None
    config = parse(RankingConfig, {"followups": 0, **settings})
    limits = {"thresholds": thresholds, "min_iou": min_iou}
    written = [key for key, value in limits.items() if value is not None]
    unused = (
        [*splits, *settings, *written]
        if ranker is not None
        else list(settings.keys() & {"subjects"})
    )
    if relations is not None and not config.followups:
        raise MutamorphError("relations: they make follow-ups to rank. Give `followups` as well.")
    if unused:
        cause = "only a config has it" if ranker is None else "a trained ranker does not use it"
        raise MutamorphError(f"{unused[0]}: {cause}. Leave it out.")
    inputs = one_kind(images, rows, texts)
    sheets = [typed] if isinstance(typed, str | os.PathLike | pd.DataFrame) else typed
    for sheet in sheets:
        if not (isinstance(sheet, pd.DataFrame) or Path(str(sheet)).is_file()):
            raise MutamorphError(f"typed: {sheet!r:.80} is no file. Give a queue with your labels.")
    given: dict[str, Any] = {"classes": classes, "preprocess": preprocess, "max_side": max_side}
    given |= {"pixel_range": pixel_range, "background": background}
    subject = GivenSubject(
        model, {"test": (inputs, labels), **splits}, task=task, seed=seed, **given
    )
    matching = matching_from(subject, **limits)
    _check_fit(subject.task, config, has_train=train is not None, has_typed=bool(sheets))
    chosen = relations_from(relations, subject.modality, max_side=max_side)
    subject.crop_for(chosen)
    with subject.borrowed():
        if isinstance(ranker, str | os.PathLike):
            ranker = Ranker.load(ranker)
        if ranker is not None:
            ranked = rank_again(subject, ranker, sheets)
            return Rank(ranked, subject.inputs("test")).about(model, inputs, seed)
        sample, threshold = None, None
        if config.followups:
            valid = validity_from(validity, subject)
            sample, threshold = Sample(chosen, config.followups, valid.validator), valid.threshold
        reference = build_reference(subject, config.measuring, [], matching=matching)
        ranked = rank_subject(subject, reference, config.ranker, sample, threshold, sheets)
        return Rank(ranked, subject.inputs("test")).about(model, inputs, seed)


def _check_fit(task: Task, config: RankingConfig, *, has_train: bool, has_typed: bool) -> None:
    if unfit := config.unfit_for(task):
        raise MutamorphError(unfit)
    if task.is_spatial and has_typed:
        raise MutamorphError(f"typed: {NOT_TYPED}")
    if task.is_spatial and has_train:
        raise MutamorphError(f"train: {task.name} is ranked without neighbours. Leave it out.")
