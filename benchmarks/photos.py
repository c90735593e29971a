"""`predict` with ResNet-18 on photos, beside the model alone and a DataLoader with Pillow."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from benchmarks.harness import cpu_seconds, print_table, real_data
from benchmarks.pillow_loop import followup
from mutamorph.models.fusion import fused
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import Repeats
from mutamorph.relations.measuring import find_repeats, predict
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.configured import ConfiguredSubject

MODEL = "resnet18.a1_in1k"
BATCH = 16


class PillowFollowups(Dataset):
    def __init__(self, pairs: list[tuple[Path, str]], network: torch.nn.Module) -> None:
        self.pairs = pairs
        self.transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> torch.Tensor:
        path, composite = self.pairs[index]
        return self.transform(followup(Image.open(path).convert("RGB"), composite))


@torch.inference_mode()
def baselines(network: torch.nn.Module, pairs: list[tuple[Path, str]]) -> tuple[float, float]:
    """Seconds an image: the model alone on ready tensors, and behind a DataLoader."""
    loader = DataLoader(PillowFollowups(pairs, network), batch_size=BATCH)
    ready = [batch.to(memory_format=torch.channels_last) for batch in loader]
    network(ready[0])
    alone = cpu_seconds(lambda: [network(batch).argmax(1) for batch in ready])
    loaded = cpu_seconds(lambda: [network(batch).argmax(1) for batch in loader])
    return alone / len(pairs), loaded / len(pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    photos, strength, sample = (3, 2, 32) if parser.parse_args().quick else (5, 5, 96)
    torch.set_num_threads(1)
    data = {
        "format": "folder",
        "test": str(real_data() / "imagenet-sample/images"),
        "limit": photos,
    }
    subject = ConfiguredSubject({"data": data, "model": {"source": f"timm:{MODEL}"}})
    relations = RelationsConfig(strength=strength).for_modality("image")
    followups = Followups(subject.dataset("test"), relations, 0)
    network = timm.create_model(MODEL, pretrained=True).eval().to(memory_format=torch.channels_last)
    random, names = np.random.default_rng(0), followups.tree.names
    model = fused(subject.model, followups.dataset)
    ours = generation = passes = 0.0
    samples = []
    # A photo at a time, in turn with the baselines, since a machine's speed drifts.
    for source, path in enumerate(followups.dataset.items):
        manifest: list[Repeats] = []
        answers: list[dict[str, np.ndarray]] = []
        generation += cpu_seconds(
            partial(manifest.extend, find_repeats(followups, np.array([source])))
        )
        ours += cpu_seconds(partial(answers.extend, predict(followups, model, manifest)))
        passes += sum(len(block["prediction"]) for block in answers)
        samples.append(baselines(network, [(path, n) for n in random.choice(names, sample)]))
    alone, loaded = np.mean(samples, axis=0) * [passes, photos * len(names)]
    ways = {
        f"The channels-last model alone, {passes:,.0f} distinct follow-ups": alone,
        "`predict`, with decoding, generation and resizing": ours,
        "`generate`": generation,
        f"A DataLoader with Pillow, all {photos * len(names):,}": loaded,
    }
    rows = [(way, f"{seconds:.1f}", f"{seconds / alone:.2f}") for way, seconds in ways.items()]
    print_table(["Way", "CPU seconds", "Times the model alone"], rows)


if __name__ == "__main__":
    main()
