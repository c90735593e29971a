"""A run's inputs on disk: one table for our own steps, and DeepMetis's files for other tools."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from mutamorph.core.files import StrPath, write_json
from mutamorph.data.images import encode_image
from mutamorph.stages.evolve.found import Found, Seeds, archive_report
from mutamorph.tables import open_table, read_notes, write_table


def write_inputs(path: StrPath, columns: Mapping[str, Any], inputs: Seeds, notes: dict) -> None:
    labels = inputs.labels.numpy()
    table = {
        **columns,
        "seed": inputs.rows.astype(np.int64),
        "label": labels if labels.ndim == 1 else list(labels),
        "pixels": pa.array([image.tobytes() for image in inputs.images.numpy()], pa.large_binary()),
    }
    stored = {"shape": inputs.images.shape[1:], "label": [labels.dtype.str, labels.shape[1:]]}
    write_table(path, pa.table(table), notes | stored)


def read_inputs(path: StrPath) -> tuple[pa.Table, Seeds, dict[str, Any]]:
    notes = read_notes(path)
    with open_table(path) as file:
        table = file.read()
    pixels = np.frombuffer(b"".join(table["pixels"].to_pylist()), np.uint8)
    kind, width = notes["label"]
    labels = np.array(table["label"].to_pylist(), kind).reshape(-1, *width)
    images = torch.tensor(pixels.reshape(-1, *notes["shape"]))
    inputs = Seeds(images, torch.from_numpy(labels), table["seed"].to_numpy())
    return table.drop_columns(["pixels", "label"]), inputs, notes


def export_archive(folder: Path, found: Found, config: Mapping[str, Any]) -> None:
    """Each input as a PNG and as float32 NHWC in [0, 1]. A seed is named by its row."""
    (folder / "archive").mkdir(parents=True)
    inputs = found.inputs
    for index, (pixels, label) in enumerate(zip(inputs.images.numpy(), inputs.labels, strict=True)):
        named = "_".join(f"{number:g}" for number in label.float().flatten().tolist())[:80]
        stem = f"archived_{index}_label_{named}_seed_{inputs.rows[index]}"
        (folder / "archive" / f"{stem}.png").write_bytes(encode_image(pixels))
        values = pixels.transpose(1, 2, 0)[None] / np.float32(255)
        np.save(folder / "archive" / f"{stem}.npy", values)
    final = archive_report(found.fitness, inputs.rows)
    for generation, report in {**found.reports, "final": final}.items():
        write_json(folder / f"report_{generation}.json", report)
    write_json(folder / "config.json", {key: str(value) for key, value in config.items()})
