"""Preprocessing that is given as code: the user's function, a `Compose`, or a hub's processor.

The code is the truth. The batched arithmetic of `preprocess` replaces it only where both give the
same values on a few probe images.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from pydantic import ValidationError
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import InMemory, describe, load_object
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig

Call = Callable[[Tensor], Tensor]
"""From one uint8 CHW image to what the model takes for it."""
# Pillow rounds to whole grey levels after each of its two passes.
_MOST_LEVELS, _MEAN_LEVELS = 2.5, 0.6
_USUAL_VALUES = 30
_CONVERSIONS = (
    *("ToTensor", "MaybeToTensor", "PILToTensor", "ToImage", "ToPILImage", "ToPureTensor"),
    *("ToDtype", "ConvertImageDtype", "Grayscale", "RGB", "Identity"),
)


def as_pillow(image: Tensor) -> Image.Image:
    return Image.fromarray(_as_array(image))


def _as_array(image: Tensor) -> np.ndarray:
    return image.permute(1, 2, 0).squeeze(2).numpy().copy()


def _as_floats(image: Tensor) -> Tensor:
    return image / 255


@dataclass(frozen=True)
class EachImage:
    """Calls a function on one uint8 CHW image, in the form that the function takes."""

    function: Callable[[Any], Any]
    form: Callable[[Tensor], Any] = as_pillow

    def __call__(self, image: Tensor) -> Tensor:
        try:
            result = self.function(self.form(image))
            if isinstance(result, Mapping) and "pixel_values" in result:
                result = result["pixel_values"][0]
            if isinstance(result, Image.Image):
                result = np.atleast_3d(np.asarray(result, np.float32)).transpose(2, 0, 1) / 255
            values = torch.as_tensor(np.array(result) if isinstance(result, np.ndarray) else result)
        except Exception as error:
            raise MutamorphError(
                f"`preprocess` failed on an image of shape {tuple(image.shape)}. {describe(error)}."
                " It must take one Pillow image or CHW tensor, and return a tensor."
            ) from error
        values = values.detach().as_subclass(Tensor)
        values = values[0] if values.ndim == 4 and len(values) == 1 else values
        return values.float() if values.is_floating_point() else values


def from_function(
    reference: str, sides: Sequence[int], channels: Sequence[int], wanted: int | None
) -> PreprocessConfig:
    """For images of about `sides`, with the first of `channels` that gives the `wanted` number."""
    function = load_object(reference)
    tries: list[tuple[EachImage, int, int]] = []
    errors = []
    for count in channels:
        try:
            call = _in_its_form(function, probe := _probe(count, *sides))
        except MutamorphError as error:
            errors.append(error)
            continue
        _refuse_random(call, probe)
        tries.append((call, count, len(call(probe))))
        if wanted in (None, tries[-1][2]):
            break
    if not tries:
        raise errors[0]
    call, count, made = next((found for found in tries if found[2] == wanted), tries[0])
    if (steps := translated(function)) and made in (1, 3):
        steps = steps.model_copy(update={"channels": made})
        if agrees(steps, call, count):
            return steps
    return called(call, count)


def from_processor(
    own: PreprocessConfig, processor: Call, written: PreprocessConfig, channels: int
) -> PreprocessConfig:
    """A hub model's preprocessing, with the keys that the user has `written` over it."""
    takes = own.channels or channels
    own = own.model_copy(update={"channels": takes})
    if agrees(own, processor, takes) or (written.resize and colours_agree(own, processor, takes)):
        return written.over(own)
    if keys := sorted(written.written.keys() - {"channels"}):
        raise MutamorphError(
            f"preprocess.{keys[0]}: this model's own preprocessing has steps that the keys cannot "
            "describe, so they cannot change it. Remove the key, or give preprocess.function."
        )
    return called(processor, takes)


def called(call: Call, channels: int) -> PreprocessConfig:
    return PreprocessConfig.model_validate({"function": InMemory.of(call), "channels": channels})


def translated(transform: Any) -> PreprocessConfig | None:
    """The keys that torchvision's usual steps amount to, or None if there is any other step."""
    keys: dict[str, Any] = {}
    for step in _steps(transform):
        is_known = type(step).__module__.startswith(("torchvision.", "timm."))
        name = type(step).__name__ if is_known else None
        if name == "Resize" and not keys.keys() & {"resize", "crop"} and not step.max_size:
            keys |= {"resize": _size(step.size), "interpolation": _filter(step)}
        elif name == "CenterCrop" and not keys.keys() & {"crop", "mean"}:
            keys["crop"] = _size(step.size)
        elif name == "Normalize" and "mean" not in keys:
            keys |= {key: np.ravel(getattr(step, key)).tolist() for key in ("mean", "std")}
        elif name == "ImageClassification" and not keys:
            keys = {"resize": _size(step.resize_size), "crop": _size(step.crop_size)}
            keys |= {"interpolation": _filter(step), "mean": step.mean, "std": step.std}
        elif name not in _CONVERSIONS:
            return None
    try:
        return PreprocessConfig.model_validate(keys)
    except ValidationError:
        return None


def first_steps(transform: Any) -> PreprocessConfig:
    """As much of a transform as can be translated, from its start."""
    steps = list(_steps(transform))
    starts = (translated(steps[:count]) for count in range(len(steps), 0, -1))
    return next(filter(None, starts), PreprocessConfig())


