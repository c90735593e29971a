"""A detector and a segmenter under `everyday`: do failures track the loss of mAP and mIoU, and
what does all but the model cost?"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from scipy.stats import spearmanr

import mutamorph
from benchmarks.harness import print_table, real_data
from benchmarks.spatial_subjects import DETECTOR, segmenter
from mutamorph.models.model import Model


def first_photos(split: str, count: int, folder: Path) -> tuple[Path, Path]:
    """A folder of links, and a file with those photos' labels."""
    coco = json.loads((real_data() / f"coco/annotations/instances_{split}.json").read_text())
    coco["images"] = sorted(coco["images"], key=lambda one: one["file_name"])[:count]
    ids = {one["id"] for one in coco["images"]}
    coco["annotations"] = [one for one in coco["annotations"] if one["image_id"] in ids]
    (photos := folder / "photos").mkdir()
    for one in coco["images"]:
        (photos / one["file_name"]).symlink_to(real_data() / "coco" / split / one["file_name"])
    (labels := folder / "labels.json").write_text(json.dumps(coco))
    return photos, labels


def measure(subject: dict[str, Any], split: str, count: int, labelled: bool) -> list[Any]:
    in_model, call = [], Model.call

    def timed(model: Model, prepared: Any) -> Any:
        start = time.process_time()
        returned = call(model, prepared)
        in_model.append(time.process_time() - start)
        return returned

    with tempfile.TemporaryDirectory() as folder, patch.object(Model, "call", timed):
        photos, labels = first_photos(split, count, Path(folder))
        start = time.process_time()
        labels = labels if labelled else None
        found = mutamorph.scan(images=photos, labels=labels, relations=["everyday"], **subject)
        found.report(Path(folder, "report.html"))
        total = time.process_time() - start
    rows = found.relations.query("tested > 0")
    rates = rows["failures"] / rows["tested"]
    return [
        subject["task"],
        len(found.sources),
        f"{found.notes['clean']['value']:.3f}" if labelled else "",
        f"{rates.min():.0%} to {rates.max():.0%}",
        f"{spearmanr(rates, -rows['kept']).statistic:.2f}" if labelled else "",
        f"{1000 * total / found.notes['passes']:.0f}",
        f"{1 - sum(in_model) / total:.1%}",
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["detection", "segmentation"])
    parser.add_argument("--split", default="val2017")
    parser.add_argument("--photos", type=int, default=79)
    parser.add_argument("--unlabelled", action="store_true")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    subjects = {"segmentation": segmenter, "detection": lambda: DETECTOR}
    count = 3 if options.quick else options.photos
    rows = [
        measure(subjects[task](), options.split, count, not options.unlabelled)
        for task in ([options.task] if options.task else subjects)
    ]
    header = ["Task", "Photos", "Clean", "Failure rates", "Rank correlation", "ms a pass"]
    print_table([*header, "Not in the model", "Peak MB so far"], rows)


if __name__ == "__main__":
    main()
