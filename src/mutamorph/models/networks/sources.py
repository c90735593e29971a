"""From a model's config to its network."""

import re
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import describe, load_object
from mutamorph.models.networks import builtin, exported, hubs
from mutamorph.models.networks.blueprint import Blueprint, Built
from mutamorph.models.networks.head import Headed
from mutamorph.models.networks.weights import load_weights, read_blueprint, read_weights
from mutamorph.models.settings import ModelConfig, ModelSource


def load_network(
    config: ModelConfig, modality: str, path: str | None, from_data: Callable[[], Blueprint]
) -> Built:
    """The network as it is tested: with the weights at `path`, or else as its source gives it."""
    if path is None:
        return build_network(
            config, modality, from_data() if config.source.kind == "builtin" else None
        )
    weights = read_weights(path)
    blueprint = read_blueprint(path)
    if blueprint is None and config.source.kind == "builtin":
        blueprint = from_data()
    elif blueprint is None and not {"num_classes", "num_labels"} & config.arguments.keys():
        blueprint = _sized_by(weights)
    built = build_network(config.model_copy(update={"pretrained": False}), modality, blueprint)
    load_weights(built.network, weights, path)
    return built


def build_network(config: ModelConfig, modality: str, blueprint: Blueprint | None) -> Built:
    """With a `blueprint`, a hub's network gets an output layer of that size."""
    try:
        built = _build(config, modality, blueprint)
    except MutamorphError:
        raise
    except Exception as error:
        raise MutamorphError(
            f"model.source: {config.source} could not be built. {describe(error)}"
        ) from error
    if blueprint and blueprint.classes and config.source.kind != "factory":
        built.classes = blueprint.classes
    return built


def _build(config: ModelConfig, modality: str, blueprint: Blueprint | None) -> Built:
    source = config.source
    arguments: dict[str, Any] = config.arguments
    sized = (source.name, config.pretrained, blueprint.outputs if blueprint else None)
    match source.kind:
        case "torchvision":
            return hubs.from_torchvision(*sized, **arguments)
        case "timm":
            return hubs.from_timm(*sized, **arguments)
        case "hf":
            return hubs.from_hf(*sized, is_text=modality == "text", **arguments)
        case "export":
            return exported.from_export(source.name)
        case "onnx":
            return exported.from_onnx(source.name)
        case "builtin":
            assert blueprint
            return _builtin(config, modality, blueprint)
    return _from_factory(source, load_object(source)(**arguments))


def _builtin(config: ModelConfig, modality: str, blueprint: Blueprint) -> Built:
    name = config.source.name
    if config.backbone:
        inner = config.model_copy(update={"source": config.backbone, "backbone": None})
        backbone = build_network(inner, modality, None)
        return Built(Headed(backbone.network, blueprint.outputs), None, backbone.preprocess)
    takes = name.partition("_")[0] if name.startswith(("text", "table")) else "image"
    if takes != modality:
        raise MutamorphError(f"model.source: {config.source} takes no {modality} inputs.")
    return Built(builtin.BUILDERS[name](blueprint, **config.arguments))


def _from_factory(source: ModelSource, network: object) -> Built:
    if not isinstance(network, nn.Module):
        raise MutamorphError(
            f"model.source: {source} returned a {type(network).__name__}. Return a torch.nn.Module."
        )
    return Built(network)


def _sized_by(weights: dict[str, Tensor]) -> Blueprint | None:
    """By the output layer. safetensors sorts its keys, so that is not always the last one."""
    matrices = [key for key, value in weights.items() if getattr(value, "ndim", 0) == 2]
    named = [key for key in matrices if re.match(r"(\w+\.)?(fc|heads?|classifier)\.", key)]
    return Blueprint(outputs=len(weights[(named or matrices)[-1]])) if matrices else None
