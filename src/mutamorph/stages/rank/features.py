"""The feature table of some inputs: the sources, and the sampled follow-ups of those."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor

from mutamorph.core.class_names import short_name
from mutamorph.core.dataset import Dataset
from mutamorph.core.predictor import Stream
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import read_batches
from mutamorph.data.frames import shown_cells
from mutamorph.data.settings import Split
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.rank.columns import cell_key
from mutamorph.stages.rank.measuring import Measured
from mutamorph.stages.rank.reference import Reference
from mutamorph.stages.rank.roles import blocks_of, draw_followups, learning_split
from mutamorph.stages.rank.settings import SOURCES_PER_BLOCK
from mutamorph.stages.rank.spatial import measurer_for
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable
from mutamorph.validity.validator import Validator

_FOLLOWUPS_AT_ONCE = 5 * SOURCES_PER_BLOCK


@dataclass
class Sample:
    """Which follow-ups are ranked."""

    relations: RelationsConfig
    multiple: float
    validator: Validator | None = None


def measure_split(
    subject: Subject,
    split: Split,
    reference: Reference,
    sample: Sample | None = None,
    shard: tuple[int, int] = (0, 1),
) -> ResultTable:
    data = subject.dataset(split)
    measured = measure_inputs(subject, data, reference, sample, shard, split)
    table, is_learnt = measured.frame, split == learning_split(subject.splits)
    learns = reference.learns[table["source"].to_numpy(int)] if is_learnt else False
    return ResultTable.of(table.assign(split=split, learns=learns), measured.notes)


def measure_inputs(
    subject: Subject,
    data: Dataset,
    reference: Reference,
    sample: Sample | None = None,
    shard: tuple[int, int] = (0, 1),
    split: Split = "test",
) -> ResultTable:
    """Sources and follow-ups never share a batch, so the sample changes no source's features."""
    rows = _Rows(subject, data, reference, sample, derive_seed(subject.seed, "followups", split))
    blocks = progress(blocks_of(len(data), *shard), "features", unit="block")
    tables = [table for block in blocks for table in rows.of_block(block)]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"source": []})
    notes = {"task": subject.task.name, "classes": subject.classes, "passes": rows.measurer.passes}
    return ResultTable.of(table, notes | reference.spec.model_dump())


class _Rows:
    def __init__(
        self,
        subject: Subject,
        data: Dataset,
        reference: Reference,
        sample: Sample | None,
        seed: int,
    ) -> None:
        self.data, self.known = data, reference.known
        self.task = subject.task.with_limits(reference.spec.matching)
        self.classes = subject.classes and list(map(short_name, subject.classes))
        self.measurer = measurer_for(subject, data, reference.spec)
        self.validator = sample.validator if sample else None
        self.sources = self.nodes = np.empty(0, int)
        if sample:
            self.followups = Followups(data, sample.relations, subject.seed)
            self.criteria = Criteria(subject.task, sample.relations, subject.classes)
            composites = self.followups.tree.size - 1
            self.sources, self.nodes = draw_followups(len(data), composites, sample.multiple, seed)
            # A direction does not say what a follow-up's label is.
            kept = self.criteria.keeps_label[self.nodes]
            self.sources, self.nodes = self.sources[kept], self.nodes[kept]

    def of_block(self, rows: np.ndarray) -> Iterator[pd.DataFrame]:
        own, predicted = self._measure(read_batches(self.data, rows), self.data.names.__getitem__)
        table = self._table(rows, own, predicted, own.keys)
        error = self._errors(predicted, rows, lambda labels: labels)
        yield table.assign(relation="", error=error, **self._support(np.zeros(len(rows))))
        first, last = np.searchsorted(self.sources, [rows[0], rows[-1] + 1])
        for start in range(first, last, _FOLLOWUPS_AT_ONCE):
            part = slice(start, min(last, start + _FOLLOWUPS_AT_ONCE))
            sources, origin = self.sources[part], self.sources[part] - rows[0]
            yield self._of_followups(sources, self.nodes[part], own.keys[origin], predicted[origin])

    def _of_followups(
        self, sources: np.ndarray, nodes: np.ndarray, keys: np.ndarray, before: np.ndarray
    ) -> pd.DataFrame:
        """`keys` and `before` are each one's source's key and prediction."""
        measured, predicted = self._measure(
            self.followups.pairs(sources, nodes),
            lambda at: self.followups.describe(np.array([sources[at], nodes[at]])),
        )
        change, error = np.empty((2, len(nodes)))
        for node in np.unique(nodes):
            at, expected = nodes == node, partial(self.criteria.expected, node=node)
            change[at] = self.task.errors(predicted[at], expected(before[at]))
            error[at] = self._errors(predicted[at], sources[at], expected)
        relations = np.array(self.followups.tree.names, object)[nodes]
        table = self._table(sources, measured, predicted, keys)
        # A follow-up that equals its source is not another input.
        is_new = measured.keys != keys
        return table.assign(relation=relations, error=error, **self._support(change))[is_new]

    def _measure(
        self, stream: Stream, name_of: Callable[[int], str]
    ) -> tuple[Measured, np.ndarray]:
        validity: dict[int, float] = {}

        def scored() -> Stream:
            for ids, batch in stream:
                if self.validator:
                    validity.update(zip(ids, self.validator.score(batch).tolist(), strict=True))
                yield ids, batch

        measured = self.measurer.measure(scored(), name_of)
        scores = [validity[at] for at in sorted(validity)] or [-np.inf] * len(measured.keys)
        measured.columns["validity"] = np.array(scores, np.float32)
        predicted = self.task.decide(measured.scores)
        return measured, predicted.cpu().numpy() if isinstance(predicted, Tensor) else predicted

    def _errors(
        self, predicted: np.ndarray, sources: np.ndarray, expected: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """NaN without a label."""
        errors = np.full(len(sources), np.nan)
        if self.data.labels is not None:
            known = self.task.is_labelled(labels := self.data.labels[sources])
            errors[known] = self.task.errors(predicted[known], expected(labels[known]))
        return errors

    def _support(self, change: np.ndarray) -> dict[str, np.ndarray]:
        return {"source.support": self.task.has_classes - change}

    def _table(
        self, sources: np.ndarray, measured: Measured, predicted: np.ndarray, keys: np.ndarray
    ) -> pd.DataFrame:
        """The features, after what a person needs to find and label each input."""
        task, data = self.task, self.data
        if not task.has_classes and predicted.shape[1] == 1:
            shown = predicted[:, 0]
        else:
            shown = np.array(
                [task.describe(task.stored(p), self.classes) for p in predicted], object
            )
        text = {"text": data.items[sources]} if data.modality == "text" else {}
        text |= {cell_key(name): cells for name, cells in shown_cells(data, sources).items()}
        facts = {"source": sources, "name": data.names[sources], **text, "prediction": shown}
        # The letter keeps a spreadsheet from reading an id as a number.
        facts["id"] = [f"x{key:016x}" for key in keys]
        if not task.is_spatial:  # Only typed labels need it.
            facts["answer"] = list(map(task.stored, predicted))
        return pd.DataFrame(facts | self.measurer.features(measured, self.known, keys))
