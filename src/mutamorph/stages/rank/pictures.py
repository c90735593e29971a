"""Thumbnails of the labelling queue, for the report. Importing this loads no torch."""

from dataclasses import replace

import pyarrow as pa

from mutamorph.core.dataset import Dataset
from mutamorph.data.modalities import MODALITIES
from mutamorph.tables import ResultTable

MOST_PICTURES = 1000
_SIDE = 112


def draw_queue(data: Dataset, queue: ResultTable) -> ResultTable:
    """A row for each of the queue's first inputs, if they are images."""
    modality = MODALITIES[data.modality]
    sources = queue.frame["source"].to_numpy()[: MOST_PICTURES * modality.has_pixels]
    small = replace(data, max_side=_SIDE, min_side=0, imagenet_crop=False)
    images = map(modality.preview, modality.decoded(small, sources) or data.items[sources])
    return ResultTable(pa.table({"source": sources, "image": pa.array(images, pa.binary())}))
