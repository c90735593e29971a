"""Generate, validate and predict on MNIST at strength 5, with LeNet-5 and SelfOracle."""

import argparse
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from torchvision.transforms.functional import to_tensor

import mutamorph
from benchmarks.harness import bytes_under, cpu_seconds, print_table, real_data, run_workflow
from benchmarks.pillow_loop import followup
from mutamorph.config.root import Config
from mutamorph.relations.tree import Tree
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject
from mutamorph.tables import read_notes
from mutamorph.validity.validator import Validator

BATCH = 256
WEIGHTS = "results/mnist/model.safetensors"
VALIDATOR = "results/mnist/work/validator.safetensors"


def mnist_study(sources: int, validity: dict) -> dict:
    folder = str(real_data() / "mnist")
    subject = {
        "data": {
            "format": "idx",
            "test": folder,
            "train": folder,
            "limit": sources,
            "train_limit": 12_000,
        },
        "model": {"source": "builtin:lenet5"},
        "training": {"epochs": 4, "batch_size": 128, "schedule": "linear", "learning_rate": 0.01},
    }
    return {"subjects": {"mnist": subject}, "relations": {"strength": 5}, "validity": validity}


class Baselines:
    """Plain PyTorch and Pillow, with the same two networks."""

    def __init__(self, subject: Subject, composites: list[str]) -> None:
        self.network, self.vae = subject.model.network, Validator.load(VALIDATOR).network
        self.images = [Image.fromarray(pixels[0]) for pixels in subject.inputs("test").items]
        self.composites = composites

    def sample(self, count: int, seed: int) -> list[tuple[Image.Image, str]]:
        random = np.random.default_rng(seed)
        drawn = random.integers([len(self.images), len(self.composites)], size=(count, 2))
        return [(self.images[source], self.composites[node]) for source, node in drawn]

    def errors(self, batch: torch.Tensor) -> torch.Tensor:
        logits = self.vae.decoder(self.vae.mean(self.vae.encoder(batch)))
        pixels = batch.flatten(1)
        return functional.binary_cross_entropy_with_logits(logits, pixels, reduction="none").mean(1)

    def study(self, pairs: list[tuple[Image.Image, str]]) -> None:
        """A PNG each, the validator one image at a time, and batched prediction."""
        with TemporaryDirectory() as folder:
            files = [f"{folder}/{number:05}.png" for number in range(len(pairs))]
            for file, pair in zip(files, pairs, strict=True):
                followup(*pair).save(file)
            for file in files:
                self.errors(to_tensor(Image.open(file))[None]).item()
            for start in range(0, len(files), BATCH):
                batch = [to_tensor(Image.open(file)) for file in files[start : start + BATCH]]
                self.network(torch.stack(batch)).argmax(1)

    def careful(self, pairs: list[tuple[Image.Image, str]]) -> None:
        """Pillow in memory, and both networks batched."""
        for start in range(0, len(pairs), BATCH):
            pixels = np.stack(
                [np.asarray(followup(*pair)) for pair in pairs[start : start + BATCH]]
            )
            self.networks(torch.from_numpy(pixels)[:, None] / 255)

    def networks(self, batch: torch.Tensor) -> None:
        self.errors(batch)
        self.network(batch).argmax(1)

    @torch.inference_mode()
    def microseconds(self, count: int, seed: int) -> list[float]:
        pairs, batch = self.sample(count, seed), torch.rand(BATCH, 1, 28, 28)
        seconds = [
            cpu_seconds(lambda: self.study(pairs[: count // 5])) * 5,
            cpu_seconds(lambda: self.careful(pairs)),
            cpu_seconds(lambda: [self.networks(batch) for _ in range(count // BATCH)]),
        ]
        return [value / count * 1e6 for value in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sources, sample = (50, 2560) if parser.parse_args().quick else (2000, 12_800)
    torch.set_num_threads(1)
    written = mnist_study(sources, {"method": "selforacle", "epochs": 3})
    config = Config(**written)
    with TemporaryDirectory() as scratch, chdir(scratch):
        run_workflow(Path(), written, WEIGHTS, VALIDATOR)
        subject = ConfiguredSubject(config.subject_spec("mnist", WEIGHTS))
        baselines = Baselines(subject, Tree(config.relations_of("mnist")).names[1:])
        count = sources * len(baselines.composites)
        baselines.microseconds(1280, 0)
        # Before and after, since a machine's speed drifts.
        before = baselines.microseconds(sample, 1)
        cost = run_workflow(Path(), written, "results/mnist/failures.parquet", "--cores", "1")
        study, careful, networks = np.mean([before, baselines.microseconds(sample, 2)], axis=0)
        few = subject.inputs("test").items[:50]
        scan = cpu_seconds(lambda: mutamorph.scan(baselines.network, few, strength=5))
        stages = ("generate", "validate", "predict")
        stored = sum(bytes_under(Path("results/mnist/work", stage)) for stage in stages)
        distinct = read_notes("results/mnist/sources.parquet")["passes"] / (count + sources)
    ours = cost.cpu / count * 1e6
    ways = {
        "(a) The study's way": study,
        "(b) A careful loop": careful,
        "Both networks alone, in plain PyTorch": networks,
        f"The workflow, {sources:,} sources, with start-up and files": ours,
        "`scan` with the `auto` validator, 50 sources": scan / 50 / len(baselines.composites) * 1e6,
    }
    rows = [(way, f"{value:.1f}", f"{value / ours:.2f}") for way, value in ways.items()]
    print_table(["Way", "CPU microseconds a follow-up", "Times the workflow's"], rows)
    print(
        f"{count:,} follow-ups, {distinct:.0%} distinct; {stored / count:.2f} bytes on disk each; "
        f"largest job {cost.peak_mb:,.0f} MB."
    )


if __name__ == "__main__":
    main()
