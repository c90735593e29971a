"""Networks from torchvision, timm and Hugging Face, with their preprocessing and class names."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.models.networks.blueprint import Built
from mutamorph.models.settings import PreprocessConfig

_PILLOW_FILTERS = {0: "nearest", 2: "bilinear"}


def extra(module: str, name: str) -> Any:
    if find_spec(module) is None:
        raise MutamorphError(
            f"This model needs {module}. Run `pip install {module}` ({name} extra)."
        )
    return import_module(module)


def from_torchvision(name: str, pretrained: bool, outputs: int | None, **arguments: Any) -> Built:
    from torchvision import models

    known = models.list_models(models)
    if name.lower() not in known:
        raise MutamorphError(f"torchvision has no classifier '{name}'. {suggest(name, known)}")
    weights = models.get_model_weights(name)[arguments.pop("weights", "DEFAULT")]
    classes = weights.meta["categories"]
    network = models.get_model(name, weights=weights if pretrained else None, **arguments)
    if outputs and outputs != arguments.get("num_classes", len(classes)):
        resized = models.get_model(name, **{**arguments, "num_classes": outputs})
        own = resized.state_dict()
        kept = {
            k: v for k, v in network.state_dict().items() if k in own and own[k].shape == v.shape
        }
        resized.load_state_dict(kept, strict=False)
        network = resized
    steps = weights.transforms()
    preprocess = PreprocessConfig(
        resize=steps.resize_size[0],
        crop=steps.crop_size[0],
        interpolation=steps.interpolation.value,
        mean=steps.mean,
        std=steps.std,
    )
    return Built(network, _with_synsets(classes), preprocess)


def from_timm(name: str, pretrained: bool, outputs: int | None, **arguments: Any) -> Built:
    timm = extra("timm", "timm")
    sizing = {"num_classes": outputs} if outputs else {}
    network = timm.create_model(name, pretrained=pretrained, **{**sizing, **arguments})
    classes = network.pretrained_cfg.get("label_names")
    if not classes and (subset := timm.data.infer_imagenet_subset(network)):
        classes = _imagenet_classes(subset)
    return Built(network, classes, _timm_preprocess(timm.data.resolve_model_data_config(network)))


class _Transformer(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixel_values=pixels).logits


class _TextTransformer(_Transformer):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        model.config.pad_token_id = tokenizer.pad_token_id
        self.tokenizer = tokenizer
        limit = getattr(model.config, "max_position_embeddings", 512)
        self.most_tokens = min(tokenizer.model_max_length, limit)

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        options = {"padding": True, "truncation": True, "max_length": self.most_tokens}
        return self.tokenizer(list(texts), return_tensors="pt", **options)["input_ids"]

    def forward(self, tokens: Tensor) -> Tensor:
        mask = tokens != self.tokenizer.pad_token_id
        return self.model(input_ids=tokens, attention_mask=mask.long()).logits


def from_hf(
    name: str, pretrained: bool, outputs: int | None, *, is_text: bool, **arguments: Any
) -> Built:
    library = extra("transformers", "hf")
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    role = "Sequence" if is_text else "Image"
    kind = getattr(library, f"AutoModelFor{role}Classification")
    config = library.AutoConfig.from_pretrained(name, trust_remote_code=False, **arguments)
    if outputs and outputs != config.num_labels:
        config.num_labels = outputs
    if pretrained:
        model, loading = kind.from_pretrained(
            name, config=config, ignore_mismatched_sizes=bool(outputs), output_loading_info=True
        )
        if loading["missing_keys"] and not outputs:
            raise MutamorphError(
                f"hf:{name} has no trained classifier, so its answers would be random. "
                "Name a fine-tuned model, or add `training` and data.train."
            )
    else:
        model = kind.from_config(config)
    names = [config.id2label[index] for index in range(config.num_labels)]
    classes = None if names[0] == "LABEL_0" else _with_synsets(names)
    if is_text:
        tokenizer = library.AutoTokenizer.from_pretrained(name)
        return Built(_TextTransformer(model.float(), tokenizer), classes)
    processor = library.AutoImageProcessor.from_pretrained(name)
    return Built(_Transformer(model.float()), classes, _hf_preprocess(processor.to_dict()))


def _timm_preprocess(config: dict[str, Any]) -> PreprocessConfig:
    channels, height, width = config["input_size"]
    scaled = int(height / config["crop_pct"]), int(width / config["crop_pct"])
    keeps_aspect = height == width and config.get("crop_mode") != "squash"
    return PreprocessConfig(
        resize=scaled[0] if keeps_aspect else scaled,
        crop=(height, width),
        interpolation="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        mean=config["mean"][:channels],
        std=config["std"][:channels],
    )


def _hf_preprocess(config: dict[str, Any]) -> PreprocessConfig:
    if "data_config" in config:
        return _timm_preprocess(config["data_config"])

    def size(key: str) -> Any:
        sides = config[key]
        return sides.get("shortest_edge") or (sides["height"], sides["width"])

    resize = size("size") if config.get("do_resize") else None
    crop = size("crop_size") if config.get("do_center_crop") else None
    if config.get("crop_pct") and isinstance(resize, int):
        # ConvNeXt's processor, which ResNets share, crops below 384 pixels and squashes above.
        resize, crop = (
            (int(resize / config["crop_pct"]), resize) if resize < 384 else ((resize,) * 2, None)
        )
    normalised = config.get("do_normalize")
    return PreprocessConfig.model_validate(
        {
            "resize": resize,
            "crop": crop,
            "interpolation": _PILLOW_FILTERS.get(int(config.get("resample", 2)), "bicubic"),
            "mean": config["image_mean"] if normalised else None,
            "std": config["image_std"] if normalised else None,
        }
    )


def _with_synsets(classes: list[str]) -> list[str]:
    """ImageNet's folders are named by synset, which only timm's list of the classes holds."""
    is_imagenet = len(classes) == 1000 and classes[0].startswith("tench")
    return _imagenet_classes("imagenet-1k") if is_imagenet and find_spec("timm") else classes


def _imagenet_classes(subset: str) -> list[str]:
    info = import_module("timm.data").ImageNetInfo(subset)
    return [f"{name} {info.label_name_to_description(name)}" for name in info.label_names()]
