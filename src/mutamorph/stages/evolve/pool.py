"""The one pool of labelled inputs that every search seeds from.

It never holds a test image, nor a training image unless it is drawn from the training split.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.hashing import content_hash
from mutamorph.core.seeding import derive_seed
from mutamorph.core.tasks.base import Task
from mutamorph.data.batches import in_id_order, read_batches
from mutamorph.data.settings import Split
from mutamorph.models.ensemble import Ensemble
from mutamorph.models.model import Model
from mutamorph.models.preprocess import grey
from mutamorph.models.settings import PreprocessConfig
from mutamorph.stages.evolve.found import Inputs
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.subjects.subject import Subject
from mutamorph.tables import open_table, read_notes, write_table
from mutamorph.validity.validity import Validity

Shape = Sequence[int]

_MOST_BYTES = 2**28
_LEGIBLE_SIDE = 128
_VETTING_GUIDES = 5
"""A seed must be right for this many. More would leave only inputs far from the boundary."""


@dataclass(frozen=True)
class Pool:
    rows: np.ndarray
    """The inputs of `split` that the first guides of the original all get right."""
    shortlist: np.ndarray
    """The valid ones that lie nearest those guides' boundary, nearest first."""
    split: Split
    shape: Shape
    tolerance: float

    def write(self, path: StrPath) -> None:
        notes = asdict(self)
        place = {row: place for place, row in enumerate(notes.pop("shortlist").tolist(), 1)}
        ranks = pa.array([place.get(row) for row in notes.pop("rows").tolist()], pa.int32())
        write_table(path, pa.table({"row": self.rows, "rank": ranks}), notes)

    @classmethod
    def read(cls, path: StrPath) -> Self:
        with open_table(path) as file:
            table = file.read()
        shortlist = table.drop_null().sort_by("rank")["row"].to_numpy().copy()
        return cls(table["row"].to_numpy().copy(), shortlist, **read_notes(path))


def choose_pool(
    subject: Subject, guides: Sequence[Model], validity: Validity, config: EvolveConfig
) -> Pool:
    split, task, guides = config.pool, subject.task, guides[:_VETTING_GUIDES]
    data = subject.dataset(split)
    assert data.labels is not None
    rng = np.random.default_rng(derive_seed(subject.seed, "pool"))
    rows = rng.permutation(np.flatnonzero(task.is_labelled(data.labels)))
    shape = _common_shape(data, rows[:32], guides[0].preprocessing)
    size = min(config.pool_size, _MOST_BYTES // int(np.prod(shape)))
    seeds = read_seeds(data, np.sort(rows[:size]), shape)
    barred = [other for other in subject.splits if other not in (split, "validation")]
    seeds = seeds[~_also_in([subject.inputs(other) for other in barred], seeds, shape)]
    tolerance = 0.0 if task.has_classes else config.tolerance or _rms_error(guides, seeds)
    ensemble = Ensemble(guides, tolerant(task, tolerance))
    margins = ensemble.margins(seeds.images, seeds.labels).numpy()
    right = margins.min(0) >= 0
    if not right.any():
        raise MutamorphError(
            f"No input of data.{split} can seed the search: it takes one that is not also in "
            f"data.{' or data.'.join(barred)}, and that the original's guides get right. "
            "Check the data and `training`."
        )
    valid = np.flatnonzero(right & validity.accepts(seeds.images))
    closest = valid[np.argsort(margins.mean(0)[valid], kind="stable")]
    shortlist = seeds.rows[closest[: config.guided.shortlist]]
    return Pool(seeds.rows[right], shortlist, split, shape, tolerance)


def tolerant(task: Task, tolerance: float) -> Task:
    """A regressor's margins are then negative where it errs by more than `tolerance`."""
    return task.fitted(lambda: np.zeros(0), tolerance, None)


def read_seeds(data: Dataset, rows: np.ndarray, shape: Shape) -> Inputs:
    assert data.labels is not None
    chosen = data.take(rows)
    fitted = ((ids, _fitted(batch, shape)) for ids, batch in read_batches(chosen))
    images = in_id_order(fitted) if len(rows) else torch.zeros(0, *shape, dtype=torch.uint8)
    return Inputs(images, torch.from_numpy(data.labels[rows]), rows)


def _rms_error(guides: Sequence[Model], seeds: Inputs) -> float:
    ensemble = Ensemble(guides, tolerant(guides[0].task, 1))
    errors = 1 - ensemble.margins(seeds.images, seeds.labels)
    return max(1e-6, float(errors.square().mean().sqrt()))


def _also_in(splits: Sequence[Dataset], seeds: Inputs, shape: Shape) -> np.ndarray:
    """Splits of real data share images more often than their owners think."""

    def hashes(images: Tensor) -> list[bytes]:
        return [content_hash(image.tobytes()) for image in images.cpu().numpy()]

    batches = (batch for data in splits for _, batch in read_batches(data))
    seen = {each for batch in batches for each in hashes(_fitted(batch, shape))}
    return np.array([each in seen for each in hashes(seeds.images)], bool)


def _common_shape(data: Dataset, rows: np.ndarray, preprocess: PreprocessConfig) -> list[int]:
    """A typical image's shape, made no larger than the model and a reader need."""
    shapes = [batch.shape[1:] for ids, batch in read_batches(data, rows) for _ in ids]
    _, height, width = sorted(shapes, key=lambda shape: shape[1] / shape[2])[len(shapes) // 2]
    scale = 1.0
    if resize := preprocess.resize:
        tall, wide = (resize, resize) if isinstance(resize, int) else resize
        scale = min(1, max(tall / height, wide / width, _LEGIBLE_SIDE / min(height, width)))
    return [max(shape[0] for shape in shapes), round(height * scale), round(width * scale)]


def _fitted(images: Tensor, shape: Shape) -> Tensor:
    """The largest centred part with the shape's proportions, resized to it."""
    channels, height, width = shape
    if images.shape[2:] != (height, width):
        tall, wide = images.shape[2:]
        scale = min(tall / height, wide / width)
        top, left = int(tall - scale * height) // 2, int(wide - scale * width) // 2
        part = images[:, :, top : tall - top, left : wide - left].float()
        part = functional.interpolate(part, (height, width), mode="bilinear", antialias=True)
        images = part.round().clamp(0, 255).to(torch.uint8)
    return (grey(images) if channels == 1 else images).expand(-1, channels, -1, -1).contiguous()
