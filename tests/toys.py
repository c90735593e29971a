"""Small seeded images and networks, also as a user's `net.py`."""

import numpy as np
import torch
from PIL import Image
from torch import nn


def pictures(count, size=(20, 20), channels=3, seed=0):
    """Smooth uint8 NCHW images."""
    coarse = torch.tensor(np.random.default_rng(seed).random((count, channels, 4, 4)))
    return (nn.functional.interpolate(coarse, size, mode="bilinear") * 255).byte().numpy()


def save_pictures(folder, names, **options):
    images = pictures(len(names), **options)
    for name, pixels in zip(names, images, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(folder / name)
    return images


def build(outputs=3, channels=3, seed=0):
    """Takes any size, answers differently from image to image, and differs in training mode."""
    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Conv2d(channels, 4, 3),
        nn.BatchNorm2d(4),
        nn.Tanh(),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(64, outputs),
    )
    network[1].momentum = 1.0
    network(torch.tensor(pictures(32, channels=channels)) / 255)
    network[-1].weight.data *= 10
    return network
