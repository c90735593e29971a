"""The few relations that cover most fault types: chosen on half the sources, tried on the rest."""

import heapq
from collections.abc import Sequence

import numpy as np
import pandas as pd
import yaml

from mutamorph.core.distinct import distinct
from mutamorph.core.seeding import derive_seed
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.evidence import Evidence
from mutamorph.stages.study.settings import SuiteConfig

_HEADER = """\
# The recommended suite: a fast gate for CI. Copy this file out of results/, and name it after
# your config: --configfile mutamorph.yaml suite.yaml. These relations were picked because they
# fail, so their failure rate is higher than the full study's. Set check.max_failure_rate from it.
"""


def first_half(sources: int, seed: int) -> np.ndarray:
    order = np.random.default_rng(derive_seed(seed, "suite")).permutation(sources)
    return order % 2 == 0


def recommend(evidence: Evidence, config: SuiteConfig, seed: int) -> pd.DataFrame:
    """A row for each relation, in the order of choice, with the coverage of the suite so far."""
    half, nodes = first_half(evidence.sources, seed), range(1, evidence.tree.size)
    types = _Findings([evidence.types(node, half) for node in nodes])
    chosen = types.cover(config) or list(range(min(config.size, len(nodes))))
    table = {"relation": [evidence.tree.names[1 + index] for index in chosen]}
    columns = {"chosen_on": types.coverage(chosen)}
    for name, found in (("types", evidence.types), ("sources", evidence.failing)):
        held_out = _Findings([found(node, ~half) for node in nodes])
        columns[f"held_out_{name}"] = held_out.coverage(chosen)
        columns[f"random_{name}"] = held_out.random_coverage(len(chosen))
    return pd.DataFrame({"rank": np.arange(1, len(chosen) + 1), **table, **columns})


def fragment(composites: Sequence[str], relations: RelationsConfig, subject: str | None) -> str:
    """With a `subject`, the relations apply to that one only."""
    steps = {step for composite in composites for step in composite.split("+")}
    used = [r for r in relations.use or [] if r.name in steps]
    written = [relation.model_dump(mode="json", exclude_defaults=True) for relation in used]
    section = {
        "use": [one["name"] if len(one) == 1 else one for one in written],
        "composites": list(composites),
        "max_side": relations.max_side,
    }
    config: dict = {"relations": section}
    config = {"stages": ["failures"], **({"subjects": {subject: config}} if subject else config)}
    return _HEADER + yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


class _Findings:
    """What each relation finds, numbered from 0."""

    def __init__(self, found: list[np.ndarray]) -> None:
        every = distinct(np.concatenate(found))
        self.count = len(every)
        self.found = [np.searchsorted(every, own).astype(np.int32) for own in found]

    def cover(self, config: SuiteConfig) -> list[int]:
        """Greedy. A gain can only shrink, so few need to be counted again. Ties go to the first."""
        is_missing, chosen = np.ones(self.count, bool), list[int]()
        gains = sorted((-len(own), index) for index, own in enumerate(self.found))
        covered = 0
        while len(chosen) < config.size and covered < config.coverage * self.count:
            _, index = heapq.heappop(gains)
            gain = int(is_missing[self.found[index]].sum())
            if gains and (-gain, index) > gains[0]:
                heapq.heappush(gains, (-gain, index))
            else:
                is_missing[self.found[index]] = False
                covered += gain
                chosen.append(index)
        return chosen

    def coverage(self, chosen: list[int]) -> np.ndarray:
        is_found, counts = np.zeros(self.count, bool), []
        for index in chosen:
            is_found[self.found[index]] = True
            counts.append(is_found.sum())
        return np.array(counts) / (self.count or np.nan)

    def random_coverage(self, size: int) -> np.ndarray:
        """The exact mean over all suites of 1 to `size` relations."""
        # How many findings 0, 1, 2, ... of the relations make.
        findings = np.bincount(np.bincount(np.concatenate(self.found)))
        finders, drawn = np.arange(len(findings)), np.arange(size)[:, None]
        missed = (1 - finders / (len(self.found) - drawn)).clip(0).cumprod(0)
        return (1 - missed) @ findings / (self.count or np.nan)
