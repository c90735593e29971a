"""torchvision's detectors and segmenters, with its own weights or with fine-tuned ones."""

import re
from functools import partial
from typing import Any

import torch
from torch import nn

from mutamorph.models.networks.blueprint import Built, Request, Weights
from mutamorph.models.settings import PreprocessConfig

_ROWS_A_CLASS = {
    r"box_predictor\.cls_score": 1,
    r"classification_head\.cls_logits": 1,
    r"classification_head\.module_list\.0": 4,
    r"classification_head\.module_list\.0\.1": 6,
    r"(classifier\.4|low_classifier)": 1,
}
"""Output layers. SSD's and SSDlite's score several anchors."""
_RETINANET_ANCHORS = 9
_WITHOUT_EPSILON = re.compile(r"(\w+rcnn|retinanet)_resnet50_fpn")
_OLD_KEYS = {
    r"(fpn\.\w+_blocks\.\d)(?=\.[wb])": lambda found: f"{found[1]}.0",
    r"rpn\.head\.conv(?=\.[wb])": lambda _: "rpn.head.conv.0.0",
    r"mask_head\.mask_fcn(\d)": lambda found: f"mask_head.{int(found[1]) - 1}.0",
}
_OLD_RETINANET_KEYS = {
    r"_head\.conv\.(\d)(?=\.[wb])": lambda found: f"_head.conv.{int(found[1]) // 2}.0"
}


def spatial_network(request: Request) -> Built:
    from torchvision import models

    name, arguments = request.name.lower(), dict(request.config.arguments)
    hub = models.get_model_weights(name)[arguments.pop("weights", "DEFAULT")]
    classes = hub.meta["categories"]
    if request.needs_hub_weights:
        network = models.get_model(name, weights=hub, **arguments)
    else:
        saved = request.weights or {}
        arguments = {"weights_backbone": None} | _sizes(name, saved) | arguments
        network = models.get_model(name, **arguments)
        classes = classes if arguments.get("num_classes", len(classes)) == len(classes) else None
        is_frozen = not any(key.endswith("num_batches_tracked") for key in saved)
        if is_frozen and request.config.pretrained and _WITHOUT_EPSILON.fullmatch(name):
            _drop_epsilon(network)
    steps = PreprocessConfig(channels=3)
    # No answer uses the heads for masks and keypoints, or the one that only helps training.
    if hasattr(own := hub.transforms(), "resize_size"):  # A detector resizes for itself.
        network.aux_classifier = None
        steps = PreprocessConfig(resize=own.resize_size[0], mean=own.mean, std=own.std, channels=3)
    elif hasattr(network, "roi_heads"):
        network.roi_heads.mask_roi_pool = network.roi_heads.keypoint_roi_pool = None
    return Built(network, classes, steps, renamed=partial(_renamed, name))


def _sizes(name: str, weights: Weights) -> dict[str, Any]:
    sizes = {}
    anchors = _RETINANET_ANCHORS if name.startswith("retinanet") else 1
    for key, value in weights.items():
        for layer, rows in _ROWS_A_CLASS.items():
            if re.search(rf"(^|\.){layer}\.bias$", key):
                sizes["num_classes"] = len(value) // rows // anchors
        if key.endswith("kps_score_lowres.bias"):
            sizes["num_keypoints"] = len(value)
    return sizes


def _drop_epsilon(network: nn.Module) -> None:
    """torchvision does so to the frozen batch norm of its first COCO weights, and so of their
    fine-tuned copies. In evaluation, plain batch norm otherwise computes the same."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eps = torch.finfo(torch.float32).tiny


def _renamed(name: str, weights: Weights) -> Weights:
    """Its own published files have the keys from before version 0.13."""
    rules = _OLD_KEYS | (_OLD_RETINANET_KEYS if name.startswith("retinanet") else {})
    for old, new in rules.items():
        weights = {re.sub(old, new, key): value for key, value in weights.items()}
    return {key: value for key, value in weights.items() if "aux_classifier." not in key}
