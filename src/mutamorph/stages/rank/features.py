"""Writes the features of one shard: its sources, and the sampled follow-ups of those."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from mutamorph.core.class_names import short_name
from mutamorph.core.dataset import Dataset
from mutamorph.core.files import StrPath
from mutamorph.core.predictor import Stream
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import read_batches
from mutamorph.data.settings import Split
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.rank.basis import Basis
from mutamorph.stages.rank.measuring import Measured, Measurer
from mutamorph.stages.rank.roles import blocks_of, draw_followups, learning_split
from mutamorph.stages.rank.settings import SOURCES_PER_BLOCK
from mutamorph.subjects.subject import Subject
from mutamorph.tables import write_table
from mutamorph.validity.validator import Validator

_PAIRS_AT_ONCE = 5 * SOURCES_PER_BLOCK


@dataclass
class Sample:
    """Which follow-ups are ranked."""

    relations: RelationsConfig
    multiple: float
    validator: Validator | None = None


def write_features(
    subject: Subject,
    split: Split,
    basis: Basis,
    sample: Sample,
    shard: tuple[int, int],
    path: StrPath,
) -> None:
    data = subject.dataset(split)
    measurer = Measurer(subject, data, basis.plan)
    pairs = _Pairs(subject, data, split, sample)
    blocks = blocks_of(len(data), *shard)
    tables = [
        pairs.table(measurer, basis, rows) for rows in progress(blocks, "features", unit="block")
    ]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"source": []})
    learns = basis.learns if split == learning_split(subject.splits) else np.zeros(len(data), bool)
    notes = {"task": subject.task.name, "passes": measurer.passes, **basis.plan.model_dump()}
    write_table(
        path, table.assign(split=split, learns=learns[table["source"].to_numpy(int)]), notes
    )


def source_features(
    subject: Subject, data: Dataset, basis: Basis, rows: np.ndarray
) -> tuple[pd.DataFrame, int]:
    """The features of any inputs, without follow-ups or labels, and the model passes made."""
    measurer, tables = Measurer(subject, data, basis.plan), []
    for block in progress(blocks_of(len(rows)), "features", unit="block"):
        part = data.take(rows[block])
        measured = measurer.measure(read_batches(part), part.names.__getitem__)
        table = measurer.table(measured, basis.known, measured.keys)
        tables.append(pd.concat([_described(subject, data, rows[block], measured), table], axis=1))
    return pd.concat(tables, ignore_index=True), measurer.passes


class _Pairs:
    """Each source of a split under node 0, and the sample of follow-ups."""

    def __init__(self, subject: Subject, data: Dataset, split: Split, sample: Sample) -> None:
        self.subject, self.data, self.validator = subject, data, sample.validator
        self.followups = Followups(data, sample.relations, subject.seed)
        self.criteria = Criteria(subject.task, sample.relations, subject.classes)
        seed = derive_seed(subject.seed, "followups", split)
        self.drawn = draw_followups(len(data), self.followups.tree.size - 1, sample.multiple, seed)

    def table(self, measurer: Measurer, basis: Basis, rows: np.ndarray) -> pd.DataFrame:
        first, last = np.searchsorted(self.drawn[0], [rows[0], rows[-1] + 1])
        sources = np.concatenate([rows, self.drawn[0][first:last]])
        nodes = np.concatenate([np.zeros_like(rows), self.drawn[1][first:last]])
        validity = np.full(len(sources), -np.inf, np.float32)

        def scored(stream: Stream, start: int) -> Stream:
            for at, batch in stream:
                if self.validator:
                    validity[start + at] = self.validator.score(batch).cpu().numpy()
                yield start + at, batch

        def name_of(at: int) -> str:
            return self.followups.describe(np.array([sources[at], nodes[at]]))

        parts = []
        for start in range(0, len(sources), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            stream = scored(self.followups.pairs(sources[part], nodes[part]), start)
            parts.append(measurer.measure(stream, name_of))
        measured, origin = Measured.joined(parts), sources - rows[0]
        facts = _described(self.subject, self.data, sources, measured).assign(
            relation=np.array(self.followups.tree.names, object)[nodes],
            validity=validity,
            **self._compared(measured.scores, origin, sources, nodes),
        )
        features = measurer.table(measured, basis.known, measured.keys[origin])
        # A follow-up that equals its source is not another input.
        is_new = (nodes == 0) | (measured.keys != measured.keys[origin])
        return pd.concat([facts, features], axis=1)[is_new]

    def _compared(
        self, scores: torch.Tensor, origin: np.ndarray, sources: np.ndarray, nodes: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each prediction against its source's, and against its label if there is one."""
        task, labels = self.subject.task, self.data.labels
        predictions = task.decide(scores).cpu().numpy()
        change, error = np.full((2, len(nodes)), np.nan)
        for node in np.unique(nodes):
            at = np.flatnonzero(nodes == node)
            expected = self.criteria.expected(predictions[origin[at]], node)
            change[at] = task.errors(predictions[at], expected)
            if labels is not None:
                at = at[task.is_labelled(labels[sources[at]])]
                truth = self.criteria.expected(labels[sources[at]], node)
                error[at] = task.errors(predictions[at], truth)
        return {"error": error, "source.support": (task.name != "regression") - change}


def _described(
    subject: Subject, data: Dataset, sources: np.ndarray, measured: Measured
) -> pd.DataFrame:
    """What a person needs to find and label each input."""
    task, classes = subject.task, subject.classes and list(map(short_name, subject.classes))
    predictions = task.decide(measured.scores).cpu().numpy()
    values = map(np.flatnonzero, predictions) if task.name == "multilabel" else predictions
    is_number = task.name == "regression" and predictions.shape[1] == 1
    shown = predictions[:, 0] if is_number else [task.describe(value, classes) for value in values]
    return pd.DataFrame(
        {
            "source": sources,
            "name": data.names[sources],
            **({"text": data.items[sources]} if data.modality == "text" else {}),
            "prediction": shown,
        }
    )
