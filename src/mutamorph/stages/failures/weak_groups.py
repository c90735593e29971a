"""Groups of inputs that fail clearly more often than the others.

Among many groups some always look bad by chance. So one half of the sources names a few, and
only those are tested, on the other half.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.intervals import pooled_share
from mutamorph.core.paired import holm
from mutamorph.core.words import clip

LEVEL = 0.04
"""The most that the chance can be of reporting any group, if none is weak."""
_MOST_TESTED, _FEWEST_MEMBERS, _LEAST_Z, _LEAST_ODDS = 6, 5, 2, 1.5
_FEW_VALUES, _MOST_VALUES, _MOST_NAME = 12, 1000, 60
_SPANS = [(0, 0.1), (0, 0.25), (0, 0.5), (0.25, 0.5), (0.5, 0.75), (0.5, 1), (0.75, 1), (0.9, 1)]


def weak_groups(
    sources: pd.DataFrame, traits: Mapping[str, pd.Series], seed: int
) -> list[dict[str, Any]]:
    """A trait is indexed by source, and may name a source twice or leave it out."""
    failures, tested = (sources[count].to_numpy() for count in ("failures", "tested"))
    shares = failures / np.maximum(tested, 1)
    is_first = np.random.default_rng(seed).permutation(len(sources)) % 2 == 0
    first, second = (half & (tested > 0) for half in (is_first, ~is_first))
    if not first.any():
        return []
    # An input is fragile if it fails more often than some share. Each group gets its best one.
    fragile = [shares > cut for cut in np.unique([0, *np.quantile(shares[first], [0.5, 0.8])])]
    named = []
    for trait, values in traits.items():
        known = np.zeros(len(sources), bool)
        known[values.index] = True
        named += [(*one, known) for one in _suspects(trait, values, fragile, first & known)]
    named = sorted(named, key=lambda suspect: -suspect[0])[:_MOST_TESTED]
    p_values = holm(np.array([_p_value(rows, hit, second & k) for _, _, rows, hit, k in named]))
    found = []
    for (_, name, members, _, known), p_value in zip(named, p_values, strict=True):
        rest = np.setdiff1d(np.flatnonzero(known), members)
        own, others = (pooled_share(failures[part], tested[part]) for part in (members, rest))
        odds = own.value * (1 - others.value), others.value * (1 - own.value)
        if p_value <= LEVEL and odds[0] > _LEAST_ODDS * odds[1]:
            rates = {"rate": vars(own), "others": others.value, "p_value": float(p_value)}
            found.append({"group": name, "inputs": len(members), **rates})
    return sorted(found, key=lambda group: -group["rate"]["value"])


def _suspects(
    trait: str, values: pd.Series, fragile: list[np.ndarray], half: np.ndarray
) -> list[tuple[float, str, np.ndarray, np.ndarray]]:
    """Each with its z-score, its name, its members and which sources count as fragile."""
    total, found = half.sum(), []
    bases = [hits[half].sum() / max(1, total) for hits in fragile]
    is_ranged = values.dtype.kind in "fi" and values.nunique() > _FEW_VALUES
    for name, members in (_ranges if is_ranged else _values)(trait, values):
        seen = members[half[members]]
        if not _FEWEST_MEMBERS <= len(seen) <= total - _FEWEST_MEMBERS:
            continue
        spread = len(seen) * (1 - len(seen) / total)
        scores = [
            (hits[seen].sum() - len(seen) * base) / max(spread * base * (1 - base), 1e-9) ** 0.5
            for hits, base in zip(fragile, bases, strict=True)
        ]
        if max(scores) >= _LEAST_Z:
            found.append((max(scores), name, members, fragile[np.argmax(scores)]))
    # Ranges of one number overlap, so only the best is a finding.
    return sorted(found, key=lambda suspect: -suspect[0])[: 1 if is_ranged else _MOST_TESTED]


def _values(trait: str, values: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    parts = values.groupby(values.to_numpy(), dropna=False).indices.items()
    for value, places in sorted(parts, key=lambda part: -len(part[1]))[:_MOST_VALUES]:
        words = "missing" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else value
        yield f"{clip(trait, _MOST_NAME)}: {clip(words, _MOST_NAME)}", values.index.values[places]


def _ranges(trait: str, values: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    numbers, sources, name = values.to_numpy(float), values.index.values, clip(trait, _MOST_NAME)
    yield f"{name}: missing", sources[np.isnan(numbers)]
    for span in _SPANS:
        low, high = np.nanquantile(numbers, span, method="nearest")
        start, end = (f"{edge:,.0f}" if abs(edge) >= 100 else f"{edge:.3g}" for edge in (low, high))
        words = f"{name} {start} to {end}"
        if span[0] == 0 or span[1] == 1:
            words = f"low {name}: up to {end}" if span[0] == 0 else f"high {name}: from {start}"
        yield words, sources[(low <= numbers) & (numbers <= high)]


def _p_value(members: np.ndarray, fragile: np.ndarray, half: np.ndarray) -> float:
    """Fisher's exact test, one-sided. Importing that of scipy.stats would take half a second."""
    from scipy.special import betaln

    def log_choices(n: int, k: Any) -> Any:
        return -np.log(n + 1) - betaln(n - k + 1, k + 1)

    seen, total, hits = members[half[members]], half.sum(), fragile[half].sum()
    more = np.arange(fragile[seen].sum(), min(hits, len(seen)) + 1)
    ways = log_choices(hits, more) + log_choices(total - hits, len(seen) - more)
    return float(np.exp(ways - log_choices(total, len(seen))).sum())
