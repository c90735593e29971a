"""Every method behind one call. Nothing here can reach a judge."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from mutamorph.core.errors import MutamorphError
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.models.ensemble import Ensemble
from mutamorph.models.model import Model
from mutamorph.stages.evolve.archives import as_table
from mutamorph.stages.evolve.deepjanus import deepjanus
from mutamorph.stages.evolve.deepmetis import deepmetis
from mutamorph.stages.evolve.dlfuzz import dlfuzz
from mutamorph.stages.evolve.found import Found, Inputs
from mutamorph.stages.evolve.guided import Guided
from mutamorph.stages.evolve.outlines import Outlines
from mutamorph.stages.evolve.pool import Pool, read_seeds, tolerant
from mutamorph.stages.evolve.population import diverse_seeds
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.evolve.warps import Warps
from mutamorph.stages.mutation.result import CONTROL, ORIGINAL
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable
from mutamorph.validity.validity import Validity

_TRACED_SAMPLE = 32
_LARGEST_TRACED_SIDE = 64
# Tracing loses about 0.12 of a handwritten digit's length as a vector, and 0.35 of a garment's.
_MOST_TRACING_LOSS = 0.22
_REGRESSION_GROUPS = 10


class InputSearch:
    """One run of one method. `guides_of` gives a configuration's guides by its name."""

    def __init__(
        self,
        subject: Subject,
        pool: Pool,
        guides_of: Callable[[str], Sequence[Model]],
        validity: Validity,
        config: EvolveConfig,
        method: str,
        run: int = 1,
    ) -> None:
        self.pool, self.guides_of, self.validity, self.config = pool, guides_of, validity, config
        self.data, self.seed, self.run = subject.dataset(pool.split), subject.seed, run
        self.task, self.guides = tolerant(subject.task, pool.tolerance), guides_of(ORIGINAL)
        self.name, (self.method, _, count) = method, method.partition("-1vs")
        self.is_published = self.method not in ("seeds", "guided")
        if self.method in ("guided", "dlfuzz") and "gradients" not in self.guides[0].capabilities:
            raise MutamorphError(
                f"evolve.methods: `{method}` needs gradients, which this `preprocess` function "
                "hides. Write it as `resize`, `crop`, `mean` and `std`, or use the method `seeds`."
            )
        counts = [int(count)] if count else config.deepmetis.instances
        self.consulted = counts[0] if counts and self.method == "deepmetis" else None
        """How many of the mutant's guides the search sees. None is all."""
        self._screened = np.zeros((0, 0))

    def against_all(self, targets: Sequence[str]) -> ResultTable:
        """A row for each new input. DeepJanus never sees a mutant, so it searches once."""
        searched = targets[:1] if self.method == "deepjanus" else targets
        has_own_bar = self.method in ("deepmetis", "deepjanus")
        names = searched if has_own_bar else progress(searched, self.name, unit="mutant")
        found = {name: self.against(name) for name in names}
        found = {name: found.get(name, found[targets[0]]) for name in targets}
        notes = {"suite": self.name, "run": self.run, "genome": self.genome}
        return as_table(found, self.data, self.validity, notes)

    def against(self, name: str) -> Found:
        seeds, config = self._seeds, self.config
        genome_of = Outlines if self.genome == "outline" else Warps
        # The control's guides cannot stand for the original while they play the mutant.
        fault_free = self.guides if name == CONTROL else self._fault_free
        original = Ensemble(self.guides[:1] if self.is_published else fault_free, self.task)
        mutant = Ensemble(self.guides_of(name)[: self.consulted], self.task)
        for model in (*original.models, *mutant.models):
            model.network.requires_grad_(False)
        seed, started = derive_seed(self.seed, "evolve", self.run), time.process_time()
        if not len(seeds):
            found = Found(seeds, np.zeros(0))
        elif self.method == "deepmetis":
            genome = genome_of(seeds.images)
            found = deepmetis(seeds, genome, original, mutant, config.deepmetis, seed)
        elif self.method == "deepjanus":
            found = deepjanus(seeds, genome_of(seeds.images), original, config.deepmetis, seed)
        elif self.method == "dlfuzz":
            found = dlfuzz(seeds, original, mutant, seed)
        else:
            if len(self._screened) < len(fault_free):  # The first target pays for these.
                self._screened = original.margins(seeds.images, seeds.labels).numpy()
            known = self._screened[: len(fault_free)]
            search = Guided(seeds, known, original, mutant, config.guided, derive_seed(seed, name))
            found = search.evolved(self.validity) if self.method == "guided" else search.seeds()
        passes = original.passes + mutant.passes
        return replace(found, cost={"passes": passes, "seconds": time.process_time() - started})

    @cached_property
    def genome(self) -> str:
        channels, *sides = self.pool.shape
        if not self.is_published:
            return "warp"
        if self.config.genome == "outline" and channels != 1:
            raise MutamorphError("evolve.genome: `outline` traces grey images only. Use `warp`.")
        if self.config.genome != "auto":
            return self.config.genome
        if channels != 1 or max(sides) > _LARGEST_TRACED_SIDE:
            return "warp"
        rows = self.pool.rows[:: -(-len(self.pool.rows) // _TRACED_SAMPLE)]
        images = read_seeds(self.data, rows, self.pool.shape).images
        traced = Outlines(images, binarise=False)
        lost = images / 255 - traced.draw(torch.from_numpy(traced.start), np.arange(len(images)))
        loss = lost.flatten(1).norm(dim=1) / (images / 255).flatten(1).norm(dim=1)
        is_light_on_dark = (images >= 128).float().mean() < 0.5
        return "outline" if is_light_on_dark and loss.median() < _MOST_TRACING_LOSS else "warp"

    @cached_property
    def _fault_free(self) -> list[Model]:
        return [*self.guides, *self.guides_of(CONTROL)]

    @cached_property
    def _seeds(self) -> Inputs:
        """The shortlist, or for the published methods one diverse set a run."""
        if not self.is_published:
            return read_seeds(self.data, self.pool.shortlist, self.pool.shape)
        pool = read_seeds(self.data, self.pool.rows, self.pool.shape)
        groups = labels = pool.labels.numpy()
        if not self.task.has_classes:
            groups = labels[:, 0].argsort().argsort() * _REGRESSION_GROUPS // len(labels)
        elif not self.task.is_exclusive:
            groups = labels.argmax(1)
        rng = np.random.default_rng(derive_seed(self.seed, "diverse seeds", self.run))
        return diverse_seeds(pool, groups, self.config.deepmetis.population, rng)
