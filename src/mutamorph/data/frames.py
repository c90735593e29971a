"""Between a user's DataFrame and the float64 rows that relations change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.class_names import MISSING
from mutamorph.core.dataset import Column, Dataset, Profile, positions
from mutamorph.core.errors import MutamorphError, some, suggest
from mutamorph.data.formats import categories

_SAMPLE_ROWS = 20_000
_COMMON_SHARE = 0.003
_EXAMPLES = 100
_EXACT_INTEGERS = 2**53


def from_frames(given: Sequence[Any]) -> list[Dataset]:
    """A data set for each frame. They share their columns and codes."""
    frames = list(map(_as_frame, given))
    keys = frames[0].columns
    if lacking := [key for frame in frames for key in keys if key not in frame]:
        raise MutamorphError(f"rows: another split lacks the columns {some(lacking)}. Add them.")
    ends = np.cumsum(list(map(len, frames)))
    items, columns = np.empty((ends[-1], len(keys))), []
    for index, key in enumerate(keys):
        cells = pd.concat([frame[key] for frame in frames])
        column, items[:, index] = _numbers(cells) or _categories(cells)
        columns.append(replace(column, key=key, in_array=isinstance(given[0], np.ndarray)))
    return [
        Dataset(positions(len(part)), part, modality="table", columns=tuple(columns))
        for part in np.split(items, ends[:-1])
    ]


class Frames:
    """Turns rows back into a DataFrame with the user's own names, types and values."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._unseen: list[dict[int, str]] = [{} for _ in columns]
        self._values: dict[int, Any] = {}
        self.meet(columns)

    def meet(self, columns: Sequence[Column]) -> None:
        """Another split may hold values that no other does."""
        for index, (column, unseen) in enumerate(zip(columns, self._unseen, strict=True)):
            profile, known = column.profile, len(unseen)
            unseen |= profile.unseen
            if profile.typed and (len(unseen) > known or index not in self._values):
                self._values[index] = profile.typed([*(column.categories or ()), *unseen.values()])

    def __call__(self, rows: np.ndarray) -> pd.DataFrame | np.ndarray:
        cells = {}
        for index, column in enumerate(self.columns):
            if column.categories is None:
                values = _as_type(rows[:, index].copy(), column)
            else:
                codes = rows[:, index].astype(np.int64)
                if (is_new := codes < -1).any():
                    places = pd.Index(self._unseen[index]).get_indexer(codes[is_new])
                    codes[is_new] = np.where(places < 0, -1, places + len(column.categories))
                values = self._values[index].take(codes)
            key = column.name if column.key is None else column.key
            cells[key] = pd.Series(values, dtype=values.dtype, copy=False)
        frame = pd.DataFrame(cells, copy=False)
        return frame.to_numpy(copy=True) if self.columns[0].in_array else frame


def shown_cells(data: Dataset, rows: np.ndarray) -> dict[str, Any]:
    """The columns of some rows of a table, for people. Those that no model sees come first."""
    shown = {name: cells[rows] for name, cells in data.details.items() if data.columns}
    for index, column in enumerate(data.columns):
        values = data.items[rows, index]
        if column.categories is None:
            shown[column.name] = pd.array(values, "Int64") if column.profile.is_integer else values
        else:
            shown[column.name] = pd.array([category_name(column, code) for code in values], "str")
    return shown


def category_name(column: Column, code: float) -> str:
    """Empty for an empty cell."""
    if code >= 0:
        return (column.categories or ())[int(code)]
    return column.profile.unseen.get(int(code), "")


def column_index(columns: Sequence[Column], name: str) -> int:
    """The same spelling wins over one in another case."""
    names = [column.name for column in columns]
    alike = (index for index, own in enumerate(names) if own.casefold() == name.casefold())
    if (index := names.index(name) if name in names else next(alike, None)) is None:
        raise MutamorphError(f"relations: the rows have no column '{name}'. {suggest(name, names)}")
    return index


def lowest_codes(columns: Sequence[Column]) -> tuple[float, ...]:
    """For a network, which takes each category as a code."""
    if unclear := [column for column in columns if not column.profile.has_known_codes]:
        name, example = unclear[0].name, some((unclear[0].categories or ())[:3])
        names = some(column.name for column in unclear)
        if unclear[0].key is not None:
            raise MutamorphError(
                f"rows: the codes that the network takes for {names} cannot be told. Make each a "
                "pandas Categorical whose categories are in the order of their codes."
            )
        raise MutamorphError(
            f"data.categories: the codes that the model takes for {names} cannot be told from the "
            "test rows. List each column's values in the order of their codes, as in "
            f"{{{name}: [{example:.80}]}}, or set data.train. data.columns leaves out a column "
            "that is no feature."
        )
    lowest = tuple(-np.inf if column.categories is None else -1.0 for column in columns)
    return lowest if -1 in lowest else ()


def number_column(name: str, values: np.ndarray) -> Column:
    seen = values[np.isfinite(values)]
    measures = (np.mean, np.std, np.min, np.max) if len(seen) else ()
    return Column(name, None, *(float(measure(seen)) for measure in measures))  # type: ignore[arg-type]


def number_profile(values: np.ndarray, dtype: Any, is_integer: bool) -> Profile:
    sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
    distinct, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(distinct) < 2:
        return Profile(dtype, is_integer=is_integer, examples=tuple(distinct))
    # A count stays one although its empty cells were filled with the mean.
    is_measured = (distinct % 1 != 0).sum() > (len(distinct) > 2)
    # The middle tenths of a normal distribution are a quarter of its deviation wide.
    spread = 4 * np.diff(np.quantile(distinct, np.linspace(0, 1, 11))).min()
    picks = np.linspace(0, len(distinct) - 1, min(len(distinct), _EXAMPLES)).astype(int)
    return Profile(
        dtype,
        is_integer=is_integer,
        is_measured=bool(is_measured),
        spread=float(spread),
        common=tuple(distinct[counts > max(1, _COMMON_SHARE * len(sample))]),
        examples=tuple(distinct[picks]),
    )


