"""Wall time on a GPU, beside the script that a user would write and beside the model alone."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import timm
import torch
from safetensors.torch import save_file
from torch.utils.data import DataLoader

import mutamorph
from benchmarks.digits import WEIGHTS, mnist_study
from benchmarks.everyday import Augmented, copied_photos
from benchmarks.harness import print_table, run_workflow
from mutamorph.data.batches import device
from mutamorph.models.kernels import exact_float32, lowered_to

BATCH = 256 if torch.cuda.is_available() else 4


def seconds(work: Callable[[], object]) -> float:
    synchronize = getattr(torch, device().type).synchronize
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


@torch.inference_mode()
def script(network: torch.nn.Module, data: Augmented) -> None:
    """With a worker on every core, and torch's default of TF32 in convolutions."""
    workers = len(os.sched_getaffinity(0))
    options = {"num_workers": workers, "pin_memory": True, "multiprocessing_context": "fork"}
    torch.backends.cudnn.allow_tf32 = True
    for batch in DataLoader(data, 64, **options):
        network(batch.to(device(), non_blocking=True)).softmax(1).max(1)
    torch.backends.cudnn.allow_tf32 = False


@torch.inference_mode()
def model_alone(network: torch.nn.Module, precision: str, passes: int) -> float:
    """On ready tensors, in the faster of the two layouts."""
    times = []
    for layout in (torch.contiguous_format, torch.channels_last):
        batch = torch.rand(BATCH, 3, 224, 224, device=device()).to(memory_format=layout)
        with exact_float32(), lowered_to(getattr(torch, precision)):
            network(batch)
            times.append(seconds(lambda batch=batch: [network(batch) for _ in range(5)]))
    return min(times) / (5 * BATCH) * passes


def photo_rows(name: str, photos: list[Path], has_workflow: bool) -> list[list[str]]:
    """The weights are random, which changes no time and needs no download."""
    folder, network = photos[0].parent, timm.create_model(name).eval()
    save_file(network.state_dict(), weights := folder.parent / f"{name}.safetensors")
    data, rows = Augmented(photos, network), []
    network.to(device())
    alone = {p: model_alone(network, p, len(data)) for p in ("float32", "bfloat16")}
    theirs = seconds(lambda: script(network, data))
    for precision, least in alone.items():
        options = {"preprocess": data.steps, "relations": ["everyday"], "precision": precision}
        mutamorph.scan(network, photos[:25], **options)
        ours = seconds(lambda options=options: mutamorph.scan(network, folder, **options))
        rows.append([name, precision, *(f"{s:.1f}" for s in (ours, theirs, least)), ""])
    if has_workflow:
        model = {"source": f"timm:{name}", "weights": str(weights)}
        subject = {"data": {"format": "folder", "test": str(folder)}, "model": model}
        config = {"subjects": {"photos": subject}, "relations": {"use": ["everyday"]}}
        rows[0][-1] = f"{run_workflow(folder.parent / name, config).wall:.1f}"
    return rows


def digit_row(sources: int, folder: Path) -> list[str]:
    config = mnist_study(sources, {"method": "auto"})
    run_workflow(folder, config, WEIGHTS)
    cost = run_workflow(folder, config)
    return [f"{sources:,}", f"{sources * 3619:,}", f"{cost.wall:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument(
        "--models", nargs="*", default=["resnet18", "resnet50", "vit_small_patch16_224"]
    )
    parser.add_argument("--digits", type=int, default=10_000, help="sources; 0 for none")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU"
    print(f"{card}, torch {torch.__version__}\n")
    with TemporaryDirectory() as scratch:
        photos = copied_photos(4 if options.quick else 500, Path(scratch, "photos"))
        rows = [
            row
            for name in options.models
            for row in photo_rows(name, photos, name == options.models[0])
        ]
        print_table(
            ["Model", "Precision", "`scan`", "The script", "The model alone", "Workflow"], rows
        )
        if sources := options.digits // (100 if options.quick else 1):
            row = digit_row(sources, Path(scratch, "digits"))
            print_table(["Digits", "Follow-ups", "Seconds"], [row])


if __name__ == "__main__":
    main()
