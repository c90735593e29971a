"""Which cells of a trace are numbers, and which are text."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.errors import MutamorphError

Refusal = Callable[[int, str], MutamorphError]
"""Makes the error for a problem in a row, with its file and line."""

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
_TRUTH_WORDS = pa.array(["false", "true"])
_PROBE = 64


def parse_values(cells: pa.Array) -> tuple[np.ndarray, pa.Array | None]:
    """The number in each cell (else NaN), and its text (else null; None if there is no text).

    `true` and `false` are both: 1 and 0 to rules, and words to Python functions.
    """
    with suppress(pa.ArrowInvalid):
        # A cast pays for every cell that fails, so a few cells are tried first.
        cells[:_PROBE].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False), None
    encoded = cells.dictionary_encode()
    words = pc.replace_substring_regex(encoded.dictionary, r"""^(?:"(.*)"|'(.*)')$""", r"\1\2")
    signed = pc.replace_substring(words, "\N{MINUS SIGN}", "-")
    numeric = pc.match_substring_regex(signed, _NUMBER)
    truth = pc.index_in(pc.utf8_lower(words), _TRUTH_WORDS).cast(pa.float64())
    numbers = pc.coalesce(pc.if_else(numeric, signed, None).cast(pa.float64()), truth)
    texts = pc.if_else(numeric, None, words).take(encoded.indices).cast(pa.large_string())
    numbers = numbers.take(encoded.indices).to_numpy(zero_copy_only=False)
    return numbers, texts if texts.null_count < len(texts) else None


def spell_values(numbers: np.ndarray, texts: pa.Array | None) -> pa.Array:
    """The shortest spelling that reads back the same: 1, not 1.0."""
    spelt = pa.array(numbers).cast(pa.large_string())
    return spelt if texts is None else pc.coalesce(texts, spelt)


def plain_values(numbers: np.ndarray, texts: pa.Array | None) -> np.ndarray:
    """Python floats and strings, in an array of objects."""
    plain = numbers.astype(object)
    if texts is not None:
        plain[np.asarray(texts.is_valid())] = texts.drop_null().to_numpy(zero_copy_only=False)
    return plain


def split_items(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Cells that hold several values: where each cell's items start, and all the items."""
    lists = pc.utf8_split_whitespace(cells)
    return lists.offsets.to_numpy(), lists.flatten()


def join_items(offsets: np.ndarray, items: pa.Array) -> pa.Array:
    lists = pa.LargeListArray.from_arrays(offsets, items)
    return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))


def join_cells(*parts: pa.Array | str) -> pa.Array:
    wide = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, "")]
    return pc.binary_join_element_wise(*wide)
