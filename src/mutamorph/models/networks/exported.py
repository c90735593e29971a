"""Exported networks: torch.export and ONNX files. They predict, and nothing else."""

import os
import zipfile
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError, some
from mutamorph.data.batches import device
from mutamorph.models.estimators import Estimator
from mutamorph.models.networks.blueprint import Built, Request
from mutamorph.models.networks.hubs import extra
from mutamorph.models.networks.onnx_columns import onnx_estimator
from mutamorph.models.settings import PreprocessConfig
from mutamorph.models.torch_private import argument_names, tree_map

_CODE_IN_ARCHIVE = ("custom_obj_", "opaque_obj_", "aotinductor")
_EVALUATION = {"train": False, "training": False, "dropout_p": 0.0}
_ONNX_TYPES = {
    "tensor(float)": torch.float32,
    "tensor(double)": torch.float64,
    "tensor(float16)": torch.float16,
    "tensor(uint8)": torch.uint8,
    "tensor(int32)": torch.int32,
    "tensor(int64)": torch.int64,
}


class _Exported(nn.Module):
    """Feeds a graph the type and the batch sizes that it was exported for."""

    def __init__(self, run: Callable[[Tensor], Any], dtype: torch.dtype, sizes: range) -> None:
        super().__init__()
        self.run = lambda inputs: run(inputs)
        self.dtype, self.fewest, self.most = dtype, sizes[0], sizes[-1]

    def forward(self, inputs: Tensor) -> Any:
        parts = []
        for part in self._typed(inputs).split(self.most):
            padding = part[:1].expand(max(0, self.fewest - len(part)), *part.shape[1:])
            parts.append(self.run(torch.cat([part, padding]).contiguous()))

        def joined(*values: Any) -> Any:
            has_rows = isinstance(values[0], Tensor) and values[0].ndim
            return torch.cat(values)[: len(inputs)] if has_rows else values[0]

        return tree_map(joined, *parts)

    def _typed(self, inputs: Tensor) -> Tensor:
        if self.dtype.is_floating_point or not inputs.is_floating_point():
            return inputs.to(self.dtype)
        if inputs.ndim > 2:
            inputs = inputs * 255
            if inputs.min() < -0.5 or inputs.max() > 255.5:
                raise MutamorphError(
                    "The model takes pixels as whole numbers from 0 to 255, and scales them "
                    "itself. Remove preprocess.mean and std."
                )
        elif inputs.isnan().any():
            raise MutamorphError("The model takes whole numbers, so no cell may be empty.")
        return inputs.round().to(self.dtype)


def from_export(request: Request) -> Built:
    from torch.export.passes import move_to_device_pass

    path = request.name
    with zipfile.ZipFile(path) as archive:
        if any(mark in name for name in archive.namelist() for mark in _CODE_IN_ARCHIVE):
            raise MutamorphError(f"{path} holds pickled objects or compiled code. Use a factory.")
    # Left alone, torch falls back to unpickling anything.
    with patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"):
        program = move_to_device_pass(torch.export.load(path), device())
    graph = program.module()
    _leave_training_mode(graph, path)
    name = _only_input(path, program.graph_signature.user_inputs)
    sample = next(node for node in program.graph.nodes if node.name == name).meta["val"]
    if isinstance(sample.shape[0], int):
        return _built(graph, sample.dtype, sample.shape)
    bounds = program.range_constraints[sample.shape[0].node.expr]
    sizes = range(max(1, int(bounds.lower)), int(min(bounds.upper, 2**30)) + 1)
    return _built(graph, sample.dtype, sample.shape, sizes)


def from_onnx(request: Request) -> Built:
    session = _session(request.name)
    types = [entry.type for entry in session.get_inputs()]
    if request.modality != "image" and (len(types) > 1 or "tensor(string)" in types):
        return Built(Estimator(onnx_estimator(session, request.name)))
    _only_input(request.name, [entry.name for entry in session.get_inputs()])
    entry, names = session.get_inputs()[0], [output.name for output in session.get_outputs()]
    if (dtype := _ONNX_TYPES.get(entry.type)) is None:
        raise MutamorphError(f"{request.name} takes a {entry.type}. Export it for float32 inputs.")
    is_nhwc = len(entry.shape) == 4 and entry.shape[1] not in (1, 3) and entry.shape[3] in (1, 3)

    def raw(inputs: Tensor) -> list[Any]:
        values = (inputs.permute(0, 2, 3, 1) if is_nhwc else inputs).cpu().numpy()
        return session.run(None, {entry.name: values})

    def run(inputs: Tensor) -> dict[str, Tensor | None]:
        return dict(zip(names, map(_as_tensor, raw(inputs)), strict=True))

    shape = [entry.shape[axis] for axis in (0, 3, 1, 2)] if is_nhwc else entry.shape
    built = _built(run, dtype, shape)
    for position, output in enumerate(session.get_outputs()):
        if output.type.startswith("seq(map"):
            blank = torch.zeros([size if isinstance(size, int) else 1 for size in shape])
            built.classes = list(map(str, raw(blank.to(dtype))[position][0]))
    return built


def _session(path: str) -> Any:
    runtime = extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4
    providers: list[Any] = ["CPUExecutionProvider"]
    if device().type == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
    return runtime.InferenceSession(path, options, providers=providers)


def _as_tensor(output: Any) -> Tensor | None:
    """scikit-learn's exports give labels, which may be text, and a map of classes for each row."""
    if isinstance(output, list):
        is_map = output and isinstance(output[0], dict)
        output = np.array([list(row.values()) for row in output], np.float32) if is_map else None
    is_numeric = isinstance(output, np.ndarray) and output.dtype != object
    return torch.from_numpy(output) if is_numeric else None


def _only_input(path: str, names: Sequence[Any]) -> Any:
    if len(names) != 1:
        raise MutamorphError(
            f"{path} takes {len(names)} inputs ({some(names)}). Export it with a single one."
        )
    return names[0]


def _built(
    run: Any, dtype: torch.dtype, shape: Sequence[Any], sizes: range = range(1, 2**30)
) -> Built:
    fixed: list[Any] = [size if isinstance(size, int) and size > 0 else None for size in shape]
    channels = fixed[1] if len(fixed) == 4 and fixed[1] in (1, 3) else None
    network = _Exported(run, dtype, range(fixed[0], fixed[0] + 1) if fixed[0] else sizes)
    # float32 would round a table's large whole numbers.
    floats = dtype if dtype.is_floating_point else torch.float64
    return Built(network, preprocess=PreprocessConfig(channels=channels), dtype=floats)


def _leave_training_mode(graph: Any, path: str) -> None:
    """A model exported in training mode has its dropout and batch statistics switched on."""
    for node in graph.graph.nodes:
        if "bernoulli" in str(node.target):
            raise MutamorphError(
                f"{path} drops layers at random, as a model in training mode does. Call "
                "model.eval() before torch.export.export."
            )
        if "batch_norm" in str(node.target) and None in node.args[3:5]:
            continue  # It has no statistics of its own.
        for position, name in enumerate(argument_names(node.target)):
            if name in _EVALUATION and position < len(node.args):
                node.update_arg(position, _EVALUATION[name])
            elif name in _EVALUATION and name in node.kwargs:
                node.update_kwarg(name, _EVALUATION[name])
    graph.recompile()
