"""The report's size and time on large studies, its intervals' coverage, and the PNG export."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ImageEnhance

from benchmarks.harness import cpu_seconds, print_table, real_data
from mutamorph.config.root import Config
from mutamorph.failures.judge import write_tables
from mutamorph.failures.outcomes import Shard
from mutamorph.failures.shards import write_manifest, write_measurements
from mutamorph.relations.followups import Followups
from mutamorph.report.intervals import mean_share, proportion
from mutamorph.report.page import write_report
from mutamorph.review.comparison import compare_models
from mutamorph.review.export import export_followups
from mutamorph.review.gallery import write_gallery
from mutamorph.subjects.images import read_image, to_pillow
from mutamorph.subjects.splits import read_split
from mutamorph.tables import read_table

FAILURE_RATE = 0.3
DRAWS = 2000


def seconds(work: Callable[..., object], *arguments: object) -> str:
    return f"{cpu_seconds(partial(work, *arguments)):.1f} s"


def config_of(data: dict) -> Config:
    subject = {"data": data | {"labelled": False}, "model": {"source": "timm:unused"}}
    return Config(subjects={"s": subject}, relations={"strength": 5})


def invent_predictions(followups: Followups, classes: int, path: Path, seed: int) -> None:
    """The cost of the report depends on how many failures there are, not on the model."""
    random = np.random.default_rng(seed)

    def grid(sources: np.ndarray) -> np.ndarray:
        changed = random.random((len(sources), followups.tree.size)) < FAILURE_RATE
        changed[:, 0] = False
        return ((sources[:, None] + changed) % classes).ravel()

    blocks = map(grid, followups.blocks(np.arange(len(followups.dataset))))
    notes = {"passes": 0, "task": "classification", "classes": list(map(str, range(classes)))}
    write_measurements(path, "prediction", blocks, notes)


def size_row(folder: Path, config: Config, classes: int, copies: list[int]) -> list[str]:
    data, relations = read_split(config.data_spec("s"), "test"), config.relations_of("s")
    followups = Followups(data, relations, 0)
    shard, baseline = Shard(folder / "manifest", folder / "predictions"), folder / "baseline"
    nodes = np.arange(followups.tree.size)
    blocks = followups.blocks(np.arange(len(data)))
    write_manifest(shard.manifest, ((b, np.tile(nodes, (len(b), 1))) for b in blocks), len(nodes))
    invent_predictions(followups, classes, folder / "predictions", 0)
    invent_predictions(followups, classes, baseline, 1)
    write_tables(folder, data, [shard], relations, None)
    judged, failures = folder / "sources.parquet", folder / "failures.parquet"
    times = (
        seconds(write_gallery, followups, folder, failures, folder / "work/gallery.parquet", 0),
        seconds(compare_models, judged, data, [shard], [baseline], folder / "baselines/old"),
    )
    cells = [folder.name, f"{len(data):,}", f"{read_table(judged)['failures'].sum():,}"]
    cells += times
    entry = {"name": folder.name, "kind": "subject", "sections": [["failures"]], "skipped": []}
    for subjects in copies:
        taken = seconds(write_report, folder.parent, [entry] * subjects)
        cells.append(f"{(folder.parent / 'report.html').stat().st_size / 1e6:.1f} MB, {taken}")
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
        rows = coverage_rows(options.results, DRAWS // (10 if options.quick else 1))
        print_table(["Sources", "Covered, by source", "Covered, by pair"], rows)


if __name__ == "__main__":
    main()
