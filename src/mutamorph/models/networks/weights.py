"""Weight files: safetensors and state dicts. Nothing but tensors is ever unpickled."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError, some, suggest
from mutamorph.core.files import StrPath, atomic
from mutamorph.models.networks.blueprint import Blueprint, Weights

_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")
_OUTERMOST = "."
"""The `weights_key` of the weights that have no key or prefix of their own."""
_AVERAGED = re.compile(r"(^|[._])(ema|swa)|averag|shadow", re.IGNORECASE)
_FOR_TRAINING = re.compile(r"loss|criterion|metric|acc|class_weight|n_averaged|optim|sched")
_NORMALISATION = re.compile(r"(^|[._])(mean|std)$")
# Training scripts save their options and scores beside the weights. NumPy 1 had other names.
_HARMLESS: list[Any] = [
    *(argparse.Namespace, PosixPath, np.dtype, np.ndarray),
    *(type(np.dtype(kind)) for kind in "?bBhHiIlLqQefd"),
    *(
        (maker, f"numpy.{core}.multiarray.{maker.__name__}")
        for maker in (np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0])
        for core in ("core", "_core")
        if callable(maker)
    ),
]


def read_weights(path: StrPath, key: str | None = None) -> Weights:
    """The file's state dict. `key` picks one of several: a dotted path, or a prefix of names."""
    found = dict(_state_dicts(_read(path), ""))
    if not found:
        raise MutamorphError(f"{path} holds no state dict. Save model.state_dict().")
    if key not in (None, _OUTERMOST):
        return _picked(found, str(key), path)
    own = [name for name in found if not _FOR_TRAINING.search(name)] or list(found)
    usual = [name for name in own if name and set(name.split(".")) <= set(_USUAL_KEYS)]
    choices = sorted(usual, key=lambda name: -len(found[name]))[:1] or own
    choices += [name for name in own if _AVERAGED.search(name) and name not in choices]
    if len(choices) > 1 and "" in choices and len(found[""]) < 2:
        choices.remove("")  # A best score, saved as a tensor.
    if len(choices) > 1 and key is None:
        raise _which(path, choices)
    return found[choices[0]]


def load_weights(
    network: nn.Module, weights: Weights, origin: StrPath, *, is_picked: bool = False
) -> None:
    """With `is_picked`, the user has named these weights, so those beside them do not count."""
    wanted = network.state_dict(keep_vars=True)
    if weights.keys() != wanted.keys():
        weights = _renamed(weights, wanted, origin, is_picked)
    tied = {id(wanted[key]) for key in weights if key in wanted}
    problems = {
        "missing": [
            key for key in wanted if id(wanted[key]) not in tied and "num_batches" not in key
        ],
        "not in the network": [key for key in weights if key not in wanted],
        "of another shape": [
            f"{key} {tuple(value.shape)}"
            for key, value in weights.items()
            if isinstance(own := wanted.get(key), Tensor)
            and not nn.parameter.is_lazy(own)
            and own.shape != value.shape
        ],
    }
    if found := [f"{kind}: {some(keys, 3)}" for kind, keys in problems.items() if keys]:
        raise MutamorphError(
            f"{origin} does not fit the network ({'; '.join(found)}). Check model.source and "
            "model.arguments."
        )
    network.load_state_dict(weights, strict=False)


def save_weights(path: StrPath, weights: Mapping[str, Tensor], **metadata: str) -> None:
    plain = {
        k: v.detach().cpu().clone(memory_format=torch.contiguous_format) for k, v in weights.items()
    }
    with atomic(path) as scratch:
        scratch.write_bytes(save(plain, metadata))


def read_metadata(path: StrPath) -> dict[str, str]:
    if not _is_safetensors(path):
        return {}
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except SafetensorError:
        return {}  # Reading the weights reports it.


def read_blueprint(path: StrPath) -> Blueprint | None:
    saved = read_metadata(path).get("blueprint")
    return Blueprint.model_validate_json(saved) if saved else None


