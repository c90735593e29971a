"""Makes a GPU give the same weights for the same seed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from mutamorph.data.batches import device

# Older versions of torch want this for a repeatable cuBLAS, before its first call.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


@contextmanager
def deterministic() -> Iterator[None]:
    """An operation that has no deterministic kernel still runs, and torch warns of it."""
    cudnn, memory = torch.backends.cudnn, torch.utils.deterministic
    mode = torch.get_deterministic_debug_mode()
    before = cudnn.benchmark, memory.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode(mode or "warn")
    # Benchmarking picks convolutions by their timing, and filling new memory only costs time.
    cudnn.benchmark = memory.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        # Fused attention on a GPU turns deterministic only in the mode that raises errors.
        with sdpa_kernel(SDPBackend.MATH) if device().type == "cuda" else nullcontext():
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        cudnn.benchmark, memory.fill_uninitialized_memory = before  # type: ignore[attr-defined]
