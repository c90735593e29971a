"""Which ladders a model is trained on, and which sources and levels are kept to confirm it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import in_id_order, read_batches
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.study.settings import ladders_of
from mutamorph.subjects.subject import Subject


@dataclass(frozen=True)
class Repair:
    trained: RelationsConfig
    """Of each ladder, the strongest level and every second one below it, and other relations.

    A model that is trained on its weak ladders alone comes to fail more often under the rest.
    """
    weak: list[str]
    """Those of them that belong to the weakest ladders."""
    held_out: list[str]
    """The levels of the weakest ladders that lie in between."""
    chosen_on: np.ndarray
    """A mask: the half of the sources whose failures decided which ladders are weak."""

    @classmethod
    def choose(cls, found: Failures, count: int, seed: int) -> Self:
        """The `count` ladders that fail most. It reads no outcome that will confirm the gain."""
        relations, sources = found.criteria.relations.singles(), len(found.sources.frame)
        order = np.random.default_rng(derive_seed(seed, "repair")).permutation(sources)
        chosen_on, failures = order < sources // 2, found.failures.frame
        counts = failures.loc[chosen_on[failures["source"]], "relation"].value_counts()
        ladders = [levels[::-1] for levels in ladders_of(relations)]
        ladders.sort(key=lambda levels: -np.mean([counts.get(name, 0) for name in levels[::2]]))
        between = {name for levels in ladders for name in levels[1::2]}
        use = [relation for relation in relations.use or [] if relation.name not in between]
        weakest = [name for levels in ladders[:count] for name in reversed(levels)]
        weak = [name for name in weakest if name not in between]
        held_out = [name for name in weakest if name in between]
        return cls(relations.model_copy(update={"use": use}), weak, held_out, chosen_on)

    def unused_sources(self, subject: Subject) -> np.ndarray:
        """The other half, without copies of inputs that chose the ladders or trained the model."""
        keys = _digests(subject.inputs("test"))
        used = np.concatenate([keys[self.chosen_on], _digests(subject.inputs("train"))])
        distinct, firsts = np.unique(keys, return_index=True)
        if not len(rows := np.sort(firsts[~np.isin(distinct, used)])):
            raise MutamorphError(
                "study.augmentation: the test inputs are also in data.train, so they cannot "
                "confirm a gain. Give test inputs that the model is not trained on."
            )
        return rows


def _digests(data: Dataset) -> np.ndarray:
    digest = MODALITIES[data.modality].digest
    return in_id_order((rows, digest(batch)) for rows, batch in read_batches(data)).numpy()
