"""Searches on one lab's models, and what its judges make of them. Inputs and costs are kept."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.mutation_lab import Lab
from mutamorph.data.images import to_pillow
from mutamorph.stages.evolve.archives import read_inputs
from mutamorph.stages.evolve.found import Seeds
from mutamorph.stages.evolve.judging import errors_of, stored_trials
from mutamorph.stages.evolve.pool import Pool, Validity, choose_pool, load_validity, read_seeds
from mutamorph.stages.evolve.searches import Searches
from mutamorph.stages.evolve.searching import search_targets
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.evolve.verdicts import Tribunal
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL
from mutamorph.stages.mutation.scoring import redundant_mutants
from mutamorph.stages.mutation.statistics import compare
from mutamorph.stages.rank.result import fit_ranker, load_ranker
from mutamorph.validity.fitting import fit_validator

CONTROL_TRIALS = 400


class Experiment:
    def __init__(self, lab: Lab, config: EvolveConfig) -> None:
        self.lab, self.config, self.split = lab, config, config.pool or "train"
        self.folder = lab.folder / "evolve" / self.split
        self.targets = [name for name in lab.targets().values() if name]
        suites = [lab.analysis.kills(suite) for suite in ("train", "weak")]
        tried = [name for search in lab.plan.searches.values() for name in search.tried(suites)]
        self.tribunal = Tribunal(lab.analysis, lab.plan, self.targets, tried)
        self.missed = self.tribunal.missed()
        # In the paper's leave-one-out, its target stands for a whole range.
        listed = {name for search in lab.plan.searches.values() for name in search.mutants}
        mutants = [name for name in self.missed if name in {*listed, *self.targets}]
        spare = redundant_mutants(lab.analysis, mutants)
        self.left_out = [name for name in mutants if name not in spare]

    @cached_property
    def is_valid(self) -> Validity:
        home = self.folder.parent
        files = [home / "validator.safetensors", home / "calibration.parquet"]
        if not files[1].exists():
            fit_validator(self.lab.subject.inputs("train"), "auto", 1, 0, *files)
        return load_validity(files, self.config.false_alarm)

    @cached_property
    def pool(self) -> Pool:
        subject, ranker = self.lab.subject, self.folder.parent / "ranker"
        if not (path := self.folder / "pool.parquet").exists():
            if not (ranker / "ranker.json").exists():
                fit_ranker(subject).save(ranker)
            choose_pool(
                subject,
                self.lab.guides(ORIGINAL),
                lambda data, rows: load_ranker(ranker).score(subject, data, rows),
                self.is_valid,
                split=self.split,
                size=self.config.pool_size,
                shortlist=self.config.guided.shortlist,
                tolerance=None,
            ).write(path)
        return Pool.read(path)

    def searches(self) -> Searches:
        """New ones for each run, which then pays for all its screening."""
        guides = map(self.lab.guides, (ORIGINAL, CONTROL))
        return Searches(self.lab.subject, self.pool, *guides, self.is_valid, self.config)

    def warm_up(self) -> None:
        """Loads the compiled rasteriser and torch's kernels before anything is timed."""
        self.searches().run("guided", CONTROL, self.lab.guides(CONTROL), 0)

    def search(self, method: str, run: int, fresh: bool) -> None:
        table = self._table(method, run)
        if fresh or not table.exists():
            names, folder = [*self.targets, CONTROL], table.with_suffix("")
            search_targets(
                self.searches(), method, run, names, self.lab.guides, table=table, folder=folder
            )

    def measure(self, method: str, run: int) -> pd.DataFrame:
        """A row a target. K's bisections train what they need."""
        path = self._table(method, run)
        (trial,), (table, inputs, notes) = stored_trials([path], self.lab.judges), read_inputs(path)
        valid = table.to_pandas().groupby("target").valid.mean()
        left_out = pd.DataFrame(
            self.tribunal.leave_one_out(trial, self.missed), columns=["mutant", "killed"]
        )
        killed = left_out.set_index("mutant").killed
        rows = list(self.tribunal.runs(trial, 0))
        for row in rows:
            own = trial.made_for([name := row["mutant"]])
            row |= notes["costs"][name] | {
                "left_out": killed[name],
                "original_right": _right(errors_of(self.lab.originals(), inputs[own])),
                "mutant_right": _right(trial.errors(name)[:, own]),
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
        totals = [self._weak_totals + errors_of(self.lab.originals(), own).sum(1) for own in found]
        drawn = (rng.permutation(totals[trial % runs]) for trial in range(CONTROL_TRIALS))
        killing = self.lab.config.killing
        return float(np.mean([compare(d[:judges], d[-judges:], killing).killed for d in drawn]))

    def sheet(self, method: str, path: Path) -> None:
        """Two rows a target: the first run's seeds, and below them the new inputs."""
        tiles = []
        for name in self.targets:
            own = self.inputs(method, 1, name)[:20]
            seeds = read_seeds(self.lab.subject.dataset(self.split), own.rows, self.pool.shape)
            tiles += [seeds.images.numpy(), own.images.numpy()]
        rows = [np.pad(row, [(0, 20 - len(row)), (0, 0), (0, 0), (0, 0)]) for row in tiles]
        picture = to_pillow(np.concatenate([np.concatenate(row, 2) for row in rows], 1))
        picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.NEAREST).save(path)

    @cached_property
    def _weak_totals(self) -> np.ndarray:
        test = self.lab.subject.dataset("test")
        weak = read_seeds(test, self.lab.weak, self.pool.shape)
        return errors_of(self.lab.originals(), weak).sum(1)

    def _table(self, method: str, run: int) -> Path:
        return self.folder / method / f"{run}.parquet"

    def inputs(self, method: str, run: int, name: str) -> Seeds:
        table, inputs, _ = read_inputs(self._table(method, run))
        return inputs[np.array(table["target"], object) == name]


def _right(errors: np.ndarray) -> float:
    return 1 - errors.mean() if errors.size else np.nan