def agrees(steps: PreprocessConfig, call: Call, channels: int) -> bool:
    """On images that shrink, grow, and leave each odd margin around a crop."""
    if steps.resize and steps.interpolation == "nearest":
        return False  # Libraries break its ties differently, and only at some sizes.
    side = int(np.max(steps.resize or steps.crop or 16))
    shapes = (side, side + 1), (side + 3, side), (side * 3 // 2, side * 2 + 1), (side // 2 + 1,) * 2
    for probe in (_probe(channels, *shape) for shape in shapes):
        try:
            ours, theirs = preprocess(probe[None], steps)[0], call(probe)
        except MutamorphError:
            return False
        if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            return False
        levels = _levels(ours - theirs, steps)
        if not (levels.max() <= _MOST_LEVELS and levels.mean() <= _MEAN_LEVELS):
            return False
    return True


def colours_agree(steps: PreprocessConfig, call: Call, channels: int) -> bool:
    """Whether the two differ in nothing but their geometry."""
    flat = torch.tensor([220, 120, 20][:channels]).byte().view(-1, 1, 1).expand(-1, 32, 32)
    ours, theirs = preprocess(flat[None], steps)[0], call(flat)
    if theirs.ndim != 3 or len(ours) != len(theirs):
        return False
    first, second = (one[:, one.shape[1] // 2, one.shape[2] // 2] for one in (ours, theirs))
    return bool(_levels((first - second)[:, None, None], steps).max() <= _MEAN_LEVELS)


def _levels(difference: Tensor, steps: PreprocessConfig) -> Tensor:
    return difference.abs() * 255 * torch.tensor(steps.std or [1.0]).view(-1, 1, 1)


def _probe(channels: int, height: int, width: int) -> Tensor:
    """Noise shows a shift or another filter, and a black and a white stripe show clipping."""
    pixels = np.random.default_rng(0).integers(80, 176, (channels, height, width), np.uint8)
    middle, stripe = width // 2, max(1, width // 8)
    pixels[..., middle - stripe : middle], pixels[..., middle : middle + stripe] = 0, 255
    return torch.from_numpy(pixels)


def _in_its_form(function: Callable[[Any], Any], probe: Tensor) -> EachImage:
    """A Pillow image if the function makes a tensor of one, or else a tensor or an HWC array."""
    with suppress(Exception):
        if not isinstance(function(as_pillow(probe)), Image.Image):
            return EachImage(function)
    results = {}
    for form in (_as_floats, torch.clone):
        with suppress(MutamorphError):
            if (result := EachImage(function, form)(probe)).is_floating_point():
                results[form] = result
    if len(results) == 2:
        return EachImage(function, _floats_or_bytes(*results.values()))
    for call in (EachImage(function, form) for form in (*results, as_pillow, _as_array)):
        with suppress(MutamorphError):
            call(probe)
            return call
    EachImage(function)(probe)
    raise MutamorphError("`preprocess` fails on an image at one call and not at the next. Mend it.")


def _floats_or_bytes(of_floats: Tensor, of_bytes: Tensor) -> Callable[[Tensor], Tensor]:
    """A function that runs on both was written for the one that gives a network usual values."""

    def is_usual(values: Tensor) -> bool:
        spread = values.max() - values.min()
        return bool(values.abs().max() < _USUAL_VALUES and spread > 1 / _USUAL_VALUES)

    if is_usual(of_bytes):
        return torch.clone
    is_proportional = of_floats.shape == of_bytes.shape and torch.allclose(
        of_floats * 255, of_bytes, atol=_MOST_LEVELS
    )
    if is_usual(of_floats) and not is_proportional:
        return _as_floats
    raise MutamorphError(
        "`preprocess` takes both bytes and floats in [0, 1], and gives other values for each. "
        "Let it take a Pillow image: start it with ToTensor() for floats or PILToTensor()."
    )


def _refuse_random(call: EachImage, probe: Tensor) -> None:
    def states() -> tuple[Any, ...]:
        legacy: Any = np.random.get_state()
        return random.getstate(), legacy[1].tobytes(), legacy[2], torch.get_rng_state().tolist()

    with torch.random.fork_rng([]):
        before, first = states(), call(probe)
        # A step that draws may still change only one image in dozens, or always do the same.
        for _ in range(12 if states() == before else 300):
            if not torch.equal(call(probe).nan_to_num(), first.nan_to_num()):
                raise MutamorphError(
                    "`preprocess`, or the data set's `transform`, is random, so a changed answer "
                    "would say nothing. Give the transform for evaluation, without augmentation."
                )


def _steps(transform: Any) -> Iterator[Any]:
    if type(transform) in (list, torch.nn.Sequential):
        yield from (step for inner in transform for step in _steps(inner))
    elif type(transform).__name__ == "Compose" and type(transform).__module__.startswith("torchv"):
        yield from (step for inner in transform.transforms for step in _steps(inner))
    else:
        yield transform


def _size(size: Any) -> Any:
    sides = np.ravel(size).tolist()
    return sides[0] if len(sides) == 1 else tuple(sides)


def _filter(step: Any) -> Any:
    named = getattr(step.interpolation, "value", step.interpolation)
    return {0: "nearest", 2: "bilinear", 3: "bicubic"}.get(named, named)
