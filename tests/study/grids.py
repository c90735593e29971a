"""Random verdicts for every task, and plain loops to check the analyses against."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from mutamorph.core.tasks.regression import Regression
from mutamorph.core.tasks.table import TASKS
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.evidence import Evidence

NAMES = ["blur", "shear", "rotation", "contrast"]
LISTED = ["blur", "shear", "blur+blur", "shear+blur", "rotation+blur", "blur+rotation+shear+blur"]


@dataclass
class Study:
    criteria: Criteria
    blocks: list
    evidence: Evidence
    valid: dict
    """By relation, its valid sources."""
    faults: dict
    """By relation and failing source, the fault type."""

    def types(self, relation, among=None):
        return {t for s, t in self.faults[relation].items() if among is None or s in among}

    def relations(self):
        rows = [
            (
                r,
                r.count("+") + 1,
                self.evidence.sources,
                len(self.valid[r]),
                len(f),
                len(self.types(r)),
            )
            for r, f in self.faults.items()
        ]
        columns = ["relation", "strength", "pairs", "valid", "failures", "fault_types"]
        table = pd.DataFrame(rows, columns=columns)
        return table.assign(failure_rate=table["failures"] / table["pairs"])


def random_study(task, composites, sources, share, seed):
    random = np.random.default_rng(seed)
    config = RelationsConfig(use=NAMES, strength=3, composites=composites)
    judged = Regression(0.5, 1.0) if task == "regression" else TASKS[task]
    criteria = Criteria(judged, config, None if task == "regression" else list("abcd"), 0.8)
    shape = (sources, criteria.tree.size)
    grid = {
        "classification": random.integers(4, size=shape),
        "multilabel": random.random((*shape, 3)) < 0.5,
        "regression": random.normal(size=(*shape, 1)),
    }[task]
    rows, nodes = np.nonzero(random.random(shape) >= share)
    grid[rows, nodes] = grid[rows, 0]
    scores = random.random(shape)
    blocks = [
        criteria.judge(p, grid[p], scores[p])
        for p in np.array_split(np.arange(sources), 3)
        if len(p)
    ]
    valid, faults = {}, {}
    for node, name in list(enumerate(criteria.tree.names))[1:]:
        valid[name] = {s for s in range(sources) if scores[s, node] <= 0.8}
        faults[name] = {
            s: tuple(np.rint(grid[s, [0, node]].astype(float)).ravel())
            for s in sorted(valid[name])
            if np.abs(grid[s, 0] * 1.0 - grid[s, node]).max() > 0.5
        }
    counts = np.array([0, *map(len, faults.values())])
    return Study(criteria, blocks, Evidence(criteria, blocks, sources, counts), valid, faults)


studies = st.builds(
    random_study,
    st.sampled_from(["classification", "multilabel", "regression"]),
    st.sampled_from([None, LISTED, NAMES, ["blur+shear"]]),
    st.sampled_from([1, 7, 30]),
    st.sampled_from([0, 0.1, 0.6]),
    st.integers(0, 99),
)
