"""Every generator of inputs behind one call. Nothing here can reach a judge."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.core.seeding import derive_seed
from mutamorph.models.model import Model
from mutamorph.stages.evolve.deepjanus import deepjanus
from mutamorph.stages.evolve.deepmetis import deepmetis
from mutamorph.stages.evolve.dlfuzz import dlfuzz
from mutamorph.stages.evolve.found import Found, Seeds
from mutamorph.stages.evolve.genome import Genome
from mutamorph.stages.evolve.guided import Guided
from mutamorph.stages.evolve.outlines import Outlines
from mutamorph.stages.evolve.panel import Oracle, Panel
from mutamorph.stages.evolve.pool import Pool, Validity, read_seeds
from mutamorph.stages.evolve.population import diverse_seeds
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.evolve.warps import Warps
from mutamorph.stages.mutation.mutants import CONTROL
from mutamorph.subjects.subject import Subject

_TRACED_SAMPLE = 32
_LARGEST_TRACED_SIDE = 64
# Tracing loses about 0.12 of a handwritten digit's length as a vector, and 0.35 of a garment's.
_MOST_TRACING_LOSS = 0.22
_REGRESSION_GROUPS = 10


@dataclass(frozen=True)
class Outcome:
    found: Found
    passes: int
    seconds: float
    """CPU time of the search, with its screening of seeds and its tracing."""


class Searches:
    """`guides` are the original's, and `control` are the control's."""

    def __init__(
        self,
        subject: Subject,
        pool: Pool,
        guides: Sequence[Model],
        control: Sequence[Model],
        is_valid: Validity,
        config: EvolveConfig,
    ) -> None:
        self.pool, self.guides, self.is_valid, self.config = pool, guides, is_valid, config
        self.fault_free = [*guides, *control]
        self.data, self.seed = subject.dataset(pool.split), subject.seed
        self.oracle = Oracle(subject.task.name, pool.tolerance)
        self._diverse: dict[int, Seeds] = {}
        self._frontier: dict[int, Outcome] = {}
        self._screened: np.ndarray | None = None

    def run(self, suite: str, name: str, mutant_guides: Sequence[Model], run: int) -> Outcome:
        """Against the mutant `name`. The published methods take one seed set a run."""
        method = suite.partition("-")[0]
        if method == "deepjanus" and run in self._frontier:
            return self._frontier[run]
        is_ours = method in ("seeds", "guided")
        seeds = self._shortlist if is_ours else self._diverse_seeds(run)
        genome_of = self._genome_of(as_published=not is_ours)
        original = Panel(self.fault_free if is_ours else self.guides[:1], self.oracle)
        mutant = Panel(mutant_guides[: self.instances(suite)], self.oracle)
        # The control's guides cannot stand for the original while they play the mutant.
        fault_free = self.guides if name == CONTROL else self.fault_free
        halves = _halves(fault_free, self.oracle)
        seed, config = derive_seed(self.seed, "evolve", run), self.config
        started = time.process_time()
        if not len(seeds):
            found = Found(seeds, np.zeros(0))
        elif method == "deepmetis":
            genome = genome_of(seeds.images)
            found = deepmetis(seeds, genome, original, mutant, config.deepmetis, seed)
        elif method == "deepjanus":
            found = deepjanus(seeds, genome_of(seeds.images), original, config.deepmetis, seed)
        elif method == "dlfuzz":
            found = dlfuzz(seeds, original, mutant, seed)
        else:
            known = self._fault_free_margins(original)[: len(fault_free)]
            search = Guided(seeds, known, mutant, config.guided, derive_seed(seed, name))
            evolves = method == "guided"
            found = search.evolved(*halves, genome_of, self.is_valid) if evolves else search.seeds()
        passes = sum(panel.passes for panel in (original, mutant, *halves))
        outcome = Outcome(found, passes, time.process_time() - started)
        return self._frontier.setdefault(run, outcome) if method == "deepjanus" else outcome

    def instances(self, suite: str) -> int | None:
        """How many of the mutant's guides a suite searches with. None is all."""
        method, _, count = suite.partition("-1vs")
        if method != "deepmetis":
            return None
        return int(count) if count else next(iter(self.config.deepmetis.instances or []), None)

    def passes_ahead(self, suite: str) -> int:
        """Roughly what one search takes."""
        guides, guided, published = len(self.guides), self.config.guided, self.config.deepmetis
        screening = guides * len(self.pool.shortlist)
        evaluations = published.population * (published.generations + 1)
        return {
            "seeds": screening,
            "guided": screening + 5 * guides * guided.population * (guided.generations + 1),
            "deepmetis": evaluations * (1 + (self.instances(suite) or guides)),
            "deepjanus": evaluations,
            "dlfuzz": 20 * published.population,
        }[suite.partition("-")[0]]

    @cached_property
    def genome(self) -> str:
        channels, *sides = self.pool.shape
        if self.config.genome == "outline" and channels != 1:
            raise MutamorphError("evolve.genome: `outline` traces grey images only. Use `warp`.")
        if self.config.genome != "auto":
            return self.config.genome
        if channels != 1 or max(sides) > _LARGEST_TRACED_SIDE:
            return "warp"
        rows = self.pool.rows[:: -(-len(self.pool.rows) // _TRACED_SAMPLE)]
        images = read_seeds(self.data, rows, self.pool.shape).images
        lost = Outlines(images).lost
        assert lost is not None
        loss = lost.flatten(1).norm(dim=1) / (images / 255).flatten(1).norm(dim=1)
        is_light_on_dark = (images >= 128).float().mean() < 0.5
        return "outline" if is_light_on_dark and loss.median() < _MOST_TRACING_LOSS else "warp"

    def _fault_free_margins(self, panel: Panel) -> np.ndarray:
        """On the shortlist. The first search pays for them."""
        if self._screened is None:
            self._screened = panel.margins(self._shortlist.images, self._shortlist.labels).numpy()
        return self._screened

    def _genome_of(self, *, as_published: bool) -> Callable[[Tensor], Genome]:
        return partial(Outlines, as_published=as_published) if self.genome == "outline" else Warps

    @cached_property
    def _shortlist(self) -> Seeds:
        return read_seeds(self.data, self.pool.shortlist, self.pool.shape)

    @cached_property
    def _whole_pool(self) -> Seeds:
        return read_seeds(self.data, self.pool.rows, self.pool.shape)

    def _diverse_seeds(self, run: int) -> Seeds:
        if run not in self._diverse:
            pool = self._whole_pool
            groups = labels = pool.labels.numpy()
            if self.oracle.task == "regression":
                groups = labels[:, 0].argsort().argsort() * _REGRESSION_GROUPS // len(labels)
            elif self.oracle.task == "multilabel":
                groups = labels.argmax(1)
            rng = np.random.default_rng(derive_seed(self.seed, "diverse seeds", run))
            self._diverse[run] = diverse_seeds(pool, groups, self.config.deepmetis.population, rng)
        return self._diverse[run]


def _halves(models: Sequence[Model], oracle: Oracle) -> tuple[Panel, Panel]:
    """The guides that steer, and the witnesses. One alone has to be both."""
    half = len(models) // 2
    return Panel(models[: len(models) - half], oracle), Panel(models[-half:], oracle)
