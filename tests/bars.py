"""Images of one bright bar, and models of every quality that say where it lies."""

import numpy as np
import torch

SIDE = 12


def labelled(count, seed=0):
    """Grey NHW images whose class is the third of the height that holds the bar."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    images = np.tile(random.integers(20, 60, (count, 1, 1)), (1, SIDE, SIDE))
    for image, label in zip(images, labels, strict=True):
        start = random.integers(0, 7)
        image[4 * label + random.integers(0, 4), start : start + 6] = random.integers(130, 255)
    return images.astype(np.uint8), labels


class Bands(torch.nn.Module):
    def __init__(self, gain=1.0, roughness=0.0, order=(0, 1, 2)):
        super().__init__()
        self.gain, self.roughness, self.order = gain, roughness, list(order)

    def forward(self, images):
        bands = images.mean(1).reshape(len(images), 3, -1)
        texture = (bands[..., 0] - bands[..., SIDE]).clamp(-0.2, 0.2).mul(60).sin()
        return (self.gain * bands.amax(2) + self.roughness * texture)[:, self.order] * 10


def sound():
    return Bands()


def fragile():
    """Nearly as accurate on clean images, but thrown by noise."""
    return Bands(roughness=0.6)


def dead():
    return Bands(gain=0)
