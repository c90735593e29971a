"""Picks the failures for a gallery, in one pass over a table of any size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.stages.failures.result import CONFIDENT
from mutamorph.tables import ResultTable

_BATCH_ROWS = 2**18
_FAVOUR = 0.25


def candidates(
    failures: ResultTable, relations: pd.DataFrame, featured: Sequence[str], most: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One of each source's shortest failures, and up to `most` of each featured relation.

    Both are random and in random order, but favour mild levels and confident breaks.
    """
    names, strengths = pa.array(relations["relation"]), relations["strength"].to_numpy()
    is_featured = relations["relation"].isin(featured).to_numpy()
    levels = relations["level"].fillna(1).to_numpy(float)
    random = np.random.default_rng(seed)
    empty = failures.schema.empty_table().append_column("draw", pa.array([], pa.float64()))
    shortest, of_featured = [empty], empty
    for batch in failures.batches(_BATCH_ROWS):
        nodes = pc.index_in(batch["relation"], names).to_numpy()
        draws = random.random(len(batch)) * _handicaps(batch) * (levels / levels.max())[nodes]
        rows = pa.Table.from_batches([batch]).append_column("draw", [draws])
        shortest.append(rows.take(_lowest(batch["source"].to_numpy(), strengths[nodes] + draws)))
        of_featured = pa.concat_tables([of_featured, rows.filter(is_featured[nodes])])
        of_featured = _first_of_each(of_featured.sort_by("draw"), most)
    # A source's rows may lie in two batches.
    found = pa.concat_tables(shortest).to_pandas()
    found["strength"] = found["relation"].str.count(r"\+")
    found = found.sort_values(["strength", "draw"]).drop_duplicates("source")
    return found.drop(columns="strength"), of_featured.to_pandas()


def spread(
    shortest: pd.DataFrame, of_featured: pd.DataFrame, groups: pd.Series, most: int
) -> pd.DataFrame:
    """Relations and classes take turns, so that any first part of the result is varied too."""
    by_class = shortest.join(groups.rename("group"), on="source").reset_index(drop=True)
    turns = [_in_turns(of_featured, "relation"), _in_turns(by_class, "group").drop(columns="group")]
    chosen = pd.concat(turns).sort_index(kind="stable")
    chosen = chosen.drop_duplicates(["source", "relation"]).head(most)
    return chosen.iloc[np.argsort(chosen.groupby("source").cumcount(), kind="stable")]


def _handicaps(batch: pa.RecordBatch) -> np.ndarray | float:
    """Factors of at most 1 for the draws, of which the lowest wins."""
    if "effect" not in batch.schema.names:
        return 1.0
    sides = (batch[f"{side}_confidence"] for side in ("source", "followup"))
    is_sure = pc.greater_equal(pc.max_element_wise(*sides), CONFIDENT)
    factors = (
        pc.if_else(is_sure, _FAVOUR, 1),
        pc.if_else(pc.equal(batch["effect"], "broke"), _FAVOUR, 1),
    )
    return pc.multiply(*(factor.fill_null(1) for factor in factors)).to_numpy()


def _lowest(sources: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The row of each run of equal sources that has the lowest key."""
    starts = np.flatnonzero(np.diff(sources, prepend=-1))
    lowest = np.minimum.reduceat(keys, starts)
    return np.flatnonzero(keys == np.repeat(lowest, np.diff(starts, append=len(keys))))


def _first_of_each(rows: pa.Table, most: int) -> pa.Table:
    relations = rows["relation"].to_pandas()
    return rows.filter(pa.array(relations.groupby(relations).cumcount() < most, pa.bool_()))


def _in_turns(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """Each key's first row, the commonest key first; then each key's second row, and so on."""
    parts = rows.groupby(key)
    order = np.lexsort((-parts["source"].transform("size"), parts.cumcount()))
    return rows.iloc[order].reset_index(drop=True)
