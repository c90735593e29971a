"""Weight files: safetensors and state dicts. Nothing but tensors is ever unpickled."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.files import StrPath, atomic
from mutamorph.models.networks.blueprint import Blueprint

_NESTING_KEYS = ("state_dict", "model_state_dict", "model", "net")
_WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.", "net.")
# Training scripts save their options and best score beside the weights.
_HARMLESS = [
    argparse.Namespace,
    np.dtype,
    np.float64(0).__reduce__()[0],
    *(type(np.dtype(kind)) for kind in (np.float64, np.float32, np.int64)),
]


def read_weights(path: StrPath) -> dict[str, Tensor]:
    try:
        if _is_safetensors(path):
            return load_file(path)
        with torch.serialization.safe_globals(_HARMLESS):  # type: ignore[arg-type]
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        is_model = "Unsupported global" in str(error) or "TorchScript" in str(error)
        cause = "holds a whole pickled model or other objects, which could run any code"
        raise MutamorphError(
            f"{path} {cause if is_model else 'is no whole file of weights'}. Export the weights "
            "alone with torch.save(model.state_dict(), 'weights.pt')."
        ) from None
    while isinstance(saved, Mapping) and (
        nested := [key for key in _NESTING_KEYS if isinstance(saved.get(key), Mapping)]
    ):
        saved = saved[nested[0]]
    if not isinstance(saved, Mapping) or not any(isinstance(v, Tensor) for v in saved.values()):
        raise MutamorphError(
            f"{path} holds no state dict at the top or under `state_dict`. Save model.state_dict()."
        )
    return dict(saved)


def load_weights(network: nn.Module, weights: dict[str, Tensor], origin: StrPath) -> None:
    wanted = network.state_dict(keep_vars=True)
    weights = _renamed(weights, wanted)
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


def _renamed(weights: dict[str, Tensor], wanted: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Without the prefixes of DataParallel, torch.compile and Lightning; with our adapter's."""
    spellings = [weights]
    for prefix in _WRAPPER_PREFIXES * 2:
        spellings.append({key.removeprefix(prefix): v for key, v in spellings[-1].items()})
    spellings.append({f"model.{key}": value for key, value in weights.items()})
    return max(spellings, key=lambda spelling: len(spelling.keys() & wanted.keys()))
