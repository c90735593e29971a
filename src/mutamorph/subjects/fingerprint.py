"""A few numbers that tell a built model from any other, but not from itself on another machine.

`weights` sums up the tensors of the model under test and `answers` holds its scores on its first
inputs. `start` sums up the tensors that training starts from and that no seed changes.
"""

import math
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.data.batches import read_batches
from mutamorph.models.model import Model
from mutamorph.models.settings import ModelConfig
from mutamorph.subjects.configured import ConfiguredSubject

Fingerprint = list[tuple[float, float]]
"""Numbers, each with how far rounding can move it."""

_CHUNK = 2**16
_PROBED = {"table": 256}
_WEIGHTS_ROUNDING = 1e-6
# A GPU and a CPU add in different orders. Half precision keeps about three digits.
_ANSWERS_ROUNDING, _HALF_ROUNDING = 1e-4, 2e-2


def is_told_by_files(model: ModelConfig) -> bool:
    """Whether the files that the config names and the installed packages settle the model."""
    kinds = {source.kind for source in (model.source, model.backbone) if source}
    is_loaded = bool(model.weights) or not model.pretrained
    return kinds <= {
        "builtin",
        "export",
        "onnx",
        "xgboost.json",
        "xgboost.ubj",
        *["torchvision"] * is_loaded,
    }


def fingerprint(subject: ConfiguredSubject, aspect: str, value: Any) -> Fingerprint:
    # The job's own random draws must not depend on this.
    with torch.random.fork_rng([]), torch.no_grad():
        if aspect == "start":
            own = torch.initial_seed()
            first, second = (_tensors(subject.built(seed).network) for seed in (0, 1))
            torch.manual_seed(own)  # For the GPUs, which the fork leaves out.
            return [one for one, other in zip(first, second, strict=False) if one == other]
        return _tensors(value) if aspect == "weights" else _answers(subject, value)


def build(subject: ConfiguredSubject, aspect: str) -> None:
    """Has a subject announce this aspect, as it did in a job."""
    torch.manual_seed(subject.seed)
    if aspect == "answers":
        _ = subject.model
    else:
        subject.load() if aspect == "weights" else subject.build()


def _tensors(network: nn.Module) -> Fingerprint:
    tensors = (*network.state_dict().values(), *network.buffers())
    distinct = {_place(each): each for each in tensors if _is_plain(each)}
    return [_summed(tensor) for tensor in distinct.values()]


def _is_plain(value: Any) -> bool:
    is_tensor = isinstance(value, Tensor) and not nn.parameter.is_lazy(value)
    return is_tensor and not value.is_meta and value.layout == torch.strided


def _place(tensor: Tensor) -> tuple[int, torch.Size]:
    return tensor.data_ptr(), tensor.shape


def _summed(tensor: Tensor) -> tuple[float, float]:
    """A fixed random projection, which any change of any element moves."""
    values = tensor.dequantize() if tensor.is_quantized else tensor
    values = torch.view_as_real(values) if values.is_complex() else values
    total = squares = 0.0
    for index, chunk in enumerate(values.flatten().split(_CHUNK)):
        chunk = chunk.to("cpu", torch.float64).nan_to_num(0.5, 2.0, -2.0)
        total += float(chunk @ _direction()[: len(chunk)]) * (1.5 + math.sin(index) / 2)
        squares += float(chunk @ chunk)
    return total, _WEIGHTS_ROUNDING * math.sqrt(squares)


@cache
def _direction() -> Tensor:
    return torch.from_numpy(np.random.RandomState(0).standard_normal(_CHUNK))


def _answers(subject: ConfiguredSubject, model: Model) -> Fingerprint:
    data = subject.inputs("test")
    rows = np.arange(min(len(data), _PROBED.get(data.modality, 2)))
    outputs = [model.outputs(model.prepare(batch)) for _, batch in read_batches(data, rows)]
    if data.is_spatial and not any(output.any() for output in outputs):
        # Any two detectors agree on an empty image.
        others = (model.outputs(model.prepare(batch)) for _, batch in read_batches(data))
        outputs += islice(filter(Tensor.any, others), 1)
    is_half = any(each.element_size() < 4 for each in model.network.parameters())
    is_half |= model.precision != torch.float32
    total, rounding = _summed(torch.cat([output.flatten() for output in outputs]))
    return [
        (total, rounding / _WEIGHTS_ROUNDING * (_HALF_ROUNDING if is_half else _ANSWERS_ROUNDING))
    ]
