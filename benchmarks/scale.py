"""The study at its own size: all of MNIST at strength 5, and a dry run of its five subjects."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.digits import WEIGHTS, mnist_study
from benchmarks.harness import bytes_under, print_table, run_workflow
from mutamorph.config.load import merge, read_yaml
from mutamorph.runner.bundle import BUNDLE

ALEXNET = {
    "model": {"source": "torchvision:alexnet", "pretrained": False},
    "preprocess": {"resize": 224, "channels": 3, "mean": 0.5, "std": 0.5},
    "training": {"epochs": 2, "batch_size": 128, "learning_rate": 0.0001},
}


def study(sizes: list[int], model: str) -> None:
    """From a trained model to the report. The validator is fitted inside the measured time."""
    rows = []
    for sources in sizes:
        config = mnist_study(sources, {"method": "auto"}) | {"stages": ["failures", "study"]}
        if model == "alexnet":
            config["subjects"]["mnist"] |= ALEXNET
        if torch.cuda.is_available():
            config["shard_size"] = sources  # A card finishes a small shard before torch has loaded.
        with TemporaryDirectory() as scratch:
            run_workflow(Path(scratch), config, WEIGHTS)
            cost = run_workflow(Path(scratch), config)
            stored = bytes_under(Path(scratch, "results")) / 1e6
        rows.append([f"{value:,.0f}" for value in (sources, sources * 3619, *cost, stored)])
    header = ["Sources", "Follow-ups", "Seconds", "CPU seconds", "Largest job, MB", "Results, MB"]
    print_table(header, rows)


def stand_ins(folder: Path, shrink: int) -> None:
    """As many files and annotations as the real data sets have. Planning never opens a photo."""

    def write(name: str, text: str = "") -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    for name in ("msrn", "ml_decoder", "faceptor"):
        write(f"models/{name}.py")
        write(f"models/{name}.pth")
    for pattern, count in {
        "256_ObjectCategories/{group:03}.class/{n}.jpg": 30_607,
        "UTKFace/test/30_0_0_{n}.jpg": 3287,
        "UTKFace/train/30_0_0_{n}.jpg": 13_147,
        "coco/test2014/{n}.jpg": 40_775,
        "coco/train2014/{n}.jpg": 82_783,
        "VOCdevkit/VOC2007/JPEGImages/{n}.jpg": 9963,
    }.items():
        for n in range(count // shrink):
            write("data/" + pattern.format(n=n, group=n % 257))
    voc, stems = "data/VOCdevkit/VOC2007", [str(n) for n in range(9963 // shrink)]
    for stem in stems:
        write(f"{voc}/Annotations/{stem}.xml", "<a><object><name>cat</name></object></a>")
    write(f"{voc}/ImageSets/Main/test.txt", "\n".join(stems[: 4952 // shrink]))
    write(f"{voc}/ImageSets/Main/trainval.txt", "\n".join(stems[4952 // shrink :]))
    photos, outline = 82_783 // shrink, [[123.45] * 50]
    coco = {
        "categories": [{"id": n, "name": f"class {n}"} for n in range(80)],
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(photos)],
        "annotations": [
            {"image_id": n % photos, "category_id": n % 80, "segmentation": outline}
            for n in range(604_907 // shrink)
        ],
    }
    write("data/coco/annotations/instances_train2014.json", json.dumps(coco))


def dry_run(shrink: int) -> None:
    config: dict = {}
    for path in sorted((BUNDLE / "config").glob("study-*.yaml")):
        config = merge(config, read_yaml(path))
    with TemporaryDirectory() as scratch:
        stand_ins(Path(scratch), shrink)
        cost = run_workflow(Path(scratch), config, "--dry-run", "--quiet", "rules")
        jobs = Path(scratch, "run.log").read_text().rpartition("\ntotal")[2].split()[0]
    row = [len(config["subjects"]), jobs, f"{cost.wall:.1f}", f"{cost.cpu:.1f}"]
    print_table(["Subjects", "Jobs planned", "Seconds", "CPU seconds"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--model", choices=["lenet5", "alexnet"], default="lenet5")
    parser.add_argument("--only", choices=["study", "dry-run"])
    options = parser.parse_args()
    if options.only != "dry-run":
        study([10, 100] if options.quick else [1000, 10_000], options.model)
    if options.only != "study":
        dry_run(50 if options.quick else 1)


if __name__ == "__main__":
    main()
