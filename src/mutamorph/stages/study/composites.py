"""What a composite finds beyond its components, and how much its order matters."""

from functools import cache

import numpy as np
import pandas as pd

from mutamorph.core.distinct import distinct
from mutamorph.stages.study.evidence import Evidence

GAINS = ["dfr_best", "dfr_mean", "dft_best", "dft_mean"]
OVERLAP = {
    "types_new": "composite only",
    "types_with_strongest": "composite and strongest component",
    "types_with_others": "composite and other components",
    "types_missed_strongest": "strongest component, not composite",
    "types_missed_others": "other components only",
}
ALL_COMPOSITES = "composites"


def gains(values: pd.Series, prefix: str) -> pd.DataFrame:
    """Each composite's value minus the highest and the mean of its components'.

    `values` is indexed by relation. Both are missing where a component was not tested.
    """
    steps = values.index.to_series().str.split("+")
    parts = steps.explode().map(values).astype(float).groupby(level=0, sort=False)
    is_known = (steps.map(len) > 1) & (parts.count() == parts.size())
    both = {f"{prefix}_best": values - parts.max(), f"{prefix}_mean": values - parts.mean()}
    return pd.DataFrame(both).where(is_known, axis=0)


def composite_table(relations: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """From the rows of `relations.parquet`."""
    table = relations.set_index("relation")
    table.insert(1, "components", [evidence.set_name(n) for n in range(1, evidence.tree.size)])
    table["valid_share"] = table["valid"] / table["pairs"]
    table["fault_type_share"] = table["fault_types"] / max(1, len(evidence.all_types))
    parts = [gains(table["failure_rate"], "dfr"), gains(table["fault_type_share"], "dft")]
    return pd.concat(
        [table, *parts, _overlap(evidence).set_axis(table.index)], axis=1
    ).reset_index()


def by_strength(composites: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Means for each strength, and in a last row over all composites."""
    longer = composites[composites["strength"] > 1].assign(strength=ALL_COMPOSITES)
    rows = pd.concat([composites.astype({"strength": str}), longer])
    groups = rows.groupby("strength", sort=False)
    return (
        groups[columns]
        .mean()
        .assign(relations=groups.size())[["relations", *columns]]
        .reset_index()
    )


def by_order(composites: pd.DataFrame) -> pd.DataFrame:
    """For each set of components, the mean and deviation (divisor n) over its orderings."""
    longer = composites[composites["strength"] > 1].set_index("relation")
    sets = longer.groupby(["components", "strength"], sort=False)
    rates, columns = sets["failure_rate"], ["failure_rate", *GAINS]
    orderings = {"orderings": sets.size(), "most_failing": rates.idxmax()}
    orderings |= {"highest_rate": rates.max(), "least_failing": rates.idxmin()}
    table = pd.DataFrame(orderings | {"lowest_rate": rates.min()})
    spread = [sets[columns].mean(), sets[columns].std(ddof=0).add_suffix("_std")]
    return pd.concat([table, *spread], axis=1).reset_index()


def _overlap(evidence: Evidence) -> pd.DataFrame:
    """The five regions of the Venn diagram; the strongest component lies within all of them."""

    @cache
    def of_components(*nodes: int) -> tuple[np.ndarray, np.ndarray]:
        each = [evidence.types(node) for node in nodes]
        return max(each, key=len), distinct(np.concatenate(each))

    counts = np.full((evidence.tree.size, len(OVERLAP)), np.nan)
    for node in range(1, evidence.tree.size):
        if components := evidence.components(node):
            own, (strongest, every) = evidence.types(node), of_components(*components)
            first, either = _shared(own, strongest), _shared(own, every)
            missed = len(strongest) - first
            others = len(every) - either - missed
            counts[node] = len(own) - either, first, either - first, missed, others
    return pd.DataFrame(counts[1:], columns=list(OVERLAP))


def _shared(first: np.ndarray, second: np.ndarray) -> int:
    """Both are sorted and distinct."""
    return int((np.searchsorted(second, first, "right") - np.searchsorted(second, first)).sum())
