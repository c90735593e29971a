"""Classifiers of images and texts from Hugging Face's transformers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError
from mutamorph.models.networks.blueprint import Built, Request, Weights
from mutamorph.models.networks.hubs import extra, timm_preprocessing, with_synsets
from mutamorph.models.networks.huggingface_spatial import kind_of, with_processor
from mutamorph.models.settings import PreprocessConfig, ProcessorSteps
from mutamorph.models.tokens import TokenModel
from mutamorph.models.transforms import EachImage

_WHERE = ("revision", "subfolder", "cache_dir", "token", "local_files_only")
_FILTERS = {0: "nearest", 2: "bilinear"}


def from_hf(request: Request) -> Built:
    library = extra("transformers", "hf")
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    name, outputs, is_text = request.name, request.outputs, request.modality == "text"
    arguments: dict[str, Any] = request.config.arguments
    where = {key: arguments[key] for key in _WHERE if key in arguments}
    where["trust_remote_code"] = False
    config = library.AutoConfig.from_pretrained(name, **(arguments | where))
    kind = kind_of(library, config, request.spatial_task, name) or getattr(
        library, f"AutoModelFor{'Sequence' if is_text else 'Image'}Classification"
    )
    if outputs and outputs != config.num_labels:
        config.num_labels, config.problem_type = outputs, None
    if request.needs_hub_weights:
        options = {"ignore_mismatched_sizes": bool(outputs), "output_loading_info": True}
        model, loading = kind.from_pretrained(name, config=config, **options, **where)
        if loading["missing_keys"] and not outputs:
            raise MutamorphError(
                f"hf:{name} has no trained classifier, so its answers would be random. "
                "Name a fine-tuned model, or add `training` and data.train."
            )
    else:
        model = kind.from_config(config)
    labels = config.id2label or {0: "LABEL_0"}
    names = [labels.get(index, str(index)) for index in range(max(labels) + 1)]
    if is_text:
        tokenizer = library.AutoTokenizer.from_pretrained(name, **where)
        built = Built(_TextTransformer(model.float(), tokenizer), runner=TokenModel)
    elif request.spatial_task:
        processor = library.AutoImageProcessor.from_pretrained(name, **where)
        steps = partial(_steps, processor.to_dict())
        built = with_processor(model.float(), processor, request.spatial_task, steps)
    else:
        built = _for_images(
            model.float(), library.AutoImageProcessor.from_pretrained(name, **where)
        )
    built.classes = None if names[0] == "LABEL_0" else with_synsets(names)
    built.renamed = partial(_renamed, model)
    return built


class _Transformer(nn.Module):
    """If the processor gives several tensors, a row holds them all, one after the other."""

    def __init__(self, model: nn.Module, sample: dict[str, Tensor]) -> None:
        super().__init__()
        self.model, self.sample = model, sample

    def forward(self, inputs: Tensor) -> Tensor:
        if len(self.sample) == 1:
            return self.model(**dict.fromkeys(self.sample, inputs))[0]
        parts = inputs.split([like.numel() for like in self.sample.values()], 1)
        named = {
            key: part.reshape(-1, *like.shape[1:]).to(like.dtype)
            for (key, like), part in zip(self.sample.items(), parts, strict=True)
        }
        return self.model(**named)[0]


class _TextTransformer(nn.Module):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        model.config.pad_token_id = tokenizer.pad_token_id
        if getattr(model.config, "summary_type", None) != "last":
            # Padding on the left would move a text's positions with the others in its batch.
            tokenizer.padding_side = "right"
        self.model, self.tokenizer = model, tokenizer
        self.most_tokens = min(tokenizer.model_max_length, _positions(model))

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        options = {"padding": True, "truncation": True, "max_length": self.most_tokens}
        return self.tokenizer(list(texts), return_tensors="pt", **options)["input_ids"]

    def token_lists(self, texts: Sequence[str]) -> list[list[int]]:
        options = {"truncation": True, "max_length": self.most_tokens}
        return self.tokenizer(list(texts), **options)["input_ids"]

    def forward(self, tokens: Tensor) -> Tensor:
        mask = tokens != self.tokenizer.pad_token_id
        return self.model(input_ids=tokens, attention_mask=mask.long()).logits


def _positions(model: Any) -> int:
    """RoBERTa and its relatives count their positions from after the padding's."""
    count = getattr(model.config, "max_position_embeddings", 0) or 0
    tables = (
        layer for name, layer in model.named_modules() if name.endswith("position_embeddings")
    )
    padding = getattr(next(tables, None), "padding_idx", None)
    return 512 if count <= 0 else count - (0 if padding is None else padding + 1)


def _for_images(model: nn.Module, processor: Any) -> Built:
    described = processor.to_dict()
    if "data_config" in described:
        network = _Transformer(model, {"pixel_values": torch.empty(0)})
        return Built(network, None, *timm_preprocessing(described["data_config"], {}))

    def tensors(image: Image.Image) -> dict[str, Tensor]:
        return dict(processor(image, return_tensors="pt"))

    def process(image: Image.Image) -> Tensor:
        parts = list(tensors(image).values())
        return parts[0][0] if len(parts) == 1 else torch.cat([one.flatten() for one in parts])

    is_grey = getattr(model.config, "num_channels", 3) == 1
    sample = tensors(Image.new("L" if is_grey else "RGB", (32, 32)))
    steps = _steps(described).model_copy(update={"channels": 1 if is_grey else 3})
    return Built(_Transformer(model, sample), None, steps, EachImage(process))


def _steps(config: dict[str, Any]) -> PreprocessConfig:
    """What most processors do. One that does more is found out by a probe, and is called."""

    def size(key: str) -> Any:
        sides = dict(config.get(key) or {})
        exact = (sides["height"], sides["width"]) if sides.get("height") else None
        return sides.get("shortest_edge") or exact

    resize = size("size") if config.get("do_resize") else None
    crop = size("crop_size") if config.get("do_center_crop") else None
    if config.get("crop_pct") and isinstance(resize, int):
        # ConvNeXt's processor, which ResNets share, crops below 384 pixels and squashes above.
        grown = int(resize / config["crop_pct"])
        resize, crop = (grown, crop or resize) if resize < 384 or crop else ((resize,) * 2, None)
    white = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale") else 1)
    is_normalised = config.get("do_normalize")
    mean, std = (
        (
            torch.tensor((config.get(key) or plain) if is_normalised else plain).double().ravel()
            / white
        ).tolist()
        for key, plain in (("image_mean", 0), ("image_std", 1))
    )
    interpolation = _FILTERS.get(int(config.get("resample", 2)), "bicubic")
    keys = {"resize": resize, "crop": crop, "interpolation": interpolation}
    return ProcessorSteps.model_validate(keys | {"mean": mean, "std": std})


def _renamed(model: Any, weights: Weights) -> Weights:
    """The library saves some families under older names, and converts them as it loads."""
    own, stem = model.state_dict(), f"{model.base_model_prefix}."
    prefixes = {key.partition(stem)[0] for key in weights if stem in key}
    if len(prefixes) != 1:
        return weights
    prefix = prefixes.pop()
    saved = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
    if own.keys() == saved.keys():
        return weights
    loaded, loading = type(model).from_pretrained(
        None,
        config=model.config,
        state_dict=saved,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    # What did not fit stays unfit, for `load_weights` to report.
    lost = {*loading["missing_keys"], *(entry[0] for entry in loading["mismatched_keys"])}
    unused = {key: torch.empty(0) for key in loading["unexpected_keys"] if "pooler" not in key}
    return {k: v for k, v in loaded.state_dict().items() if k not in lost} | unused
