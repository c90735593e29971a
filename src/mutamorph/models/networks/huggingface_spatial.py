"""Detectors and segmenters from Hugging Face's transformers, each inside its own processor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError
from mutamorph.models.networks.blueprint import Built
from mutamorph.models.settings import PreprocessConfig

KINDS = {
    "detection": ("ObjectDetection",),
    "segmentation": ("SemanticSegmentation", "UniversalSegmentation"),
}
"""For each task, the library's kinds of model."""
_OTHER_INPUTS = ("eomt", "oneformer", "videomt")
"""Kinds of model that take tiles, a prompt or frames."""
_WRAP = "Wrap it in a function that returns class scores for each whole image."
Sides = tuple[int, int]


def kind_of(library: Any, config: Any, task: str | None, name: str) -> Any:
    """The library's class for a model of this task, or None for another task than those."""
    saved = set(config.architectures or ())
    found = {
        own: kind
        for own, kinds in KINDS.items()
        for kind in reversed(kinds)
        if (mapping := getattr(library, f"MODEL_FOR_{_constant(kind)}_MAPPING"))
        and type(config) in mapping
        and (mapping[type(config)].__name__ in saved or (not saved and own == task))
    }
    if task in found:
        return getattr(library, f"AutoModelFor{found[task]}")
    if found:
        raise MutamorphError(f"hf:{name} is for `task: {next(iter(found))}`. Set that.")
    if task:
        raise MutamorphError(f"hf:{name} is {', '.join(saved)}, and no model for `task: {task}`.")
    return None


def with_processor(
    model: Any, processor: Any, task: str, described: Callable[[], PreprocessConfig]
) -> Built:
    """`described` gives the processor's steps as keys."""
    if model.config.model_type.startswith(_OTHER_INPUTS):
        raise MutamorphError(f"{type(model).__name__} takes more than one plain image. {_WRAP}")
    crops = described() if getattr(processor, "do_center_crop", False) else None
    network = _WRAPPERS[task](model, processor, crops)
    return Built(network, configure=network.configure)


class _Processed(nn.Module, ABC):
    """It takes values from 0 to 1, and answers in the pixels of that input."""

    def __init__(self, model: nn.Module, processor: Any, crops: PreprocessConfig | None) -> None:
        super().__init__()
        self.model, self.processor, self.crops = model, processor, crops
        self.options: dict[str, Any] = {}
        self.unpadded: dict[Sides, Sides] = {}

    def configure(self, wanted: PreprocessConfig) -> PreprocessConfig:
        keys = ["resize", *["crop", "interpolation"] * bool(self.crops)]
        keys += ["mean", "std"] * bool(getattr(self.processor, "do_normalize", False))
        for key in sorted(wanted.written.keys() - {*keys, "channels"}):
            raise MutamorphError(
                f"preprocess.{key}: this model's own processor takes only {', '.join(keys)}."
            )
        given = {"image_mean": wanted.mean, "image_std": wanted.std}
        self.options = {key: value for key, value in given.items() if value}
        left = {"channels": wanted.channels or 3, "mean": None, "std": None}
        if self.crops:
            # The library would stretch the crop's answer over the image. Ours is put in its place.
            self.options |= {"do_resize": False, "do_center_crop": False}
            return wanted.over(self.crops).model_copy(update=left)
        if wanted.resize:
            self.options |= {"do_resize": True} | self._sized(wanted.resize)
        return PreprocessConfig.model_validate(left)

    def _sized(self, size: int | Sides) -> dict[str, dict[str, int]]:
        own = self.processor.to_dict().get("size") or {}
        height, width = (size, size) if isinstance(size, int) else size
        if getattr(self.processor, "pad_size", None):
            canvas = {"height": height, "width": width}
            return {"size": {"max_height": height, "max_width": width}, "pad_size": canvas}
        if isinstance(size, int) and (side := own.get("shortest_edge")):
            edges = ("shortest_edge", "longest_edge")
            return {"size": {key: own[key] * size // side for key in edges if own.get(key)}}
        # Many models take only squares.
        keys = [key for key, value in own.items() if value and isinstance(size, int)]
        return {"size": dict.fromkeys(keys, height) or {"height": height, "width": width}}

    def forward(self, images: Tensor) -> Any:
        pixels = list(images.mul(255).round_().to(torch.uint8).contiguous().cpu())
        inputs = _processed(self.processor, pixels, self.options).to(images.device)
        values, size = inputs["pixel_values"], (images.shape[2], images.shape[3])
        if not images.is_contiguous():
            inputs["pixel_values"] = values.contiguous(memory_format=torch.channels_last)
        height, width = self._without_padding(pixels[0]) or values.shape[2:]
        canvas = size[0] * values.shape[2] / height, size[1] * values.shape[3] / width
        return self.finish(self.model(**inputs), size, canvas, len(images))

    @abstractmethod
    def finish(self, outputs: Any, size: Sides, canvas: tuple[float, float], count: int) -> Any:
        """`canvas` is the image's `size` with its padding."""

    def _without_padding(self, image: Tensor) -> Sides | None:
        """The size of the processed image before any padding, or None if there is none."""
        if not (getattr(self.processor, "do_pad", False) or getattr(self.processor, "pad_size", 0)):
            return None
        if (size := (image.shape[1], image.shape[2])) not in self.unpadded:
            plain = copy(self.processor)
            plain.do_pad, plain.pad_size = False, None
            options = {key: own for key, own in self.options.items() if key != "pad_size"}
            self.unpadded[size] = _processed(plain, [image], options)["pixel_values"].shape[2:]
        return self.unpadded[size]


class _Detector(_Processed):
    def finish(self, outputs: Any, size: Sides, canvas: tuple[float, float], count: int) -> Any:
        """A processor that pads to a fixed size gives training its boxes in shares of that."""
        return self.processor.post_process_object_detection(outputs, 0.0, [canvas] * count)


class _Segmenter(_Processed):
    def finish(self, outputs: Any, size: Sides, canvas: tuple[float, float], count: int) -> Any:
        """Plain scores are kept, since they also tell how sure the model is."""
        if canvas != size:
            raise MutamorphError(f"This processor pads images, which would shift masks. {_WRAP}")
        if (logits := outputs.get("logits")) is not None and logits.ndim == 4:
            return logits
        masks = self.processor.post_process_semantic_segmentation(outputs, [size] * count)
        return torch.stack(masks)


def _processed(processor: Any, pixels: list[Tensor], options: dict[str, Any]) -> Any:
    return processor(pixels, return_tensors="pt", input_data_format="channels_first", **options)


def _constant(kind: str) -> str:
    return "".join(f"_{letter}" if letter.isupper() else letter for letter in kind)[1:].upper()


_WRAPPERS = {"detection": _Detector, "segmentation": _Segmenter}
