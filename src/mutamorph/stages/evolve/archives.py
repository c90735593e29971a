"""A run's inputs: as one table for our own steps, and as DeepMetis's files for other tools."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from mutamorph.core.dataset import Dataset
from mutamorph.core.files import StrPath, atomic, write_json
from mutamorph.data.images import encode_image
from mutamorph.stages.evolve.found import Found, Inputs, archive_report
from mutamorph.stages.evolve.pool import read_seeds
from mutamorph.stages.evolve.population import STEP_HIGH, STEP_LOW
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.tables import ResultTable
from mutamorph.validity.validity import Validity


def as_table(
    by_target: Mapping[str, Found], data: Dataset, validity: Validity, notes: dict[str, Any]
) -> ResultTable:
    found = by_target.values()
    images = torch.cat([each.inputs.images for each in found])
    rows = np.concatenate([each.inputs.rows for each in found])
    seeds = read_seeds(data, rows, images.shape[1:])
    table = {
        "target": pa.array([n for n, f in by_target.items() for _ in f.fitness], pa.string()),
        "fitness": np.concatenate([each.fitness for each in found], dtype=float),
        "valid": validity.accepts(images),
        "seed_name": pa.array(data.names[rows], pa.string()),
        "distance": (images / 255 - seeds.images / 255).flatten(1).norm(dim=1).numpy(),
        "seed": rows.astype(np.int64),
        "pixels": pa.array([image.tobytes() for image in images.numpy()], pa.large_binary()),
    }
    own = {
        "shape": images.shape[1:],
        "costs": {name: each.cost for name, each in by_target.items()},
        "reports": {name: each.reports for name, each in by_target.items()},
    }
    return ResultTable(pa.table(table), notes | own)


def inputs_of(run: ResultTable, data: Dataset) -> Inputs:
    """`data` is the split that the seeds came from, which has their labels."""
    assert data.labels is not None
    rows = run.frame.seed.to_numpy()
    pixels = np.frombuffer(b"".join(run.frame.pixels), np.uint8).reshape(-1, *run.notes["shape"])
    return Inputs(torch.tensor(pixels), torch.from_numpy(data.labels[rows]), rows)


def export_archives(run: ResultTable, data: Dataset, config: EvolveConfig, folder: StrPath) -> None:
    """A folder a target, with each input as a PNG and as float32 NHWC in [0, 1]."""
    inputs, settings = inputs_of(run, data), _settings(config, run.notes["suite"])
    with atomic(folder) as scratch:
        for target, reports in run.notes["reports"].items():
            own, home = (run.frame.target == target).to_numpy(), scratch / target
            _write_images(home / "archive", inputs[np.flatnonzero(own)])
            final = archive_report(run.frame.fitness.to_numpy()[own], inputs.rows[own])
            for generation, report in {**reports, "final": final}.items():
                write_json(home / f"report_{generation}.json", report)
            write_json(home / "config.json", {key: str(value) for key, value in settings.items()})


def _write_images(folder: Path, inputs: Inputs) -> None:
    folder.mkdir(parents=True)
    for index, (pixels, label) in enumerate(zip(inputs.images.numpy(), inputs.labels, strict=True)):
        named = "_".join(f"{number:g}" for number in label.float().flatten().tolist())[:80]
        stem = f"archived_{index}_label_{named}_seed_{inputs.rows[index]}"
        (folder / f"{stem}.png").write_bytes(encode_image(pixels))
        np.save(folder / f"{stem}.npy", pixels.transpose(1, 2, 0)[None] / np.float32(255))


def _settings(config: EvolveConfig, method: str) -> dict[str, Any]:
    if method in ("seeds", "guided"):
        return config.guided.model_dump()
    return {
        "popsize": config.deepmetis.population,
        "generations": config.deepmetis.generations,
        "archive tshd": 4.0,
        "mut low": STEP_LOW,
        "mut up": STEP_HIGH,
        "reseed": config.deepmetis.repopulation,
    }
