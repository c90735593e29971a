"""The report's size and time on large studies, its statistics, and the PNG export."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageEnhance
from scipy.optimize import brentq

from benchmarks.harness import cpu_seconds, print_table, real_data
from mutamorph.config.root import Config
from mutamorph.core.files import write_text
from mutamorph.core.intervals import mean_share, proportion
from mutamorph.data.images import read_image, to_pillow
from mutamorph.data.splits import read_split
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import Measurements, Repeats
from mutamorph.relations.shards import load_measurements, write_manifest, write_measurements
from mutamorph.report.page import render
from mutamorph.stages.compare.pairing import compare_models
from mutamorph.stages.failures.export import export_followups
from mutamorph.stages.failures.gallery import draw_gallery
from mutamorph.stages.failures.judge import judge
from mutamorph.stages.failures.weak_groups import weak_groups
from mutamorph.stages.table import stored_entry
from mutamorph.tables import read_table

FAILURE_RATE = 0.3
DRAWS = 2000


def seconds(work: Callable[..., object], *arguments: object) -> str:
    return f"{cpu_seconds(partial(work, *arguments)):.1f} s"


def config_of(data: dict) -> Config:
    subject = {"data": data | {"labelled": False}, "model": {"source": "timm:unused"}}
    return Config(subjects={"s": subject}, relations={"strength": 5})


def invented(followups: Followups, classes: int, folder: Path, seed: int) -> Measurements:
    """The cost of the report depends on how many failures there are, not on the model."""
    random, nodes = np.random.default_rng(seed), np.arange(followups.tree.size)

    def grid(sources: np.ndarray) -> dict[str, np.ndarray]:
        changed = random.random((len(sources), len(nodes))) < FAILURE_RATE
        changed[:, 0] = False
        return {"prediction": ((sources[:, None] + changed) % classes).ravel()}

    blocks = followups.blocks(np.arange(len(followups.dataset)))
    manifest, path = folder / "manifest", folder / f"predictions-{seed}"
    write_manifest(manifest, (Repeats(b, np.tile(nodes, (len(b), 1))) for b in blocks), len(nodes))
    notes = {"task": "classification", "classes": list(map(str, range(classes)))}
    write_measurements(path, map(grid, blocks), notes)
    return load_measurements({"manifests": [manifest], "predictions": [path], "scores": []})


def size_row(folder: Path, config: Config, classes: int, copies: list[int]) -> list[str]:
    data, relations = read_split(config.data_spec("s"), "test"), config.relations_of("s")
    followups = Followups(data, relations, 0)
    own, baseline = (invented(followups, classes, folder, seed) for seed in (0, 1))
    found = judge(data, own, relations, None, spill=folder / "failures.parquet")
    found.save(folder)
    gallery = folder / "work/gallery.parquet"
    cells = [
        *(folder.name, f"{len(data):,}", f"{found.sources.frame['failures'].sum():,}"),
        seconds(lambda: draw_gallery(followups, found, found.failures, 0).save(gallery)),
        seconds(compare_models, "old", data, found, own, baseline, folder / "baselines/old"),
    ]
    entry = {"name": folder.name, "kind": "subject", "parts": [["failures"]], "skipped": []}
    page = folder.parent / "report.html"
    for subjects in copies:
        entries = [partial(stored_entry, folder.parent, entry)] * subjects
        taken = seconds(lambda entries=entries: write_text(page, render(entries)[0]))
        cells.append(f"{page.stat().st_size / 1e6:.1f} MB, {taken}")
    return cells


def coverage_rows(results: Path, draws: int) -> list[list[str]]:
    """Samples a finished study's sources, whose own failure rate is then the truth."""
    failures = read_table(results / "sources.parquet")["failures"].to_numpy()
    relations = len(read_table(results / "relations.parquet"))
    truth, random, rows = failures.mean() / relations, np.random.default_rng(0), []
    for size in (10, 50, 200, 1000):
        samples = random.choice(failures, (draws, size))
        ours = [mean_share(sample / relations) for sample in samples]
        by_pair = [proportion(sample.sum(), size * relations) for sample in samples]
        held = [np.mean([r.low <= truth <= r.high for r in rates]) for rates in (ours, by_pair)]
        rows.append([f"{size:,}", f"{held[0]:.1%}", f"{held[1]:.1%}"])
    return rows


