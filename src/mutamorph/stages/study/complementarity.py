"""Delta M: how much further a composite's components move a source than the strongest alone."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import gammaln, stdtr

from mutamorph.stages.study.evidence import Evidence
from mutamorph.tables import ResultTable

MEASURES = {"dfr_best": "delta_m_dfr", "dft_best": "delta_m_dft"}
"""Each gain, and the delta M that has the same strongest component."""
_FEWEST_SETS = 3


def correlate(evidence: Evidence, features: ResultTable) -> dict[str, ResultTable]:
    points = features.frame.drop(columns=["source", "relation"]).to_numpy()
    points = points.reshape(evidence.sources, -1, points.shape[1])
    table = delta_m(evidence, points[:, 1:] - points[:, :1])
    return {
        "complementarity": ResultTable.of(table),
        "correlations": ResultTable.of(correlations(table), features.notes),
    }


def delta_m(evidence: Evidence, shifts: np.ndarray) -> pd.DataFrame:
    """A row for each set of components. `shifts` has the axes source, relation and component."""
    tree, total = evidence.tree, max(1, len(evidence.all_types))
    singles = np.flatnonzero(tree.depths[: tree.size] == 1).tolist()
    rates = {n: evidence.failures[n] / max(1, evidence.valid[n].sum()) for n in singles}
    types = {node: len(evidence.types(node)) for node in singles}

    @lru_cache(maxsize=4)
    def distance(*steps: int) -> np.ndarray:
        return np.linalg.norm(shifts[:, steps].sum(1), axis=1)

    def against(node: int, best: int, by_types: bool) -> tuple[float, float]:
        both = evidence.valid[node] & evidence.valid[best]
        if not (count := both.sum()):
            return np.nan, np.nan
        further = distance(*sorted(tree.paths[node])) - distance(*tree.paths[best])
        found = evidence.types if by_types else evidence.failing
        gain = len(found(node, both)) - len(found(best, both))
        return further[both].mean(dtype=float), gain / (total if by_types else count)

    rows = []
    for node in sorted(range(1, tree.size), key=lambda n: (tree.depths[n], sorted(tree.paths[n]))):
        if components := evidence.components(node):
            by_rate = against(node, max(components, key=rates.__getitem__), by_types=False)
            by_types = against(node, max(components, key=types.__getitem__), by_types=True)
            rows.append((evidence.set_name(node), tree.depths[node], *by_rate, *by_types))
    values = [name for gain, delta in MEASURES.items() for name in (delta, gain)]
    table = pd.DataFrame(rows, columns=["components", "strength", *values])
    return table.groupby(["components", "strength"], sort=False).mean().reset_index()


def correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Spearman's rho over the sets of each strength, with the two-sided p-value of its t-test."""
    rows = []
    for strength, sets in table.groupby("strength"):
        for gain, delta in MEASURES.items():
            pairs = sets[[gain, delta]].dropna()
            rho = p_value = np.nan
            if len(pairs) >= _FEWEST_SETS:
                # Equal gains must tie, whatever the order in which their means were summed.
                rho = pairs.round(12).corr("spearman").iloc[0, 1]
                p_value = _p_value(rho, len(pairs))
            rows.append((strength, gain, len(pairs), rho, p_value))
    return pd.DataFrame(rows, columns=["strength", "gain", "sets", "spearman", "p_value"])


def _p_value(rho: float, count: int) -> float:
    """The t-test gives 0 for a perfect rho, which two of the orders reach by chance."""
    t = abs(rho) * np.sqrt((count - 2) / max(1 - rho**2, 1e-300))
    return float(np.maximum(2 * stdtr(count - 2, -t), 2 * np.exp(-gammaln(count + 1))))
