"""What each validator keeps of the seven relations' follow-ups, and of garbage."""

import argparse
import time
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import print_table, real_data
from mutamorph.core.dataset import Dataset
from mutamorph.data.batches import device, read_batches
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.failures.export import STUDY_RELATIONS
from mutamorph.validity.fitting import fit_validator
from mutamorph.validity.settings import ValidityConfig
from mutamorph.validity.validator import Validator


def _shuffled(images: Tensor) -> Tensor:
    pixels = images.flatten(2)
    return torch.stack([one[:, torch.randperm(one.shape[1])] for one in pixels]).view(images.shape)


def _blank(images: Tensor) -> Tensor:
    """A third each of black, white and a random colour."""
    colours = torch.randint(256, (*images.shape[:2], 1, 1))
    return (colours + torch.randint(-1, 2, (len(images), 1, 1, 1)) * 255).clamp(0, 255).byte()


GARBAGE = {
    "noise": lambda images: torch.randint_like(images, 256),
    "shuffled": _shuffled,
    "blank": lambda images: _blank(images).expand_as(images),
    "almost black": lambda images: (images * 0.01).byte(),
}


def fitted(clean: Dataset, method: str, epochs: int = 1) -> tuple[Validator, float | None]:
    validator, calibration = fit_validator(clean, method, epochs, 0)
    return validator, calibration.threshold(ValidityConfig().false_alarm)


def kept_shares(validator: Validator, limit: float | None, sources: Dataset) -> dict[str, float]:
    followups = Followups(sources, RelationsConfig().for_modality("image"), 0)
    kept = defaultdict(list)
    for ids, scores in validator.run(followups.walk(np.arange(len(sources)))):
        for node, is_valid in zip(ids[:, 1], (scores <= limit).tolist(), strict=True):
            kept[followups.tree.names[node] or "clean"].append(is_valid)
    torch.manual_seed(0)
    for name, spoil in GARBAGE.items():
        spoilt = ((ids, spoil(batch.cpu()).to(device())) for ids, batch in read_batches(sources))
        kept[name] = torch.cat([scores <= limit for _, scores in validator.run(spoilt)]).tolist()
    return {name: float(np.mean(verdicts)) for name, verdicts in kept.items()}


def _microseconds(validator: Validator, sources: Dataset) -> float:
    batches = list(read_batches(sources))
    start = time.process_time()
    count = sum(len(ids) for ids, _ in validator.run(batches))
    return (time.process_time() - start) / count * 1e6


def _data_sets(quick: bool) -> dict[str, tuple[Dataset, Dataset]]:
    """The clean images and the sources, which never overlap."""
    root = real_data()
    photos = {"shares": {"test": 1, "train": 1}, "format": "folder"}
    sets = {
        "MNIST": ("mnist", {"format": "idx"}),
        "Fashion-MNIST": ("fashion-mnist", {"format": "idx"}),
        "ImageNet sample": ("imagenet-sample/images", photos),
        "CIFAR-10": ("cifar10/cifar-10-batches-py", {"format": "cifar"}),
    }
    limits = {"limit": 30, "train_limit": 40} if quick else {"train_limit": 10_000}
    specs = {
        name: DataSpec(data={"test": str(root / path), "train": str(root / path), **keys, **limits})
        for name, (path, keys) in sets.items()
    }
    return {name: (read_split(s, "train"), read_split(s, "test")) for name, s in specs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--methods", nargs="+", default=["auto", "selforacle"])
    parser.add_argument("--epochs", type=int, default=50, help="of selforacle on small images")
    parser.add_argument("--photo-epochs", type=int, default=3, help="of selforacle on photos")
    options = parser.parse_args()
    headings = ["Data", "Method", "Kept, mean %", "Kept, worst relation %"]
    headings += [f"Rejected {name} %" for name in GARBAGE] + ["Fit, s", "Score, µs an image"]
    rows = []
    for name, (clean, sources) in _data_sets(options.quick).items():
        epochs = options.photo_epochs if clean.is_on_disk else options.epochs
        for method in options.methods:
            start = time.process_time()
            validator, limit = fitted(clean, method, 1 if options.quick else epochs)
            seconds = time.process_time() - start
            shares = kept_shares(validator, limit, sources)
            kept = {relation: 100 * shares[relation] for relation in STUDY_RELATIONS}
            worst = min(kept, key=kept.__getitem__)
            cells = [name, method, f"{np.mean(list(kept.values())):.2f}"]
            cells.append(f"{kept[worst]:.2f}" + (f" ({worst})" if kept[worst] < 100 else ""))
            cells += [f"{100 - 100 * shares[kind]:.1f}" for kind in GARBAGE]
            cells += [f"{seconds:.1f}", f"{_microseconds(validator, sources):,.1f}"]
            rows.append(cells)
    print_table(headings, rows)


if __name__ == "__main__":
    main()