def _is_safetensors(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".safetensors"


def _read(path: StrPath) -> Any:
    try:
        if _is_safetensors(path):
            return load_file(path)
        with torch.serialization.safe_globals(_HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        objects = f"other objects ({named[1]})" if named else "other objects"
        cause = f"holds a whole pickled model or {objects}, which could run any code"
        is_model = "Unsupported global" in str(error) or "TorchScript" in str(error)
        raise MutamorphError(
            f"{path} {cause if is_model else 'is no whole file of weights'}. Export the weights "
            "alone with torch.save(model.state_dict(), 'weights.pt')."
        ) from None


def _state_dicts(saved: Any, place: str) -> Iterator[tuple[str, Weights]]:
    """Each mapping of names to tensors in a checkpoint, with its dotted path."""
    if not isinstance(saved, Mapping):
        return
    named = {key: value for key, value in saved.items() if isinstance(key, str)}
    # A layer's extra state may be anything, and an average's list of tensors has no names.
    if tensors := {key: value for key, value in named.items() if isinstance(value, Tensor)}:
        yield place, tensors | {k: v for k, v in named.items() if k.endswith("_extra_state")}
    elif _AVERAGED.search(place) and "shadow_params" in named:
        yield place, {}
    for key, value in named.items():
        if not key.endswith("_extra_state"):
            yield from _state_dicts(value, f"{place}.{key}".lstrip("."))


def _picked(found: dict[str, Weights], key: str, path: StrPath) -> Weights:
    start = key.rstrip(".") + "."
    for place, weights in sorted(
        found.items(), key=lambda pair: not f"{pair[0]}.".startswith(start)
    ):
        if weights and f"{place}.".startswith(start):
            return weights
        prefix = start.removeprefix(f"{place}.")
        if inner := {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}:
            return inner
    known = [*filter(None, found), *{name.partition(".")[0] for w in found.values() for name in w}]
    raise MutamorphError(
        f"model.weights_key: {path} has no named weights under '{key}'. "
        + suggest(key, sorted(set(known) - {key}))
    )


def _which(path: StrPath, places: list[str]) -> MutamorphError:
    keys = (repr(place.rstrip(".") or _OUTERMOST) for place in places)
    return MutamorphError(
        f"{path} holds several sets of weights, such as plain and averaged (EMA) ones. Set "
        f"model.weights_key to the one in use: {some(keys)}."
    )


def _renamed(
    weights: Weights, wanted: Mapping[str, Any], origin: StrPath, is_picked: bool
) -> Weights:
    """The network's part of what a wrapper saved: DataParallel, torch.compile, Lightning, ours."""
    # Our adapters hold the library's network under `model`.
    adapter = "model." if all(key.startswith("model.") for key in wanted) else ""
    own = {key.removeprefix(adapter).replace("_orig_mod.", ""): key for key in wanted}
    weights = {key.replace("_orig_mod.", ""): value for key, value in weights.items()}
    counts = Counter(
        key[:cut]
        for key in weights
        for cut in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[cut:] in own
    )
    most = max(counts.values(), default=0)
    prefix, *rivals = sorted(prefix for prefix, count in counts.items() if count == most) or [""]
    if is_picked and not prefix:
        weights = {key: v for key, v in weights.items() if not key.startswith(tuple(rivals))}
    elif rivals and most > len(own) / 2:
        raise _which(origin, [prefix, *rivals])
    layers = {key.partition(".")[0] for key in own}

    def matters(key: str) -> bool:
        """A wrapper's own layer or normalisation is part of the model, but its loss is not."""
        name = key.removeprefix(prefix).partition(".")[0]
        if key.startswith(prefix):
            return name in layers or not _FOR_TRAINING.search(name)
        is_part = getattr(weights[key], "ndim", 0) > 1 or _NORMALISATION.search(key)
        return bool(is_part) and not _FOR_TRAINING.search(key)

    kept = list(filter(matters, weights))
    if most > len(own) / 2 and (beside := [key for key in kept if not key.startswith(prefix)]):
        raise MutamorphError(
            f"{origin} holds more than the network ({some(beside, 3)}). Build all of it in "
            f"model.source, or set model.weights_key: {prefix.rstrip('.')} to test that part alone."
        )
    return {own.get(key.removeprefix(prefix), key): weights[key] for key in kept}
