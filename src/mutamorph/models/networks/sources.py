"""From a model's config to its network."""

import re
from collections.abc import Callable
from dataclasses import replace

from torch import nn

from mutamorph.core.errors import MutamorphError
from mutamorph.core.lazy import resolve
from mutamorph.core.tasks.base import Task
from mutamorph.core.usercode import describe, load_object
from mutamorph.models.estimators import Estimator, is_estimator
from mutamorph.models.kinds import BUILTINS, SOURCES
from mutamorph.models.networks.blueprint import Blueprint, Built, Request, Weights
from mutamorph.models.networks.function import Function
from mutamorph.models.networks.weights import load_weights, read_blueprint, read_weights
from mutamorph.models.settings import ModelConfig

_OUTPUT_LAYER = re.compile(r"(^|\.)(fc|heads?|(cls_)?classifier|score|final_layer|logits_proj)\.")


def load_network(
    config: ModelConfig,
    modality: str,
    path: str | None,
    from_data: Callable[[], Blueprint],
    task: Task | None = None,
) -> Built:
    """The network as it is tested: with the weights at `path`, or else as its source gives it."""
    weights = None if path is None else read_weights(path, config.weights_key)
    blueprint = None if path is None else read_blueprint(path)
    is_ours = blueprint is not None
    spatial = task.name if task and task.is_spatial else None
    if spatial:
        blueprint = None
    elif not is_ours and config.source.kind == "builtin":
        blueprint = from_data()
    elif not is_ours and weights and not {"num_classes", "num_labels"} & config.arguments.keys():
        blueprint = _sized_by(weights)
    built = _build(Request(config, modality, blueprint, weights, spatial))
    if path and weights:
        weights = built.renamed(weights) if built.renamed else weights
        load_weights(built.network, weights, path, is_picked=bool(config.weights_key))
    return replace(built, is_trained_here=is_ours)


def build_network(config: ModelConfig, modality: str, blueprint: Blueprint | None) -> Built:
    """A network to train. With a `blueprint`, a hub's gets an output layer of that size."""
    return _build(Request(config, modality, blueprint))


def describe_network(config: ModelConfig) -> Built:
    """An image network for the sake of its preprocessing. No weights are read."""
    inner = config.model_copy(update={"source": config.backbone or config.source, "backbone": None})
    return _build(Request(inner, "image", None, weights={}))


def from_factory(request: Request) -> Built:
    source = request.config.source
    network = load_object(source)(**request.config.arguments)
    if isinstance(network, nn.Module):
        return Built(network)
    is_image = request.modality == "image"
    if not (callable(network) if is_image else is_estimator(network)):
        others = ", an object with `predict`," * (not is_image)
        raise MutamorphError(
            f"model.source: {source} returned a {type(network).__name__}. Return a "
            f"torch.nn.Module{others} or a function."
        )
    if request.weights is not None:
        raise MutamorphError(f"model.weights: {source} returns no network. Load them in it.")
    return Built(Function(network) if is_image else Estimator(network))


def from_xgboost(request: Request) -> Built:
    from xgboost import Booster

    if request.modality != "table":
        raise MutamorphError(f"model.source: {request.name} is taken for XGBoost's. Give it rows.")
    return Built(Estimator(Booster(model_file=request.name)))


def from_builtin(request: Request) -> Built:
    config, builtin = request.config, BUILTINS[request.name]
    if request.spatial_task:
        raise MutamorphError(f"model.source: {config.source} is not for {request.spatial_task}.")
    if builtin.modality != request.modality and not config.backbone:
        raise MutamorphError(f"model.source: {config.source} takes no {request.modality} inputs.")
    if not config.backbone:
        return Built(resolve(builtin.build)(request.blueprint, **config.arguments))
    inner = config.model_copy(update={"source": config.backbone, "backbone": None})
    backbone = _build(Request(inner, request.modality, None, request.weights))
    network = resolve(builtin.build)(backbone.network, request.outputs)
    return Built(network, None, backbone.preprocess, backbone.processor)


def _build(request: Request) -> Built:
    source, blueprint = request.config.source, request.blueprint
    try:
        built: Built = resolve(SOURCES[source.kind].build)(request)
    except MutamorphError:
        raise
    except Exception as error:
        raise MutamorphError(
            f"model.source: {source} could not be built. {describe(error)}"
        ) from error
    if blueprint and blueprint.classes and source.kind != "factory":
        built.classes = blueprint.classes
    return replace(built, output=request.config.output)


def _sized_by(weights: Weights) -> Blueprint | None:
    """By the output layer. safetensors sorts its keys, so that is not always the last one."""
    matrices = [key for key, value in weights.items() if getattr(value, "ndim", 0) == 2]
    named = [
        key
        for key, value in weights.items()
        if getattr(value, "ndim", 0) in (2, 4) and _OUTPUT_LAYER.search(key)
    ]
    last = min(reversed(named), key=lambda key: key.count("."), default=None)
    if not (last := last or next(reversed(matrices), None)):
        return None
    return Blueprint(outputs=len(weights[last]), keeps_input_transform=True)
