"""Settings of the search for new test inputs."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from mutamorph.core.errors import MutamorphError
from mutamorph.core.settings import Settings
from mutamorph.core.tasks.base import Task

Method = Literal["seeds", "deepmetis", "guided", "deepjanus", "dlfuzz"]
GenomeName = Literal["auto", "outline", "warp"]
PAPER_TABLES = ("runs", "summary", "comparisons", "leave_one_out_runs", "leave_one_out")
NO_SEEDS = (
    "The search for new inputs needs labelled images that no model was trained on, to start from. "
    "Add {add}. With {setting} it starts from training images, and so leaks them into the test set."
)


class DeepMetisConfig(Settings):
    population: int = Field(default=100, ge=4, le=10_000, multiple_of=4)
    """Individuals, and also seeds. A multiple of 4."""
    generations: int = Field(default=1000, ge=0)
    """Rounds of mutation and selection."""
    repopulation: int = Field(default=10, ge=2)
    """Fewer than this many of the worst parents give way to fresh seeds in each generation."""
    per_seed: PositiveInt = 1
    """Archive members that may descend from one seed. The released DeepMetis keeps 30."""
    instances: list[PositiveInt] | None = Field(default=None, min_length=1)
    """The M of 1vsM: mutant guides to search with. The first gives the suite `deepmetis`, and
    each other one a suite such as `deepmetis-1vs10`. Default: all of `mutation.guides`."""

    @field_validator("instances", mode="before")
    @classmethod
    def _one_number(cls, written: object) -> object:
        return [written] if isinstance(written, int) else written


class GuidedConfig(Settings):
    inputs: PositiveInt = 40
    """The most inputs that `guided` or `seeds` adds for one mutant."""
    shortlist: PositiveInt = 1200
    """The pool's inputs nearest the boundary. Each search screens a random 80% for its seeds."""
    population: int = Field(default=60, ge=2, le=10_000)
    """Seeds that are evolved, at least `inputs`."""
    generations: int = Field(default=20, ge=0)
    """Gradient steps for each of them."""
    reach: float | None = Field(default=None, gt=0, le=2)
    """How far an input may move from its seed: at 1, a shift and a warp of a 28th of its side
    each. Default: 1, or 0.5 for regression, where a move may change the true value."""
    original_right: float = Field(default=0.9, ge=0.5, le=0.999)
    """The share of the new inputs that a fault-free model is expected to get right, at least.
    More kills fewer mild faults."""


class EvolveConfig(Settings):
    methods: list[Method] = Field(default=["seeds", "guided"], min_length=1)
    """The searches to run. Each gives one suite in kills.parquet."""
    runs: int = Field(default=1, ge=1, le=1000)
    """Repeats of each search, from other seeds. The first gives kills.parquet and the export."""
    genome: GenomeName = "auto"
    """For `deepmetis` and `deepjanus`: `outline` for light strokes on black, `warp` for any
    image. `auto` tries tracing."""
    pool: Literal["validation", "train"] = "validation"
    """The split that seeds come from. `train` puts training images among the new test inputs."""
    pool_size: PositiveInt = 10_000
    """A larger split is sampled down to this many inputs."""
    tolerance: PositiveFloat | None = None
    """Regression: the largest error that counts as right. Default: the original's RMS error."""
    false_alarm: float = Field(default=0.01, gt=0, lt=1)
    """The validator's setting for `guided`, if stricter than validity.false_alarm."""
    guided: GuidedConfig = Field(default_factory=GuidedConfig)
    """The default search, and its baseline `seeds`."""
    deepmetis: DeepMetisConfig = Field(default_factory=DeepMetisConfig)
    """The published search. DeepJanus and DLFuzz take its seeds, and DeepJanus its budget."""

    def methods_for(self, task: Task) -> list[str]:
        """With each further 1vsM of DeepMetis. DLFuzz needs an order of exclusive classes."""
        methods = [name for name in self.methods if task.is_exclusive or name != "dlfuzz"]
        further = (self.deepmetis.instances or [])[1:] if "deepmetis" in self.methods else []
        return list(dict.fromkeys([*methods, *(f"deepmetis-1vs{m}" for m in further)])) or [
            "guided"
        ]

    def check_guides(self, guides: int) -> None:
        if max(self.deepmetis.instances or [0]) > guides:
            raise MutamorphError(
                f"evolve.deepmetis.instances asks for more than the {guides} of mutation.guides. "
                "Raise that"
            )
