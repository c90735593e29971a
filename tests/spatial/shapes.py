"""Coloured shapes, and a detector and a segmenter that are right by construction."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

CLASSES = ["background", "red", "green", "blue"]
COLOURS = [(70, 70, 70), (230, 30, 30), (30, 230, 30), (30, 30, 230)]


def scene(random, size=(96, 160), sides=(14, 30)):
    """An image and its mask: a shape in most cells of a grid, so that no two touch."""
    height, width = size
    mask = Image.new("L", (width, height))
    pen = ImageDraw.Draw(mask)
    for top in range(0, height - 39, 48):
        for left in range(0, width - 39, 48):
            if (top or left) and random.random() < 0.3:
                continue
            wide, tall = random.integers(*sides, 2).tolist()
            x, y = left + int(random.integers(40 - wide)), top + int(random.integers(40 - tall))
            box, label, kind = [x, y, x + wide, y + tall], *random.integers([1, 0], 4).tolist()
            if kind == 0:
                pen.rectangle(box, label)
            elif kind == 1:
                pen.ellipse(box, label)
            elif kind == 2:
                pen.polygon([x, y, x + wide, y, x, y + tall], label)
            else:
                pen.line(box, label, 5)
    classes = np.array(mask)
    return np.array(COLOURS, np.uint8)[classes], classes


def scenes(count, seed=0, **options):
    random = np.random.default_rng(seed)
    images, masks = zip(*(scene(random, **options) for _ in range(count)), strict=True)
    return list(images), list(masks)


def segment(images):
    """A pixel belongs to the channel that stands out, at any brightness."""
    lead = images - images.median(1, keepdim=True).values
    return 20 * torch.cat([0.3 * images.amax(1, keepdim=True) + 1e-3, lead], 1)


def boxes_of(mask, score=0.95):
    found = [
        ([columns.start, rows.start, columns.stop, rows.stop], label)
        for label in (1, 2, 3)
        for rows, columns in ndimage.find_objects(ndimage.label(mask == label, np.ones((3, 3)))[0])
    ]
    return {
        "boxes": torch.tensor([box for box, _ in found], dtype=torch.float32).reshape(-1, 4),
        "labels": torch.tensor([label for _, label in found], dtype=torch.int64),
        "scores": torch.full((len(found),), score),
    }


def detect(images):
    return [boxes_of(mask) for mask in segment(images).max(1).indices.numpy()]
