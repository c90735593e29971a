"""Scores any inputs with a subject's saved ranker."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.files import StrPath
from mutamorph.data.formats.tabular import with_columns
from mutamorph.data.splits import read_part
from mutamorph.stages.rank.basis import read_basis, write_basis
from mutamorph.stages.rank.features import source_features
from mutamorph.stages.rank.ranker import Ranker
from mutamorph.stages.rank.ranking import write_queue
from mutamorph.stages.rank.roles import learning_split
from mutamorph.stages.rank.settings import RankingConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject

_BASIS, _RANKER = "basis", "ranker.json"


class Scored(NamedTuple):
    scores: np.ndarray
    """Higher for an input that the model more probably gets wrong."""
    passes: int


def score_inputs(
    subject: Subject, data: Dataset, folder: StrPath, rows: np.ndarray | None = None
) -> Scored:
    """One score for each of `rows`. Training and validation inputs are not their own neighbours."""
    rows = np.arange(len(data)) if rows is None else np.asarray(rows)
    if len(rows) == 0:
        return Scored(np.zeros(0), 0)
    table, passes = source_features(subject, data, read_basis(Path(folder, _BASIS)), rows)
    return Scored(Ranker.load(Path(folder, _RANKER)).score(table), passes)


def read_batch(subject: ConfiguredSubject, path: str) -> Dataset:
    """New inputs in the subject's format, without labels. A table gets the subject's columns."""
    spec = subject.spec
    only = {"test": path, "validation": None, "train": None, "limit": None, "labelled": False}
    batch = read_part(spec.model_copy(update={"data": spec.data.model_copy(update=only)}), "test")
    if batch.modality != "table":
        return batch
    return with_columns(batch, read_part(spec, "train" if spec.data.train else "test"))


def write_batch_queue(subject: Subject, data: Dataset, folder: StrPath, path: StrPath) -> None:
    basis = read_basis(Path(folder, _BASIS))
    table, _ = source_features(subject, data, basis, np.arange(len(data)))
    write_queue(path, table, Ranker.load(Path(folder, _RANKER)).score(table))


def build_ranker(subject: Subject, config: RankingConfig, folder: StrPath, seed: int = 0) -> None:
    """In one process, what the workflow leaves in `results/<subject>/ranker`."""
    write_basis(subject, config.measuring, [], Path(folder, _BASIS))
    basis, split = read_basis(Path(folder, _BASIS)), learning_split(subject.splits)
    data, task = subject.dataset(split), subject.task
    rows = np.flatnonzero(basis.learns)
    table, _ = source_features(subject, data, basis, rows if len(rows) else np.arange(len(data)))
    table["error"] = np.nan
    if data.labels is not None and len(rows):
        table["error"] = task.errors(subject.model.predict(data.take(rows)), data.labels[rows])
    ranker = Ranker.fit(table, task.name, basis.plan.groups, config.ranker, seed)
    ranker.save(Path(folder, _RANKER))
