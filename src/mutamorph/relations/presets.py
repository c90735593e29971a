"""Sets of ladders that `relations.use` takes by name."""

from typing import Any

ALEXNET_ERRORS = {
    "gaussian_noise": 0.886428,
    "shot_noise": 0.894468,
    "impulse_noise": 0.922640,
    "defocus_blur": 0.819880,
    "glass_blur": 0.826268,
    "motion_blur": 0.785948,
    "zoom_blur": 0.798360,
    "snow": 0.866816,
    "frost": 0.826572,
    "fog": 0.819324,
    "brightness": 0.564592,
    "contrast": 0.853204,
    "elastic_transform": 0.646056,
    "pixelate": 0.717840,
    "jpeg_compression": 0.606500,
}
"""AlexNet's top-1 error on each corruption of ImageNet-C, as a mean over the five severities.

From Hendrycks and Dietterich (ICLR 2019), github.com/hendrycks/robustness. mCE is the mean over
the corruptions of a model's own such error divided by AlexNet's.
"""

PRESETS: dict[str, list[dict[str, Any]]] = {
    "everyday": [
        {"name": "rotation", "degrees": [3, 8, 15, 25], "smooth": True},
        {"name": "perspective", "tilt": [0.05, 0.12, 0.22, 0.35]},
        {"name": "brightness", "factor": [0.85, 0.6, 0.4, 0.25]},
        {"name": "contrast", "factor": [0.85, 0.6, 0.4, 0.25]},
        # Pure black and white stay as they are under gamma, and grey does under hue.
        {"name": "gamma", "exponent": [0.85, 0.65, 0.45, 0.3], "optional": True},
        {"name": "hue", "degrees": [8, 20, 40, 70], "optional": True},
        {"name": "defocus_blur", "radius": [1, 2, 3, 4.5]},
        {"name": "motion_blur", "length": [3, 6, 10, 15]},
        {"name": "noise", "sigma": [0.02, 0.05, 0.08, 0.12]},
        {"name": "jpeg", "quality": [70, 40, 20, 10]},
        {"name": "pixelate", "size": [1.5, 2, 3, 4]},
        {"name": "occlusion", "share": [0.01, 0.025, 0.05, 0.1]},
        {"name": "fog", "density": [0.15, 0.3, 0.5, 0.7]},
    ],
    "imagenet_c": [
        {"name": name, "kind": "corruption", "corruption": name, "severity": [1, 2, 3, 4, 5]}
        for name in ALEXNET_ERRORS
    ],
}
