"""Exported networks: torch.export and ONNX files. They predict, and nothing else."""

import os
import zipfile
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import device
from mutamorph.models.networks.blueprint import Built
from mutamorph.models.networks.hubs import extra
from mutamorph.models.settings import PreprocessConfig

_CODE_IN_ARCHIVE = ("custom_obj_", "opaque_obj_", "aotinductor")


class _Exported(nn.Module):
    """Feeds a graph the batch sizes that it was exported for."""

    def __init__(self, run: Callable[[Tensor], Any], fewest: int, most: int) -> None:
        super().__init__()
        self.run = lambda inputs: run(inputs)
        self.fewest, self.most = fewest, most

    def forward(self, inputs: Tensor) -> Tensor:
        parts = []
        for part in inputs.split(self.most):
            padding = part[:1].expand(max(0, self.fewest - len(part)), *part.shape[1:])
            outputs = self.run(torch.cat([part, padding]).contiguous())
            parts.append(torch.utils._pytree.tree_leaves(outputs)[0][: len(part)])
        return torch.cat(parts)


def from_export(path: str) -> Built:
    from torch.export.passes import move_to_device_pass

    with zipfile.ZipFile(path) as archive:
        if any(mark in name for name in archive.namelist() for mark in _CODE_IN_ARCHIVE):
            raise MutamorphError(f"{path} holds pickled objects or compiled code. Use a factory.")
    # Left alone, torch falls back to unpickling anything.
    with patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"):
        program = move_to_device_pass(torch.export.load(path), device())
    graph = program.module()
    _leave_training_mode(graph)
    inputs = program.graph_signature.user_inputs
    shape = next(node for node in program.graph.nodes if node.name in inputs).meta["val"].shape
    if isinstance(shape[0], int):
        return _built(graph, shape)
    bounds = program.range_constraints[shape[0].node.expr]
    return _built(graph, shape, max(1, int(bounds.lower)), int(min(bounds.upper, 2**30)))


def from_onnx(path: str) -> Built:
    runtime = extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    usable = ("CUDAExecutionProvider", "CPUExecutionProvider")[device().type == "cpu" :]
    providers = [name for name in usable if name in runtime.get_available_providers()]
    session = runtime.InferenceSession(path, options, providers=providers)
    entry = session.get_inputs()[0]
    is_nhwc = len(entry.shape) == 4 and entry.shape[1] not in (1, 3) and entry.shape[3] in (1, 3)

    def run(inputs: Tensor) -> Tensor:
        values = (inputs.permute(0, 2, 3, 1) if is_nhwc else inputs).cpu().numpy()
        return torch.from_numpy(session.run(None, {entry.name: values})[0]).to(inputs.device)

    return _built(run, [entry.shape[axis] for axis in (0, 3, 1, 2)] if is_nhwc else entry.shape)


def _built(run: Any, shape: Sequence[Any], fewest: int = 1, most: int = 2**30) -> Built:
    fixed: list[Any] = [size if isinstance(size, int) and size > 0 else None for size in shape]
    channels = fixed[1] if len(fixed) == 4 and fixed[1] in (1, 3) else None
    network = _Exported(run, fixed[0] or fewest, fixed[0] or most)
    return Built(network, preprocess=PreprocessConfig(channels=channels))


def _leave_training_mode(graph: Any) -> None:
    """A model exported in training mode has its dropout and batch statistics switched on."""
    for node in graph.graph.nodes:
        schema = getattr(node.target, "_schema", None)
        for position, argument in enumerate(schema.arguments if schema else ()):
            is_given = position < len(node.args)
            has_no_statistics = "batch_norm" in str(node.target) and None in node.args[3:5]
            if argument.name in ("train", "training") and is_given and not has_no_statistics:
                node.update_arg(position, False)
    graph.recompile()
