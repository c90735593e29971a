"""The relations as Pillow and OpenCV do them, one image at a time."""

import io

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def enhanced(kind, image, factor):
    """As Pillow 12 gives it. Later ones round, and are at most one level above."""
    enhancer = getattr(ImageEnhance, kind)(image)
    base, values = (np.asarray(one, np.float32) for one in (enhancer.degenerate, image))
    cut = (base + np.float32(factor) * (values - base)).clip(0, 255).astype(np.uint8)
    assert set(np.unique(np.asarray(enhancer.enhance(factor), int) - cut)) <= {0, 1}
    return Image.fromarray(cut)


def affine(image, *matrix):
    return image.transform(image.size, Image.Transform.AFFINE, matrix)


def opencv(function, image, *arguments):
    return Image.fromarray(function(np.asarray(image), *arguments))


def jpeg(image, quality=75):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


REFERENCES = {
    "rotation": lambda image, degrees=3: image.rotate(degrees),
    "brightness": lambda image, factor=0.8: enhanced("Brightness", image, factor),
    "sharpness": lambda image, factor=0.8: enhanced("Sharpness", image, factor),
    "contrast": lambda image, factor=0.8: enhanced("Contrast", image, factor),
    "blur": lambda image, size=3: opencv(cv2.GaussianBlur, image, (size, size), 0),
    "shear": lambda image, factor=0.1: affine(image, 1, factor, 0, 0, 1, 0),
    "translation": lambda image, x=1, y=1: affine(image, 1, 0, x, 0, 1, y),
    "hflip": ImageOps.mirror,
    "vflip": ImageOps.flip,
    "saturation": lambda image, factor=0.8: enhanced("Color", image, factor),
    "bit_depth": lambda image, bits=5: ImageOps.posterize(image, bits),
    "jpeg": jpeg,
    "erosion": lambda image, size=3: opencv(cv2.erode, image, np.ones((size, size))),
    "dilation": lambda image, size=3: opencv(cv2.dilate, image, np.ones((size, size))),
    "identity": lambda image: image,
}


def to_image(pixels):
    return Image.fromarray(pixels[0] if len(pixels) == 1 else np.moveaxis(pixels, 0, 2))


def to_pixels(image):
    return np.moveaxis(np.atleast_3d(np.asarray(image)), 2, 0)


def followup(image, composite):
    for name in filter(None, composite.split("+")):
        image = REFERENCES[name](image)
    return image
