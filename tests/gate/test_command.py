"""`mutamorph run check` passes only on evidence."""

import shutil

import numpy as np
import pytest

from tests import bars
from tests.workflow import Project

NOISE = {"name": "noise", "sigma": 0.05}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gate"))
    images, labels = bars.labelled(90)
    np.savez(project.folder / "bars.npz", images=images, labels=labels)
    shutil.copy(bars.__file__, project.folder / "models.py")
    return project


def subject(model, **more):
    data = {"format": "numpy", "test": "bars.npz"}
    return {"data": data, "model": {"source": f"models.py:{model}"}, **more}


def gate(project, limits, succeeds):
    project.configure(
        {
            "subjects": {"bars": subject("sound")},
            "relations": {"use": [NOISE, {"name": "rotation", "degrees": 40}]},
            "validity": {"method": "none"},
            "review": {"baselines": {"v1": {"model": {"source": "models.py:fragile"}}}},
            "check": limits,
        }
    )
    return project.run("check", succeeds=succeeds)


def test_a_sound_model_passes_with_a_line_for_each_limit(folder):
    rates = {"default": 0.05, "rotation": 1}
    limits = {"max_failure_rate": rates, "min_accuracy": 0.9, "no_worse_than": "v1"}
    printed = gate(folder, limits, succeeds=True)
    assert (
        "bars: failure rate under noise: measured 0% (0 of 90); allowed at most 5.0%: pass"
        in printed
    )
    assert (
        "bars: clean accuracy: measured 100% on 90 inputs; allowed at least 90.0%: pass" in printed
    )
    assert "bars: beside v1: measured better" in printed and "4 conditions met" in printed


def test_a_limit_that_is_broken_or_missing_or_misspelt_fails(folder):
    printed = gate(folder, {"max_failure_rate": 0.05}, succeeds=False)
    failures = folder.table("bars/relations").set_index("relation")["failures"]["rotation"]
    assert f"({failures} of 90); allowed at most 5.0%: FAIL" in printed
    assert "no limit applies" in gate(folder, {}, succeeds=False)
    assert "mean 'noise'" in gate(folder, {"max_failure_rate": {"nose": 0.1}}, succeeds=False)


def test_what_proves_nothing_fails_under_any_limit_and_says_so_every_time(project, folder):
    for name in ("bars.npz", "models.py"):
        shutil.copy(folder.folder / name, project.folder)
    (project.folder / "mine.py").write_text("def same(images):\n    return images\n")
    use = ["saturation", {"name": "same", "function": "mine.py:same"}, NOISE | {"sigma": 0.6}]
    subjects = {"dead": subject("dead", relations={"use": use})}
    project.configure({"subjects": subjects, "check": {"max_failure_rate": 1}})
    for printed in [project.run("check", succeeds=False) for _ in range(2)]:
        assert "FAIL. The model gives every input the same answer" in printed
        assert "0 of 90 under saturation, 0 of 90 under same; allowed at least half" in printed
        assert "of 90 under noise; allowed at least half: FAIL" in printed
        assert "Warning: The validator rejected most follow-ups of noise" in printed
