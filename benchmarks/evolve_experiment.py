"""Searches on one lab's models, and what its judges make of them. Inputs and costs are kept."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.mutation_lab import Lab
from mutamorph.data.images import to_pillow
from mutamorph.models.ensemble import Ensemble
from mutamorph.models.model import Model
from mutamorph.stages.evolve.archives import inputs_of
from mutamorph.stages.evolve.found import Inputs
from mutamorph.stages.evolve.kills import KillAnalysis
from mutamorph.stages.evolve.pool import Pool, choose_pool, read_seeds
from mutamorph.stages.evolve.scoring import measured_runs
from mutamorph.stages.evolve.search import InputSearch
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL
from mutamorph.stages.mutation.scoring import redundant_mutants
from mutamorph.stages.mutation.statistics import compare
from mutamorph.tables import ResultTable
from mutamorph.validity.settings import ValidityConfig
from mutamorph.validity.validity import Validity

CONTROL_TRIALS = 400


class Experiment:
    def __init__(self, lab: Lab, config: EvolveConfig, guides: int) -> None:
        """The searches see the first `guides` of each configuration. All pick the weak set."""
        self.lab, self.config, self.split, self.guides = lab, config, config.pool, guides
        self.data = lab.subject.dataset(self.split)
        self.folder = lab.folder / "searches" / f"{self.split}-{guides}"
        self.targets = [name for name in lab.targets().values() if name]
        suites = [lab.analysis.kills(suite) for suite in ("train", "weak")]
        tried = [name for search in lab.space.searches.values() for name in search.tried(suites)]
        self.kills = KillAnalysis(lab.analysis, self.targets, tried)
        self.missed = self.kills.missed(lab.analysis.kills("weak"))
        # In the paper's leave-one-out, its target stands for a whole range.
        listed = {name for search in lab.space.searches.values() for name in search.mutants}
        mutants = [name for name in self.missed if name in {*listed, *self.targets}]
        spare = redundant_mutants(lab.analysis, mutants)
        self.left_out = [name for name in mutants if name not in spare]

    @cached_property
    def validity(self) -> Validity:
        config = ValidityConfig(false_alarm=self.config.false_alarm)
        return Validity.fit(self.lab.subject.inputs("train"), config, 0)

    @cached_property
    def pool(self) -> Pool:
        return choose_pool(self.lab.subject, self.lab.guides(ORIGINAL), self.validity, self.config)

    def new_search(self, method: str, run: int) -> InputSearch:
        def guides_of(name: str) -> list[Model]:
            return self.lab.guides(name)[: self.guides]

        subject = self.lab.subject
        return InputSearch(subject, self.pool, guides_of, self.validity, self.config, method, run)

    def warm_up(self) -> None:
        """Loads torch's kernels before anything is timed."""
        self.new_search("guided", 0).against(CONTROL)

    def search(self, method: str, run: int, fresh: bool) -> None:
        if fresh or not (self._table(method, run)).exists():
            found = self.new_search(method, run).against_all([*self.targets, CONTROL])
            found.save(self._table(method, run))

    def measure(self, method: str, number: int) -> pd.DataFrame:
        """A row a target. K's bisections train what they need."""
        table = ResultTable.load(self._table(method, number))
        (run,), inputs = (
            measured_runs([table], self.data, self.lab.judges),
            inputs_of(table, self.data),
        )
        valid = table.frame.groupby("target").valid.mean()
        left_out = pd.DataFrame(
            self.kills.leave_one_out(run, self.missed), columns=["mutant", "killed"]
        )
        killed = left_out.set_index("mutant").killed
        rows = list(self.kills.by_target(run, 0))
        for row in rows:
            own = run.made_for([name := row["mutant"]])
            row |= table.notes["costs"][name] | {
                "left_out": killed[name],
                "original_right": _right(self._fault_free_errors(inputs[own])),
                "mutant_right": _right(run.errors(name)[:, own]),
                "valid": valid.get(name, np.nan),
            }
        return pd.DataFrame(rows).assign(
            seed=self.lab.seed,
            left_out_paper=killed[self.left_out].mean(),
            left_out_all=killed.mean(),
        )

    def control_kills(self, method: str, runs: int) -> float:
        """The share of trials that kill, with both sides' judges redrawn from the fault-free."""
        judges, rng = self.lab.config.judges, np.random.default_rng(0)
        found = [self.inputs(method, run, CONTROL) for run in range(1, runs + 1)]
        totals = [self._weak_totals + self._fault_free_errors(own).sum(1) for own in found]
        drawn = (rng.permutation(totals[each % runs]) for each in range(CONTROL_TRIALS))
        killing = self.lab.config.killing
        return float(np.mean([compare(d[:judges], d[-judges:], killing).killed for d in drawn]))

    def sheet(self, method: str, path: Path) -> None:
        """Two rows a target: the first run's seeds, and below them the new inputs."""
        tiles = []
        for name in self.targets:
            own = self.inputs(method, 1, name)[:20]
            seeds = read_seeds(self.data, own.rows, self.pool.shape)
            tiles += [seeds.images.numpy(), own.images.numpy()]
        rows = [np.pad(row, [(0, 20 - len(row)), (0, 0), (0, 0), (0, 0)]) for row in tiles]
        picture = to_pillow(np.concatenate([np.concatenate(row, 2) for row in rows], 1))
        picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.NEAREST).save(path)

    @cached_property
    def _weak_totals(self) -> np.ndarray:
        test = self.lab.subject.dataset("test")
        weak = read_seeds(test, self.lab.weak, self.pool.shape)
        return self._fault_free_errors(weak).sum(1)

    def _table(self, method: str, run: int) -> Path:
        return self.folder / method / f"{run}.parquet"

    def inputs(self, method: str, run: int, name: str) -> Inputs:
        table = ResultTable.load(self._table(method, run))
        return inputs_of(table, self.data)[np.flatnonzero(table.frame.target == name)]

    def _fault_free_errors(self, inputs: Inputs) -> np.ndarray:
        return Ensemble(self.lab.originals()).errors_on(inputs.images, inputs.labels)


def _right(errors: np.ndarray) -> float:
    return 1 - errors.mean() if errors.size else np.nan
