"""Parquet files that hold their images, as Hugging Face's data sets do."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mutamorph.core.dataset import Dataset, objects, positions
from mutamorph.core.delimited import as_text, is_parquet, match_columns
from mutamorph.core.errors import MutamorphError, some
from mutamorph.data.formats.labelled_rows import label_columns, labels_from_columns, listed_images
from mutamorph.data.formats.request import Request


@dataclass(frozen=True, slots=True)
class EmbeddedImage:
    """Read when it is needed, because a split may not fit in memory."""

    path: Path
    column: str
    group: int
    index: int
    row: int

    def __str__(self) -> str:
        return f"{self.path}, row {self.row + 1}"

    @property
    def suffix(self) -> str:
        return ".jpg" if self.read_bytes().startswith(b"\xff\xd8") else ".png"

    def read_bytes(self) -> bytes:
        cells = _row_group(self.path, self.path.stat().st_mtime_ns, self.column, self.group)
        cell = cells[self.index].as_py()
        if not isinstance(cell, dict):
            return cell or b""
        if cell["bytes"] is None and cell.get("path"):
            return (self.path.parent / cell["path"]).read_bytes()
        return cell["bytes"] or b""


def locate_shards(path: Path, split: str) -> Path:
    """A folder stands for the pattern of a split's Parquet files."""
    if not path.is_dir():
        return path
    folder = path / "data" if any(path.glob("data/*.parquet")) else path
    files = list(folder.glob("*.parquet"))
    kinds = sorted({file.stem.partition("-")[0] for file in files})
    if len(kinds) <= 1 or all(map(str.isdecimal, kinds)):
        return files[0] if len(files) == 1 else folder / "*.parquet"
    if split not in kinds:
        raise MutamorphError(
            f"data.{split}: {folder} holds the splits {some(kinds)}. Name one, as in "
            f"'{folder / kinds[0]}*.parquet'."
        )
    return folder / f"{split}[-.]*parquet"


def read_image_table(request: Request) -> Dataset:
    """A table that holds its images or lists their files."""
    path = request.path
    files = [path] if path.exists() else sorted(path.parent.glob(path.name))
    try:
        schema = pq.read_schema(files[0]) if is_parquet(files[0]) else pa.schema([])
        if column := _image_column(schema, request):
            return _embedded(files, schema, column, request)
    except (OSError, KeyError, pa.ArrowException) as error:
        raise MutamorphError(f"{path} cannot be read as Parquet: {error!s:.200}") from None
    if len(files) > 1:
        raise MutamorphError(f"{path} names several tables without images in them. Name one.")
    return listed_images(replace(request, path=files[0]))


def _image_column(schema: pa.Schema, request: Request) -> str | None:
    def holds_bytes(kind: pa.DataType) -> bool:
        is_struct = pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
        return is_struct or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)

    found = [field.name for field in schema if holds_bytes(field.type)]
    if named := request.data.input_column:
        found = [name for name in found if name.casefold() == named.casefold()]
    if len(found) > 1 and "image" not in found:
        raise MutamorphError(f"{request.path} has images in {some(found)}. Set data.input_column.")
    return "image" if "image" in found else next(iter(found), None)


def _embedded(files: Sequence[Path], schema: pa.Schema, column: str, request: Request) -> Dataset:
    wanted = label_columns(schema.names, request) if request.labelled else []
    spelt = dict(zip(match_columns(schema.names, wanted, files[0]), schema.names, strict=True))
    images, cells = [], []
    for path in files:
        with pq.ParquetFile(path) as file:
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            for group, (start, end) in enumerate(pairwise(np.cumsum([0, *sizes]).tolist())):
                images += [
                    EmbeddedImage(path, column, group, row - start, row)
                    for row in range(start, end)
                ]
            labels = file.read([spelt[name] for name in wanted]).select([spelt[n] for n in wanted])
            cells.append(as_text(labels.rename_columns(wanted), path))
    fields = labels_from_columns(pd.concat(cells), wanted, request)
    names = _class_names(schema, spelt[wanted[0]]) if len(wanted) == 1 else None
    data = Dataset(positions(len(images)), objects(images), files=list(files), **fields)
    return _named(data, names) if names and data.classes else data


def _class_names(schema: pa.Schema, column: str) -> list[str] | None:
    """Those of a `ClassLabel`, or of a list of them."""
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return list(map(str, feature["names"]))
    except (TypeError, KeyError, ValueError, AttributeError):
        return None


def _named(data: Dataset, names: list[str]) -> Dataset:
    """The labels number `names`, and -1 is no label."""
    assert data.labels is not None and data.classes is not None
    known = {str(index): index for index in range(len(names))}
    numbers = np.array([known.get(name, -1) for name in data.classes])
    if data.labels.ndim == 1:
        labels = np.append(numbers, -1)[data.labels]
    else:
        labels = np.zeros((len(data), len(names)), data.labels.dtype)
        labels[:, numbers[numbers >= 0]] = data.labels[:, numbers >= 0]
    return replace(data, labels=labels, classes=names, has_sorted_classes=names == sorted(names))


@lru_cache(maxsize=16)
def _row_group(path: Path, _changed: int, column: str, group: int) -> pa.ChunkedArray:
    with pq.ParquetFile(path) as file:
        return file.read_row_group(group, [column]).column(0)
