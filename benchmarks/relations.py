"""Each built-in image relation beside its albumentations counterpart and a ResNet-18 pass."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from torchvision.models import resnet18

from benchmarks.harness import cpu_seconds, print_table, real_data
from mutamorph.data.images import read_image
from mutamorph.relations.kinds import KINDS, Relation, builtin
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.transforms import bind

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
SMALL_SHARE = 0.02


def counterpart(name: str, own: dict[str, Any], unit: float) -> Any:
    """The transform that does the same at the same strength. `unit` is a length of 1 in pixels."""
    import albumentations as a

    def both(value: Any) -> tuple[Any, Any]:
        return value, value

    def jitter(key: str, value: float) -> Any:
        still = dict.fromkeys(["brightness", "contrast", "saturation"], both(1)) | {"hue": both(0)}
        return a.ColorJitter(**still | {key: both(value)})

    transforms: dict[str, Callable[[], Any]] = {
        "rotation": lambda: a.Rotate(both(own["degrees"])),
        "brightness": lambda: a.MultiplicativeNoise(both(own["factor"])),
        "contrast": lambda: a.RandomBrightnessContrast(both(0), both(own["factor"] - 1)),
        "saturation": lambda: jitter("saturation", own["factor"]),
        "sharpness": a.Sharpen,
        "blur": lambda: a.GaussianBlur(both(own["size"]), both(0.8)),
        "shear": lambda: a.Affine(shear={"x": both(6), "y": both(0)}),
        "translation": lambda: a.Affine(translate_px=both(1)),
        "hflip": a.HorizontalFlip,
        "vflip": a.VerticalFlip,
        "scale": lambda: a.Affine(scale=both(own["factor"])),
        "crop": lambda: a.CropAndPad(percent=(own["share"] - 1) / 2),
        "noise": lambda: a.GaussNoise(both(own["sigma"])),
        "bit_depth": lambda: a.Posterize(both(own["bits"])),
        "jpeg": lambda: a.ImageCompression(quality_range=both(own["quality"])),
        "erosion": lambda: a.Morphological(both(own["size"]), "erosion"),
        "dilation": lambda: a.Morphological(both(own["size"]), "dilation"),
        "fog": lambda: a.RandomFog(fog_coef_range=both(own["density"])),
        "perspective": lambda: a.Perspective(both(own["tilt"] / 4)),
        "gamma": lambda: a.RandomGamma(both(100 * own["exponent"])),
        "hue": lambda: a.HueSaturationValue(both(own["degrees"] / 2), both(0), both(0)),
        "occlusion": lambda: a.CoarseDropout(both(1), *[both(own["share"] ** 0.5)] * 2, fill=128),
        "defocus_blur": lambda: a.Defocus(both(round(own["radius"] * unit))),
        "motion_blur": lambda: a.MotionBlur(both(round(own["length"] * unit) | 1)),
        "pixelate": lambda: a.Downscale(both(1 / own["size"] / unit)),
    }
    return partial(transforms[name](), force_apply=True)


def _milliseconds(function: Callable[[int], Any], count: int, rounds: int) -> float:
    """The best round. Each has photos of many sizes, so that few pixel maps are used twice."""

    def once() -> None:
        for index in range(count):
            function(index)

    return min(cpu_seconds(once) for _ in range(rounds)) / count * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    count, rounds = (2, 1) if options.quick else (40, 3)
    files = sorted((real_data() / "imagenet-sample/images").glob("*/*"))
    photos = [pixels for pixels in map(read_image, files[: count + 9]) if len(pixels) == 3][:count]
    batches = [torch.from_numpy(pixels[None]) for pixels in photos]
    arrays = [np.ascontiguousarray(pixels.transpose(1, 2, 0)) for pixels in photos]
    network, inputs = resnet18().eval(), torch.rand(8, 3, 224, 224)
    with torch.inference_mode():
        one_pass = _milliseconds(lambda _: network(inputs), 1, rounds) / len(inputs)
    print(f"ResNet-18: {one_pass:.1f} ms an image, of which 2% is {SMALL_SHARE * one_pass:.2f}\n")
    plain = [builtin(name) for name in KINDS if name not in ("identity", "corruption", "column")]
    groups = {f"`{one.name}`": [one] for one in plain if one.modality == "image"}
    for level in RelationsConfig(use=["everyday"]).use or []:
        groups.setdefault(f"`{level.family}`, the ladder", []).append(level)

    def row(title: str, levels: list[Relation]) -> list[str]:
        own = list(map(bind, levels))
        others = [counterpart(level.family, level.parameters, 256 / 224) for level in levels]
        ours, theirs = (
            _milliseconds(function, count, rounds) / len(levels)
            for function in (
                lambda i: [transform(batches[i], np.array([i])) for transform in own],
                lambda i: [transform(image=arrays[i]) for transform in others],
            )
        )
        share = ours / one_pass
        verdict = "as fast" if ours <= theirs else "under 2%" if share < SMALL_SHARE else "no"
        return [title, f"{ours:.2f}", f"{theirs:.2f}", f"{share:.1%}", verdict]

    wanted = options.names or KINDS
    rows = [row(title, levels) for title, levels in groups.items() if levels[0].family in wanted]
    print_table(["Relation", "ms", "albumentations, ms", "Of a pass", "Meets the aim"], rows)


if __name__ == "__main__":
    main()
