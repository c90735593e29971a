"""Fills the working directory with what the manual's examples use, in a few seconds.

It writes `digits/{train,validation,test}/CLASS/*.png`, a network in `net.py`, its trained weights
in `net.pt`, and those of an earlier, weaker model in `old.pt`. The 1,797 digits of 8 x 8 pixels are
by Alpaydin and Kaynak (UCI repository, CC BY 4.0), as scikit-learn ships them.
"""

import inspect
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn


def build() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def train(images: np.ndarray, labels: np.ndarray, steps: int) -> nn.Module:
    torch.manual_seed(0)
    network = build()
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    inputs, targets = torch.tensor(images)[:, None] / 255, torch.tensor(labels)
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(inputs), targets).backward()
        optimizer.step()
    return network


def main() -> None:
    if taken := [name for name in ("digits", "net.py", "net.pt", "old.pt") if Path(name).exists()]:
        raise SystemExit(f"{taken[0]} exists already. Run this in an empty folder.")
    digits = load_digits()
    images, labels = (digits.images * 255 / 16).astype(np.uint8), digits.target
    order = np.random.default_rng(0).permutation(len(images))
    splits = {"test": order[:300], "validation": order[300:700], "train": order[700:]}
    for split, rows in splits.items():
        for row in rows:
            path = Path("digits", split, str(labels[row]), f"{row}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[row]).save(path)
    Path("net.py").write_text(f"from torch import nn\n\n\n{inspect.getsource(build)}")
    for file, steps in {"net.pt": 200, "old.pt": 15}.items():
        network = train(images[splits["train"]], labels[splits["train"]], steps)
        torch.save(network.state_dict(), file)


if __name__ == "__main__":
    main()
