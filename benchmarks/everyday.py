"""The preset `everyday` on photos, to the report, beside the script that a user would write."""

import argparse
import copy
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from benchmarks.harness import Cost, print_table, real_data, run_python, run_workflow
from benchmarks.relations import counterpart
from mutamorph.relations.settings import RelationsConfig

BATCH = 16
SCAN = """
import mutamorph, timm
model = timm.create_model({name!r}, pretrained=True)
steps = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
given = {{"source": model, "precision": {precision!r}}}
mutamorph.scan(given, "../photos", preprocess=steps, relations=["everyday"]).report("report.html")
"""
START = "import albumentations, timm; timm.create_model({name!r}, pretrained=True)"


class Augmented(Dataset):
    """Every photo under every transform, in an order in which any stretch has them all."""

    def __init__(self, photos: list[Path], network: torch.nn.Module) -> None:
        levels = RelationsConfig(use=["everyday"]).use or []
        changes = [counterpart(level.family, level.parameters, 256 / 224) for level in levels]
        self.changes = [dict, *changes]
        self.photos = photos
        self.steps = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def __len__(self) -> int:
        return len(self.photos) * len(self.changes)

    def __getitem__(self, index: int) -> torch.Tensor:
        pixels = np.asarray(Image.open(self.photos[index % len(self.photos)]).convert("RGB"))
        changed = self.changes[4 * index % len(self.changes)](image=pixels)["image"]
        return self.steps(Image.fromarray(changed))


class Script:
    def __init__(self, name: str, photos: list[Path]) -> None:
        self.network = timm.create_model(name, pretrained=True).eval()
        self.channels_last = copy.deepcopy(self.network).to(memory_format=torch.channels_last)
        self.data = Augmented(photos, self.network)
        self.batches = self._timed()
        next(self.batches)

    def beside(self, run: Callable[[], Cost]) -> tuple[Cost, np.ndarray]:
        """A machine's speed drifts, so the script is timed on a batch now and then during `run`.

        Returns its seconds for all follow-ups: loading, the model, and the channels-last model.
        """
        with ThreadPoolExecutor(1) as pool:
            running, samples = pool.submit(run), []
            while not running.done():
                start = time.perf_counter()
                samples.append(next(self.batches))
                wait([running], 4 * (time.perf_counter() - start))
        return running.result(), np.mean(samples, axis=0) * len(self.data)

    @torch.inference_mode()
    def _timed(self) -> Iterator[np.ndarray]:
        while True:
            times = [time.process_time()]
            for batch in DataLoader(self.data, batch_size=BATCH, drop_last=True):
                times.append(time.process_time())
                self.network(batch).softmax(1).max(1)
                times.append(time.process_time())
                self.channels_last(batch.to(memory_format=torch.channels_last)).softmax(1).max(1)
                yield np.diff([*times, time.process_time()]) / BATCH
                times = [time.process_time()]


def copied_photos(count: int, folder: Path) -> list[Path]:
    folder.mkdir()
    files = sorted((real_data() / "imagenet-sample/images").glob("*/*"))
    return [Path(shutil.copy(file, folder)) for file in files[:: len(files) // count][:count]]


def ours(way: str, name: str, precision: str, folder: Path) -> Cost:
    folder.mkdir()
    if way == "scan":
        return run_python(folder, "-c", SCAN.format(name=name, precision=precision))
    data = {"format": "folder", "test": str(folder.parent / "photos")}
    subject = {"data": data, "model": {"source": f"timm:{name}", "precision": precision}}
    config = {"subjects": {"photos": subject}, "relations": {"use": ["everyday"]}}
    return run_workflow(folder, config, "--cores", "1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--model", default="resnet18.a1_in1k", help="a name in timm")
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--way", nargs="+", default=["workflow", "scan"])
    parser.add_argument("--precision", nargs="+", default=["float32", "bfloat16"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    name, rows = options.model, []
    with TemporaryDirectory() as scratch:
        photos = copied_photos(4 if options.quick else options.photos, Path(scratch, "photos"))
        script = Script(name, photos)
        start = run_python(Path(scratch), "-c", START.format(name=name)).cpu
        for way in options.way:
            for precision in options.precision:
                run = partial(ours, way, name, precision, Path(scratch, f"{way}-{precision}"))
                cost, (loading, plain, last) = script.beside(run)
                others = start + loading + plain, start + loading + last, start + plain
                each = [f"{1000 * s / len(script.data):.1f}" for s in (cost.cpu, others[0])]
                ratios = [f"{seconds / cost.cpu:.2f}" for seconds in others]
                rows.append([way, precision, f"{cost.cpu:.0f}", *each, *ratios])
    print(f"{name}, {len(photos)} photos, {len(script.data):,} passes\n")
    header = ["Way", "Precision", "CPU seconds", "ms a pass", "The script's ms", "Times as fast"]
    print_table([*header, "Against channels-last", "Against the script's model alone"], rows)


if __name__ == "__main__":
    main()
