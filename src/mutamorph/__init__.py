"""Metamorphic and mutation testing of neural networks, numeric programs and simulations."""

import gc
import os
from importlib import import_module
from typing import Any

if os.environ.get("MUTAMORPH_JOB"):
    # The workflow's own processes: collecting garbage is a third of the time to import torch.
    gc.set_threshold(1_000_000)

# Loaded on first use, so that importing the package costs no torch.
_HOMES = {
    "scan": "mutamorph.api.scan",
    "compare": "mutamorph.api.compare",
    "augment": "mutamorph.api.augment",
    "rank": "mutamorph.api.rank",
    "mutate": "mutamorph.api.mutate",
    "evolve": "mutamorph.api.evolve",
    "discover": "mutamorph.api.discover",
    "check_traces": "mutamorph.api.check_traces",
    "falsify": "mutamorph.api.falsify",
    "MutamorphError": "mutamorph.core.errors",
    "MetamorphicTestingHandler": "mutamorph.stages.traces.handler",
    "Visualizer": "mutamorph.stages.traces.handler",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mutamorph' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
