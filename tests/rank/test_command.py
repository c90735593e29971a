"""The ranking of a model that makes no mistake to learn from, through the command alone."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests import bars
from tests.workflow import Project


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("flawless"))
    shutil.copy(bars.__file__, project.folder / "models.py")
    (images, labels), (known, right) = bars.labelled(40), bars.labelled(40, seed=1)
    np.savez(project.folder / "new.npz", images=images, labels=labels * (np.arange(40) > 5))
    np.savez(project.folder / "known.npz", images=known, labels=right)
    data = {"format": "numpy", "test": "new.npz", "validation": "known.npz"}
    subjects = {"bars": {"data": data, "model": {"source": "models.py:sound"}}}
    ranking = {"prima": {"setting": "light"}, "followups": 0}
    project.configure({"stages": ["rank"], "subjects": subjects, "ranking": ranking})
    project.run("results/bars/labelling_queue.csv", "results/bars/ranking_quality.parquet")
    return project


def test_deepgini_is_not_passed_off_as_prima(ranked):
    methods = set(ranked.table("bars/ranking_quality")["method"])
    assert "deepgini" in methods and "prima" not in methods


def test_typed_labels_outlive_a_forced_run(ranked):
    queue = ranked.results / "bars/labelling_queue.csv"
    pd.read_csv(queue).assign(label=1).to_csv(queue, index=False)
    typed = queue.read_bytes()
    ranked.run("results/bars/labelling_queue.csv", "--forceall")
    assert queue.read_bytes() == typed
