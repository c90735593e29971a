"""Detectors and segmenters from Hugging Face's transformers, each inside its own processor."""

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


def with_processor(model: nn.Module, processor: Any, task: str) -> Built:
    network = (_Detector if task == "detection" else _Segmenter)(model, processor)
    return Built(network, configure=network.configure)


class _Processed(nn.Module):
    """It takes values from 0 to 1, and answers in the pixels of that input."""

    def __init__(self, model: nn.Module, processor: Any) -> None:
        super().__init__()
        self.model, self.processor = model, processor
        self.options: dict[str, Any] = {}

    def configure(self, wanted: PreprocessConfig) -> PreprocessConfig:
        given = {"image_mean": wanted.mean, "image_std": wanted.std, "size": self._size(wanted)}
        self.options = {key: value for key, value in given.items() if value}
        for key in wanted.written.keys() - {"resize", "mean", "std", "channels"}:
            raise MutamorphError(
                f"preprocess.{key}: this model's own processor takes only resize, mean and std."
            )
        return PreprocessConfig(channels=wanted.channels or 3)

    def _size(self, wanted: PreprocessConfig) -> dict[str, int] | None:
        own, size = self.processor.to_dict().get("size") or {}, wanted.resize
        if isinstance(size, int) and own.get("shortest_edge"):
            edges = ("shortest_edge", "longest_edge")
            return {key: own[key] * size // own["shortest_edge"] for key in edges if own.get(key)}
        if isinstance(size, int):
            # Many models take only squares.
            keys = [key for key, value in own.items() if value] or ["height", "width"]
            return dict.fromkeys(keys, size)
        return size and {"height": size[0], "width": size[1]}

    def forward(self, images: Tensor) -> Any:
        pixels = images.mul(255).round_().to(torch.uint8).contiguous()
        inputs = self.processor(
            list(pixels.cpu()),
            return_tensors="pt",
            input_data_format="channels_first",
            **self.options,
        ).to(images.device)
        if not images.is_contiguous():
            values = inputs["pixel_values"]
            inputs["pixel_values"] = values.contiguous(memory_format=torch.channels_last)
        return self.finish(self.model(**inputs), [tuple(images.shape[2:])] * len(images))

    def finish(self, outputs: Any, sizes: list[tuple[int, ...]]) -> Any:
        raise NotImplementedError


class _Detector(_Processed):
    def finish(self, outputs: Any, sizes: list[tuple[int, ...]]) -> Any:
        return self.processor.post_process_object_detection(outputs, 0.0, target_sizes=sizes)


class _Segmenter(_Processed):
    def finish(self, outputs: Any, sizes: list[tuple[int, ...]]) -> Any:
        """Plain scores are kept, since they also tell how sure the model is."""
        is_padded = getattr(self.processor, "do_pad", False)
        if getattr(self.processor, "do_center_crop", False):
            raise MutamorphError("This processor crops, so its masks miss a part. Wrap the model.")
        if (logits := outputs.get("logits")) is not None and logits.ndim == 4 and not is_padded:
            return logits
        return torch.stack(self.processor.post_process_semantic_segmentation(outputs, sizes))


def _constant(kind: str) -> str:
    return "".join(f"_{letter}" if letter.isupper() else letter for letter in kind)[1:].upper()
