"""How far large images shrink before any relation. Importing this loads no torch.

Shrinking saves time, and a shift of one pixel in a huge photo would vanish when the model resizes
it. But no model may get less of an image than it does in use.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import InMemory
from mutamorph.models.settings import InputSize, ModelConfig, PreprocessConfig
from mutamorph.relations.settings import MaxSide

_USUAL_SIDE = 512
# Most models resize to this or less, so a change among them changes no image.
_USUAL_RESIZE = 256
# Asking a hub's library takes seconds, which shrinking a few pixels would not win back.
_WORTHWHILE_PIXELS = 2**21

ModelSetup = tuple[ModelConfig | None, PreprocessConfig]
"""A model that gets the images, and the preprocessing that the user gave it."""
Ask = Callable[[ModelConfig | None, PreprocessConfig], InputSize]


class Shrinking(NamedTuple):
    max_side: int | None = None
    min_side: int = 0


def shrinking(
    max_side: MaxSide, models: Sequence[ModelSetup], splits: Iterable[Dataset] | None, ask: Ask
) -> Shrinking:
    """`splits` are read only if a size must be asked for. None says that they are not there yet."""
    if max_side is None:
        return Shrinking()
    is_auto = not isinstance(max_side, int)
    side = max_side if isinstance(max_side, int) else _USUAL_SIDE
    if splits is not None and any(_is_slow_to_ask(*setup) for setup in models):
        least = _WORTHWHILE_PIXELS if is_auto else 0
        if not any(saved > least for saved in accumulate(_saved_pixels(splits, side))):
            return Shrinking()
    sizes = [_input_size(*setup, ask) for setup in models]
    resized = [size.resized for size in sizes if size.resized is not None]
    if is_auto:
        is_safe = len(resized) == len(sizes)
        return Shrinking(side, max(_USUAL_RESIZE, *resized)) if is_safe else Shrinking()
    if side < (taken := max(size.taken for size in sizes)):
        raise MutamorphError(
            f"relations.max_side: {side} is below the {taken} pixels that the model gets, so it "
            "would be tested on blurred images. Raise it, or remove it."
        )
    return Shrinking(side, max(resized, default=0))


def spatial_shrinking(max_side: MaxSide, models: Sequence[ModelSetup]) -> Shrinking:
    """Small objects feel every resampling, so `auto` keeps twice what `resize` asks for."""
    resized = [written.input_size.resized or 0 for _, written in models]
    if max_side == "auto":
        return Shrinking(_USUAL_SIDE, 2 * max(resized)) if all(resized) else Shrinking()
    return Shrinking(max_side, max(resized))


def ask_in_another_process(model: ModelConfig | None, written: PreprocessConfig) -> InputSize:
    """For planning, which cannot afford to import torch."""
    return _answer(to_json({"model": model, "preprocess": written}).decode())


@cache
def _answer(question: str) -> InputSize:
    command = [sys.executable, "-P", "-m", "mutamorph.models.input_size"]
    done = subprocess.run(command, input=question, capture_output=True, text=True, check=False)
    if done.returncode:
        raise MutamorphError(done.stderr.strip().rpartition("\n")[2])
    return InputSize(*json.loads(done.stdout.splitlines()[-1]))


def _input_size(model: ModelConfig | None, written: PreprocessConfig, ask: Ask) -> InputSize:
    if written.function or _is_slow_to_ask(model, written):
        return ask(model, written)
    if (
        model
        and model.source.kind == "builtin"
        and not (model.backbone or written.input_size.taken)
    ):
        return InputSize(0, 0)  # It is built for, and trained on, whatever size it gets.
    return written.input_size


def _is_slow_to_ask(model: ModelConfig | None, written: PreprocessConfig) -> bool:
    if written.function:
        return not isinstance(written.function, InMemory)
    return not written.resize and model is not None and model.brings_preprocessing


def _saved_pixels(splits: Iterable[Dataset], side: int) -> Iterator[float]:
    from mutamorph.data.images import size_of

    for data in splits:
        is_even = data.items.dtype != object
        for item in data.items[:1] if is_even else data.items:
            with suppress(MutamorphError):  # The job that reads it names every such file.
                sides = item.shape[1:] if isinstance(item, np.ndarray) else size_of(item)
                saved = sides[0] * sides[1] * max(0, 1 - (side / max(sides)) ** 2)
                yield saved * (len(data) if is_even else 1)
