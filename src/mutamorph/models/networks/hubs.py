"""Networks from torchvision and timm, with their preprocessing and class names."""

from importlib import import_module
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.models.networks.blueprint import Built, Request
from mutamorph.models.networks.torchvision_spatial import spatial_network
from mutamorph.models.settings import PreprocessConfig
from mutamorph.models.transforms import EachImage, translated


def extra(module: str, name: str) -> Any:
    if find_spec(module) is None:
        raise MutamorphError(
            f"This model needs {module}. Run `pip install {module}` ({name} extra)."
        )
    return import_module(module)


def from_torchvision(request: Request) -> Built:
    from torchvision import models

    name, task = request.name.lower(), request.spatial_task
    # Its packages have the names of our tasks.
    known = {
        own: models.list_models(getattr(models, own) if own else models)
        for own in (None, "detection", "segmentation")
    }
    if name not in known[task]:
        for own in (own for own, names in known.items() if name in names):
            raise MutamorphError(
                f"torchvision:{name} is for `task: {own or 'classification'}`. Set that."
            )
        kind = f"model for {task} named" if task else "classifier"
        raise MutamorphError(f"torchvision has no {kind} '{name}'. {suggest(name, known[task])}")
    if task:
        return spatial_network(request)
    arguments: dict[str, Any] = dict(request.config.arguments)
    weights = models.get_model_weights(name)[arguments.pop("weights", "DEFAULT")]
    classes = weights.meta["categories"]
    outputs = request.outputs or arguments.get("num_classes", len(classes))
    if request.needs_hub_weights and outputs == len(classes):
        network = models.get_model(name, weights=weights, **arguments)
    else:
        implied = _implied_arguments(request, weights, is_resized=outputs != len(classes))
        network = models.get_model(name, **(implied | arguments | {"num_classes": outputs}))
    if request.needs_hub_weights and outputs != len(classes):
        if not request.outputs:
            raise MutamorphError(
                f"torchvision:{name} has no trained layer for {outputs} classes. Add model.weights."
            )
        own, trained = network.state_dict(), models.get_model(name, weights=weights).state_dict()
        kept = {k: v for k, v in trained.items() if k in own and own[k].shape == v.shape}
        network.load_state_dict(kept, strict=False)
    steps = translated(weights.transforms())
    assert steps
    return Built(network, with_synsets(classes), steps)


def _implied_arguments(request: Request, weights: Any, *, is_resized: bool) -> dict[str, Any]:
    """What torchvision sets only while it loads its own weights, and a fine-tuned copy needs."""
    name = request.name.lower()
    if name.startswith("vit_"):
        return {"image_size": weights.meta["min_size"][0]}
    if name not in ("inception_v3", "googlenet"):
        return {}
    was_dropped = is_resized and request.blueprint and not request.blueprint.keeps_input_transform
    return {
        "transform_input": request.config.pretrained and not was_dropped,
        "aux_logits": any("aux" in key.lower() for key in request.weights or ()),
        "init_weights": not request.config.pretrained,
    }


def from_timm(request: Request) -> Built:
    timm = extra("timm", "timm")
    arguments: dict[str, Any] = {"num_classes": request.outputs} if request.outputs else {}
    arguments |= request.config.arguments
    network = timm.create_model(request.name, pretrained=request.needs_hub_weights, **arguments)
    classes = network.pretrained_cfg.get("label_names")
    if not classes and (subset := timm.data.infer_imagenet_subset(network)):
        classes = _imagenet_classes(subset)
    config = timm.data.resolve_model_data_config(network)
    return Built(network, classes, *timm_preprocessing(config, arguments))


def timm_preprocessing(
    config: dict[str, Any], arguments: dict[str, Any]
) -> tuple[PreprocessConfig, EachImage]:
    """timm's data config is that of the published weights, whatever the network was built with."""
    channels = arguments.get("in_chans") or config["input_size"][0]
    if channels not in (1, 3):
        raise MutamorphError(f"The model takes {channels} channels, and images have 1 or 3 here.")
    size = arguments.get("img_size") or config["input_size"][1:]
    sides = (size, size) if isinstance(size, int) else tuple(size)
    # timm's own loader averages these for another number of channels.
    scale = {
        key: config[key] if len(config[key]) == channels else (fmean(config[key]),) * channels
        for key in ("mean", "std")
    }
    transform = import_module("timm.data").create_transform(
        **(config | scale | {"input_size": (channels, *sides)})
    )
    steps = translated(transform) or PreprocessConfig(
        resize=sides, interpolation="bicubic", **scale
    )
    return steps.model_copy(update={"channels": channels}), EachImage(transform)


def with_synsets(classes: list[str]) -> list[str]:
    """ImageNet's folders are named by synset, which only timm's list of the classes holds."""
    is_imagenet = len(classes) == 1000 and classes[0].startswith("tench")
    return _imagenet_classes("imagenet-1k") if is_imagenet and find_spec("timm") else classes


def _imagenet_classes(subset: str) -> list[str]:
    info = import_module("timm.data").ImageNetInfo(subset)
    return [f"{name} {info.label_name_to_description(name)}" for name in info.label_names()]
