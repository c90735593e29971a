"""Embeds the sources and their single follow-ups, and reduces them together by PCA."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.predictor import Stream
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.core.tasks.regression import Regression
from mutamorph.models.inference import infer
from mutamorph.models.model import Model
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.settings import ExtractorConfig
from mutamorph.subjects.subject import Subject, as_model
from mutamorph.tables import ResultTable

_BLOCK = 256
_MOST_FITTED_BYTES = 2**29
_EXTRA_DIRECTIONS, _POWER_STEPS = 24, 5


def embed(
    subject: Subject, relations: RelationsConfig, extractor: ExtractorConfig | None, dimensions: int
) -> ResultTable:
    """A row for each source and node. If the features pass 512 MB, a sample fixes the axes.

    `relations` has strength 1. With an `extractor`, the subject's model is that one.
    """
    model, layer = (_extractor(subject), extractor.layer) if extractor else (subject.model, None)
    followups = Followups(subject.inputs("test"), relations, subject.seed)
    seed = derive_seed(subject.seed, "features")
    count, nodes = len(followups.dataset), followups.tree.size
    order = np.random.default_rng(seed).permutation(count)
    blocks = [np.sort(order[start : start + _BLOCK]) for start in range(0, count, _BLOCK)]
    forward = _layer_output(model, layer) if layer else lambda inputs: model.embed(inputs)[1]
    inputs = chain.from_iterable(map(followups.walk, progress(blocks, "features", unit="block")))
    embedded = _checked(infer(inputs, model.prepare, forward), followups.describe)
    sample, size = [], 0
    for ids, features in embedded:
        sample.append((ids, features))
        if (size := size + features.nbytes) >= _MOST_FITTED_BYTES:
            break
    mean, axes, explained = principal_axes(torch.cat([f for _, f in sample]), dimensions, seed)
    reduced = np.zeros((count, nodes, axes.shape[1]), np.float32)
    for ids, features in chain(sample, embedded):
        reduced[ids[:, 0], ids[:, 1]] = ((features - mean) @ axes).numpy()
    columns = {
        "source": np.arange(count).repeat(nodes),
        "relation": pa.array(followups.tree.names).take(np.tile(np.arange(nodes), count)),
        **{f"pc{axis + 1}": reduced[..., axis].ravel() for axis in range(axes.shape[1])},
    }
    return ResultTable(pa.table(columns), {"features": len(mean), "explained": explained})


def principal_axes(rows: Tensor, dimensions: int, seed: int) -> tuple[Tensor, Tensor, float]:
    """The mean, the axes and the share of variance that they explain. `rows` gets centred."""
    torch.manual_seed(seed)
    mean = rows.mean(0)
    rank = min(dimensions + _EXTRA_DIRECTIONS, *rows.shape)
    _, lengths, axes = torch.svd_lowrank(rows.sub_(mean), rank, _POWER_STEPS)
    total = float(torch.linalg.vector_norm(rows, dim=1).square().sum())
    return mean, axes[:, :dimensions], float(lengths[:dimensions].square().sum()) / (total or 1)


def _extractor(subject: Subject) -> Model:
    torch.manual_seed(subject.seed)
    # As a regressor, so that a network which returns features has them left as they are.
    return as_model(subject.load(), Regression(), subject.preprocessing, subject.inputs("test"))


def _checked(stream: Stream, name_of: Callable[[Any], str]) -> Iterator[tuple[np.ndarray, Tensor]]:
    widths = set()
    for ids, features in stream:
        widths.add(features.shape[1])
        if len(widths) > 1:
            raise MutamorphError(
                "The number of features depends on the image's size. Set the extractor's "
                "preprocess.resize and crop."
            )
        for row in (~features.isfinite().all(1)).nonzero()[:1]:
            raise MutamorphError(
                f"The features of {name_of(ids[int(row)])} hold NaN or infinity. Name another "
                "model or `layer` under study.extractors."
            )
        yield ids, features.cpu()


def _layer_output(model: Model, name: str) -> Callable[[Any], Tensor]:
    layers = dict(model.network.named_modules())
    if name not in layers:
        choices = filter(None, layers)
        raise MutamorphError(f"study.extractors: no layer '{name}'. {suggest(name, choices)}")

    def forward(inputs: Any) -> Tensor:
        seen: list[Tensor] = []

        def remember(_layer: Any, _inputs: Any, output: Any) -> None:
            if isinstance(output, Tensor) and len(output) == len(inputs):
                # A copy, since the next layer may work in place.
                seen[:] = [output.reshape(len(inputs), -1).float().clone()]

        with layers[name].register_forward_hook(remember):
            model.outputs(inputs)
        if not seen:
            raise MutamorphError(f"study.extractors: '{name}' gives no row an input. Name another.")
        return seen[0]

    return forward
