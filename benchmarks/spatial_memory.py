"""Memory and stored bytes for masks, as the number of photos grows tenfold."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image
from torch import Tensor
from torch.nn import functional

from benchmarks.harness import bytes_under, print_table, real_data, run_workflow


def by_colour() -> Callable[[Tensor], Tensor]:
    """A quick stand-in for a segmenter, whose masks are about as ragged as a real one's."""
    return lambda images: 10 * functional.avg_pool2d(images, 16)


def measure(count: int, folder: Path) -> list[object]:
    (folder / "photos").mkdir()
    for at, photo in enumerate(sorted((real_data() / "coco/val2017").iterdir())):
        Image.open(photo).convert("RGB").resize((384, 256)).save(small := folder / f"{at}.jpg")
        for number in range(at, count, 79):
            (folder / f"photos/{number}.jpg").symlink_to(small)
    subject = {"task": "segmentation", "data": {"format": "folder", "test": "photos"}}
    config = {
        "subjects": {"masks": subject | {"model": {"source": f"{__file__}:by_colour"}}},
        "relations": {"use": ["hflip", "saturation"]},
        "validity": {"method": "none"},
    }
    cost = run_workflow(folder, config, "results/masks/failures.parquet", "--cores", "1")
    stored = bytes_under(folder / "results/masks/work/predict") / (3 * count)
    return [count, f"{cost.peak_mb:.0f}", f"{stored:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rows = []
    for count in (20, 200) if parser.parse_args().quick else (300, 3000):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(count, Path(folder)))
    print_table(["Photos", "Largest job, MB", "Bytes a mask"], rows)


if __name__ == "__main__":
    main()
