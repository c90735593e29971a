"""A list of named inputs, with labels if there are any. Importing this loads no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

import numpy as np
from pydantic import Field


@dataclass(frozen=True)
class Profile:
    """How the rows at hand fill a column. It is never stored."""

    dtype: Any = "float64"
    """Of numbers, in the user's own DataFrame. None if that does not hold them as numbers."""
    typed: Callable[[Sequence[str]], Any] | None = None
    """From categories to the user's own values, whose `take` reads -1 as empty."""
    has_known_codes: bool = True
    """If not, the categories suit only a model that takes them by name."""
    unseen: dict[int, str] = field(default_factory=dict, hash=False)
    """Values outside the categories, by a code below -1, which a network gets as -1."""
    is_integer: bool = False
    is_measured: bool = False
    """Whether it holds fractions, and so is neither a count nor a code."""
    spread: float = 0.0
    """The standard deviation of a normal distribution as dense as the column's densest part."""
    common: tuple[float, ...] = ()
    """Numbers that many rows share exactly, such as a cap or a default."""
    examples: tuple[float, ...] = ()
    """Distinct numbers or codes from all over the column, sorted."""


@dataclass(frozen=True)
class Column:
    """A table's feature, as the training rows show it. A category is its index, or negative."""

    name: str
    categories: tuple[str, ...] | None = None
    mean: float = 0.0
    std: float = 0.0
    low: float = 0.0
    high: float = 0.0
    profile: Annotated[Profile, Field(exclude=True)] = field(default=Profile(), compare=False)
    key: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False)
    """Its label in the user's DataFrame, if that is not `name`."""
    in_array: Annotated[bool, Field(exclude=True)] = field(default=False, compare=False)
    """Whether the user gave an array, and no DataFrame."""


class ImageFile(Protocol):
    """A path, or an image inside a larger file."""

    @property
    def suffix(self) -> str: ...

    def read_bytes(self) -> bytes: ...


@dataclass(frozen=True)
class Decoding:
    """How every image of a data set becomes 8-bit grey or RGB. See `DataConfig`."""

    pixel_range: tuple[float, float] | None = None
    background: str | None = None
    fills_16_bits: bool = False
    """Whether some image shows that the 16-bit ones use their whole range."""


@dataclass(frozen=True)
class Dataset:
    names: np.ndarray
    """The path within the split, or the position in its file."""
    items: np.ndarray
    """uint8 NCHW pixels, `ImageFile`s, texts, or float64 table rows."""
    labels: np.ndarray | None = None
    """In the task's form. Class numbers index `classes`, or without those are the model's own."""
    classes: list[str] | None = None
    modality: str = "image"
    files: list[Path] = field(default_factory=list)
    """What was read to list the inputs, apart from image paths in `items`."""
    skipped: list[str] = field(default_factory=list)
    """Files that lay among the inputs but are none."""
    columns: tuple[Column, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """The other columns of the user's table, as arrays of text. No model sees them."""
    max_side: int | None = None
    min_side: int = 0
    """A large image shrinks until its longer side is `max_side`, or its shorter side this."""
    imagenet_crop: bool = False
    """Whether each image is read as ImageNet's usual centre crop. `max_side` then has no say."""
    is_spatial: bool = False
    """Whether it is for a task whose answers have a place in the image."""
    decoding: Decoding = Decoding()
    numbers_classes: bool = False
    """Whether labelled boxes or masks come with class numbers, which `classes` keeps. A model that
    has no names is then taken to use those numbers."""
    has_sorted_classes: bool = False
    """Whether the classes are folders, which training may have numbered in the order of text."""

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: np.ndarray | slice | Sequence[int]) -> Self:
        index: Any = rows if isinstance(rows, slice | np.ndarray) else np.array(rows, np.intp)
        labels = None if self.labels is None else self.labels[index]
        details = {name: cells[index] for name, cells in self.details.items()}
        names, items = self.names[index], self.items[index]
        return replace(self, names=names, items=items, labels=labels, details=details)

    def shard_rows(self, shard: int, shards: int) -> np.ndarray:
        return np.arange(len(self) * shard // shards, len(self) * (shard + 1) // shards)

    @property
    def is_on_disk(self) -> bool:
        return len(self) > 0 and isinstance(self.items[0], Path)

    @property
    def all_files(self) -> list[Path]:
        return [*self.files, *(self.items if self.is_on_disk else ())]


def objects(values: Sequence[Any]) -> np.ndarray:
    """A one-dimensional array, whatever the values are."""
    return np.fromiter(values, dtype=object, count=len(values))


def positions(count: int) -> np.ndarray:
    """The names of inputs that share one file."""
    import pyarrow as pa

    return pa.array(np.arange(count)).cast(pa.string()).to_numpy(zero_copy_only=False)
