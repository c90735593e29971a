"""What stages ask of a model. Every model decides; the other capabilities are optional."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Protocol

import numpy as np

from mutamorph.core.tasks.base import Task

type Batch = Any
"""A uint8 NCHW tensor of images, a float64 tensor of table rows, or an array of texts."""
type Stream = Iterable[tuple[np.ndarray, Batch]]
"""Yields `(ids, batch)`, where `ids` says which input each row is. Streams keep no order."""

Capability = Literal["scores", "features", "gradients", "training"]
CAPABILITIES: dict[Capability, str] = {
    "scores": "gives scores",
    "features": "shows its layers",
    "gradients": "gives gradients",
    "training": "can be trained",
}


class Predictor(Protocol):
    @property
    def task(self) -> Task: ...

    @property
    def capabilities(self) -> frozenset[Capability]: ...

    def run(self, stream: Stream, name_of: Callable[[Any], str] = str) -> Stream:
        """Yields `(ids, scores)`, from which the task decides. `name_of` names an id in an error.

        Without the capability `scores`, they say nothing but the decision.
        """


def lacking(wanted: Iterable[Capability], offered: Iterable[Capability]) -> str | None:
    """What a model would have to do, such as "a model that can be trained", or None."""
    missing = [words for name, words in CAPABILITIES.items() if name in set(wanted) - set(offered)]
    return f"a model that {' and '.join(missing)}" if missing else None
