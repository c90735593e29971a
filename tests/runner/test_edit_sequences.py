"""After any edits, a run gives what it gives in a fresh folder.

MUTAMORPH_TEST_ROUNDS and MUTAMORPH_TEST_SEED ask for a longer or another sequence.
"""

import os
import random
import shutil

import numpy as np
import pandas as pd
from safetensors.torch import save_file

from tests import toys
from tests.workflow import Project

FACTORY = """
from safetensors.torch import load_file
from layers import build as layers

def build():
    network = layers()
    network.load_state_dict(load_file("net.safetensors"))
    return network
"""
RELATIONS = ["rotation", "blur", "noise", "brightness"]
TABLES = ("sources", "relations", "failures")


class Study(Project):
    """Writes its files as an archive would: with the same sizes and times, whatever they hold."""

    def __init__(self, folder, state):
        super().__init__(folder)
        self.folder.mkdir(exist_ok=True)
        shutil.copy(toys.__file__, self.folder / "layers.py")
        (self.folder / "net.py").write_text(FACTORY)
        save_file(toys.build(seed=state["weights"]).state_dict(), self.folder / "net.safetensors")
        labels = np.random.default_rng(state["labels"]).permutation(30) % 3
        np.savez(self.folder / "set.npz", x=toys.pictures(30, seed=state["data"]), y=labels)
        for name in ("net.safetensors", "set.npz"):
            os.utime(self.folder / name, (1e9, 1e9))
        draw = random.Random(state["config"])
        data = {"format": "numpy", "test": "set.npz", "limit": draw.choice([20, 30])}
        self.configure(
            {
                "subjects": {"toy": {"data": data, "model": {"source": "net.py:build"}}},
                "relations": {"use": draw.sample(RELATIONS, 2), "strength": draw.choice([1, 2])},
                "validity": {"method": "none"},
            }
        )

    def tables(self):
        self.run("results/toy/failures.parquet")
        return [self.table(f"toy/{name}") for name in TABLES]


def test_a_run_after_random_edits_equals_one_in_a_fresh_folder(tmp_path):
    draw = random.Random(int(os.environ.get("MUTAMORPH_TEST_SEED", 0)))
    state = dict.fromkeys(("weights", "data", "labels", "config"), 0)
    Study(tmp_path / "used", state).tables()
    edits, fresh = [], {}
    # An edit that reruns much would hide a missed one, so these come alone.
    sequence = [["weights"], ["data"], ["labels"], ["config", "records"]]
    for _ in range(int(os.environ.get("MUTAMORPH_TEST_ROUNDS", 0))):
        sequence.append(draw.sample([*state, "records"], draw.choice([1, 1, 2])))
    for edit in draw.sample(sequence, len(sequence)):
        edits.append(edit)
        # Three values, so that an edit often undoes an earlier one.
        state |= {key: (state[key] + draw.choice([1, 2])) % 3 for key in edits[-1] if key in state}
        if "records" in edits[-1]:
            for file in sorted((tmp_path / "used/results/.provenance").rglob("*")):
                if file.is_file() and draw.random() < 0.5:
                    file.unlink()
        if (key := "".join(map(str, state.values()))) not in fresh:
            fresh[key] = Study(tmp_path / key, state).tables()
        for got, wanted in zip(Study(tmp_path / "used", state).tables(), fresh[key], strict=True):
            pd.testing.assert_frame_equal(got, wanted, obj=f"after {edits}")