def weak_group_rows(results: Path, draws: int) -> list[list[str]]:
    """Samples a finished study's sources, and gives them traits that say nothing of failures.

    A planted group is a fifth of the sample, drawn to fail `lift` times as often as the rest.
    """
    sources, random = read_table(results / "sources.parquet"), np.random.default_rng(2027)
    shares = (sources["failures"] / sources["tested"].clip(lower=1)).to_numpy()

    def trial(size: int, weights: np.ndarray | None) -> list[str]:
        camera = pd.Series(list("abcde") * (size // 5))
        rows = random.choice(len(sources), size)
        rows[camera == "c"] = random.choice(len(sources), size // 5, p=weights)
        traits = {"camera": camera, "class": pd.Series(random.integers(10, size=size))}
        traits |= {f"number {n}": pd.Series(random.normal(size=size)) for n in range(3)}
        found = weak_groups(sources.iloc[rows], traits, int(random.integers(2**32)))
        return [group["group"] for group in found]

    def lifted(lift: int) -> np.ndarray:
        weights = lambda power: (shares + 0.01) ** power / ((shares + 0.01) ** power).sum()  # noqa: E731
        return weights(brentq(lambda power: weights(power) @ shares - lift * shares.mean(), 0, 9))

    rows = []
    for size in (100, 300, 1000):
        alarms = np.mean([bool(trial(size, None)) for _ in range(draws // 2)])
        found = [
            np.mean(["camera: c" in trial(size, weights) for _ in range(draws // 20)])
            for weights in map(lifted, (2, 3))
        ]
        rows.append([f"{size:,}", f"{alarms:.1%}", *(f"{share:.0%}" for share in found)])
    return rows


def export_row(name: str, config: Config, folder: Path) -> list[str]:
    spec = config.data_spec("s")

    def pillow_loop() -> None:
        folder.mkdir()
        for row, item in enumerate(read_split(spec, "test").items):
            image = to_pillow(read_image(item) if isinstance(item, Path) else item)
            image = ImageEnhance.Brightness(ImageEnhance.Contrast(image).enhance(0.8)).enhance(0.8)
            image.save(folder / f"{row:05}.png")

    loop = seconds(pillow_loop)
    ours = seconds(export_followups, spec, config.relations_of("s"), "31", f"{folder}-ours")
    return [name, ours, loop]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a run of seconds")
    parser.add_argument("--results", type=Path, help="a subject's results, such as results/mnist")
    options = parser.parse_args()
    real, limit = real_data(), 20 if options.quick else None
    digits = config_of({"format": "idx", "test": f"{real}/mnist", "limit": limit})
    photos = config_of(
        {"format": "folder", "test": f"{real}/imagenet-sample/images", "limit": limit}
    )
    copies = [1, 2] if options.quick else [1, 5, 50]
    with tempfile.TemporaryDirectory() as scratch:
        pages = [f"Page of {subjects}" for subjects in copies]
        sizes = [
            size_row(Path(scratch, "digits"), digits, 10, copies),
            size_row(Path(scratch, "photos"), photos, 1000, copies),
        ]
        print_table(["Inputs", "Sources", "Failures", "Gallery", "Comparison", *pages], sizes)
        exports = [
            export_row("digits", digits, Path(scratch, "a")),
            export_row("photos", photos, Path(scratch, "b")),
        ]
        print_table(["Export of 31", "mutamorph", "Pillow loop"], exports)
    if options.results:
        draws = DRAWS // (10 if options.quick else 1)
        rows = coverage_rows(options.results, draws)
        print_table(["Sources", "Covered, by source", "Covered, by pair"], rows)
        rows = weak_group_rows(options.results, draws)
        print_table(["Sources", "Any group, none planted", "Found at 2x", "Found at 3x"], rows)


if __name__ == "__main__":
    main()
