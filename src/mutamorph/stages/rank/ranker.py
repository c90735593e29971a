"""A trained ranker, which scores any inputs of its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, atomic
from mutamorph.data.settings import Split
from mutamorph.stages.rank.features import Sample, measure_inputs, measure_split
from mutamorph.stages.rank.ranking import Features, rank_inputs, train_scorer
from mutamorph.stages.rank.reference import Reference, weights_hash
from mutamorph.stages.rank.result import Ranking
from mutamorph.stages.rank.roles import learning_split
from mutamorph.stages.rank.scorer import Scorer
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.stages.rank.typed import Sheet
from mutamorph.subjects.subject import Subject

_REFERENCE, _SCORER = "basis", "ranker.json"


class Scored(NamedTuple):
    scores: np.ndarray
    """Higher for an input that the model more probably gets wrong."""
    passes: int


@dataclass(frozen=True)
class Ranker:
    reference: Reference
    scorer: Scorer

    def score(self, subject: Subject, data: Dataset, rows: np.ndarray | None = None) -> Scored:
        """One score for each of `rows`. A labelled input is not its own neighbour."""
        data = data if rows is None else data.take(rows)
        if len(data) == 0:
            return Scored(np.zeros(0), 0)
        features = measure_inputs(subject, data, self.reference)
        return Scored(self.scorer.score(features.frame), features.notes["passes"])

    def save(self, folder: StrPath) -> None:
        with atomic(Path(folder, _REFERENCE)) as scratch:
            self.reference.save(scratch)
        self.scorer.save(Path(folder, _SCORER))

    @classmethod
    def load(cls, folder: StrPath) -> Self:
        if not (Path(folder, _SCORER).is_file() and Path(folder, _REFERENCE).is_dir()):
            raise MutamorphError(
                f"'{folder}' holds no ranker. Give the folder with {_SCORER} and {_REFERENCE}/."
            )
        return cls(Reference.load(Path(folder, _REFERENCE)), Scorer.load(Path(folder, _SCORER)))


class Ranked(NamedTuple):
    result: Ranking
    ranker: Ranker
    test: Features


def rank_subject(
    subject: Subject,
    reference: Reference,
    config: RankerConfig,
    sample: Sample | None = None,
    threshold: float | None = None,
    sheets: Sequence[Sheet] = (),
) -> Ranked:
    """The workflow's jobs after the reference, in one process."""
    splits: tuple[Split, Split] = (learning_split(subject.splits), "test")
    measured = {s: measure_split(subject, s, reference, sample) for s in dict.fromkeys(splits)}
    learning, test = Features.of([measured[splits[0]]]), Features.of([measured["test"]], sheets)
    scorer = test.teach(train_scorer(learning, config, subject.seed))
    result = rank_inputs(learning, test, scorer, config, threshold, subject.seed)
    return Ranked(result, Ranker(reference, scorer), test)


def rank_again(subject: Subject, ranker: Ranker, sheets: Sequence[Sheet] = ()) -> Ranked:
    """All of the subject's test inputs, by a ranker that was trained earlier."""
    spec = ranker.reference.spec
    if ranker.scorer.task != subject.task or spec.weights not in (None, weights_hash(subject)):
        raise MutamorphError(
            "ranker: it was trained for another task or other weights. Train a new one with "
            "`validation`."
        )
    return rank_batch(subject, subject.dataset("test"), ranker, sheets)


def rank_batch(subject: Subject, data: Dataset, ranker: Ranker, sheets: Sequence[Sheet]) -> Ranked:
    measured = measure_inputs(subject, data, ranker.reference)
    test = Features(measured.frame.assign(split="test", learns=False), measured.notes, sheets)
    ranker = Ranker(ranker.reference, test.teach(ranker.scorer))
    result = rank_inputs(None, test, ranker.scorer, RankerConfig(), None, subject.seed)
    return Ranked(result, ranker, test)
