"""One run of one generator against every target, and its files."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.files import StrPath, atomic
from mutamorph.core.progress import progress
from mutamorph.models.model import Model
from mutamorph.stages.evolve.archives import export_archive, write_inputs
from mutamorph.stages.evolve.found import join
from mutamorph.stages.evolve.pool import read_seeds
from mutamorph.stages.evolve.population import STEP_HIGH, STEP_LOW
from mutamorph.stages.evolve.searches import Searches
from mutamorph.stages.evolve.settings import EvolveConfig

logger = logging.getLogger(__name__)


def search_targets(
    searches: Searches,
    suite: str,
    run: int,
    targets: Sequence[str],
    guides_of: Callable[[str], Sequence[Model]],
    *,
    table: StrPath,
    folder: StrPath,
) -> None:
    passes = searches.passes_ahead(suite) * (1 if suite == "deepjanus" else len(targets))
    level = logging.WARNING if run == 1 else logging.INFO
    logger.log(level, f"A run of {suite} takes about {passes:,} model passes.")
    has_own_bar = suite.startswith(("deepmetis", "deepjanus"))
    names = targets if has_own_bar else progress(targets, suite, unit="mutant")
    outcomes = {name: searches.run(suite, name, guides_of(name), run) for name in names}
    with atomic(folder) as scratch:
        for name, outcome in outcomes.items():
            export_archive(scratch / name, outcome.found, _exported_config(searches.config, suite))
    found = [outcome.found for outcome in outcomes.values()]
    inputs = join([each.inputs for each in found])
    seeds = read_seeds(searches.data, inputs.rows, searches.pool.shape)
    columns = {
        "target": pa.array(np.repeat(targets, [len(each.inputs) for each in found]), pa.string()),
        "fitness": np.concatenate([each.fitness for each in found], dtype=float),
        "valid": searches.is_valid(inputs.images),
        "seed_name": pa.array(searches.data.names[inputs.rows], pa.string()),
        "distance": (inputs.images / 255 - seeds.images / 255).flatten(1).norm(dim=1).numpy(),
    }
    costs = {name: {"passes": o.passes, "seconds": o.seconds} for name, o in outcomes.items()}
    notes = {"suite": suite, "run": run, "genome": searches.genome, "costs": costs}
    write_inputs(table, columns, inputs, notes)


def _exported_config(config: EvolveConfig, suite: str) -> dict[str, Any]:
    if suite in ("seeds", "guided"):
        return config.guided.model_dump()
    return {
        "popsize": config.deepmetis.population,
        "generations": config.deepmetis.generations,
        "archive tshd": 4.0,
        "mut low": STEP_LOW,
        "mut up": STEP_HIGH,
        "reseed": config.deepmetis.repopulation,
    }