def typed_like(saved: Any, written: Sequence[str], names: Sequence[str]) -> Any:
    """A file's categories in their `saved` type, or else as pandas would read `written` cells."""
    plain = saved.categories.dtype if isinstance(saved, pd.CategoricalDtype) else saved
    values = pd.Series(names, dtype="str")
    values = values.mask(values == "None") if saved is None else values
    truths = {"true": True, "false": False}
    is_text = plain is not None and plain != "category" and plain.kind in "OU"
    if not is_text and set(map(str.casefold, written)) - {"", *MISSING} <= truths.keys():
        values = values.str.casefold().map(truths)
    elif plain is not None and plain != "category" and plain.kind == "M":
        values = pd.to_datetime(values, format="ISO8601").astype(plain)
    elif not is_text and (numbers := pd.to_numeric(values, errors="coerce")).notna().all():
        values = numbers if plain is None or plain == "category" else numbers.astype(plain)
    elif values.isin(["True", "False"]).any():
        values = _as_written(values, written)
    if saved is not None and saved == "category":
        own = saved.categories if isinstance(saved, pd.CategoricalDtype) else pd.Index([])
        order = [*own, *values[~values.isin(own)]]
        ordered = getattr(saved, "ordered", False)
        return _WithGap(pd.Categorical(values, order, ordered))
    return _WithGap(values.array)


class _WithGap:
    """An empty cell would turn integers into floats, so it is added only where one occurs."""

    def __init__(self, values: Any, gap: Any = None) -> None:
        is_numpy = isinstance(values, pd.arrays.NumpyExtensionArray)
        self.values, self.gap = np.asarray(values) if is_numpy else values, gap

    def take(self, codes: np.ndarray) -> Any:
        taken = pd.api.extensions.take(self.values, codes, allow_fill=True)
        if self.gap is not None and taken.dtype == object:
            taken[codes < 0] = self.gap[0]
        return taken


def _as_written(values: pd.Series, written: Sequence[str]) -> pd.Series:
    """YAML reads a listed `yes` or `no` as a boolean, which the model has never seen."""
    values = values.copy()
    for cell, code in zip(written, categories.codes(pd.Series(written), list(values)), strict=True):
        if code >= 0 and values[int(code)] in ("True", "False"):
            values[int(code)] = cell
    return values


def _as_frame(rows: Any) -> pd.DataFrame:
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        rows = pd.DataFrame(rows)
    if not isinstance(rows, pd.DataFrame) or rows.empty:
        raise MutamorphError("rows: give a pandas DataFrame with at least one row and column.")
    if len(repeated := rows.columns[rows.columns.duplicated()]):
        raise MutamorphError(f"rows: two columns are named '{repeated[0]}'. Rename one.")
    return rows


def _numbers(cells: pd.Series) -> tuple[Column, np.ndarray] | None:
    if cells.dtype.kind not in "iuf":
        return None
    values, is_integer = cells.to_numpy(np.float64, na_value=np.nan), cells.dtype.kind != "f"
    if is_integer and (np.abs(values) >= _EXACT_INTEGERS).any():
        return None
    profile = number_profile(values, cells.dtype, is_integer)
    return replace(number_column(str(cells.name), values), profile=profile), values


def _categories(cells: pd.Series) -> tuple[Column, np.ndarray]:
    """Anything but a number, such as a date, is a value that is handed on as it is."""
    has_codes = isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind == "b"
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy()
        values = pd.Categorical.from_codes(range(len(cells.cat.categories)), dtype=cells.dtype)
    elif cells.dtype.kind == "b":
        codes, values = cells.to_numpy(np.int8, na_value=-1), pd.array([False, True], cells.dtype)
    else:
        try:
            codes, distinct = cells.factorize(sort=True)
        except TypeError:
            raise MutamorphError(
                f"rows: the cells of '{cells.name}' cannot be compared. Give it one plain type."
            ) from None
        values = pd.array(distinct, cells.dtype)
    # A pipeline tells None from NaN.
    own = _WithGap(values, cells[codes < 0].iloc[:1].tolist() or None)
    used = np.flatnonzero(np.bincount(codes[codes >= 0]))
    examples = tuple(used.tolist() if len(used) > 1 else range(len(values)))
    profile = Profile(typed=lambda _: own, has_known_codes=has_codes, examples=examples)
    return Column(str(cells.name), tuple(map(str, values)), profile=profile), codes


def _as_type(values: np.ndarray, column: Column) -> Any:
    if (dtype := column.profile.dtype) is None:
        raise MutamorphError(
            f"The file holds '{column.name}' as text or as a category. Add it to data.categorical."
        )
    dtype = pd.api.types.pandas_dtype(dtype)
    if dtype.kind != "f":
        bounds = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        gaps = np.isnan(values) & isinstance(dtype, np.dtype)
        # Better another type than another number.
        if (gaps | (np.floor(values) < values)).any():
            return values
        if ((values < bounds.min) | (values > bounds.max)).any():
            dtype = np.dtype(np.int64) if isinstance(dtype, np.dtype) else pd.Int64Dtype()
    if isinstance(dtype, np.dtype):
        return values.astype(dtype, copy=False)
    return pd.Series(values).astype(dtype)
