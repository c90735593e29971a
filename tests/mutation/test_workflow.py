import numpy as np
import pandas as pd

import mutamorph
from mutamorph.tables import read_notes
from tests.mutation.test_instances import bars

SCORES = "results/bars/mutation_score.parquet"


def test_a_bisection_runs_and_only_what_changed_runs_again(project):
    subject = bars(project.folder, "regression") | {"training": {"epochs": 3, "batch_size": 16}}
    mutation = {"operators": ["HNE", "VRM"], "search": "full", "judges": 5, "guides": 1}
    config = {
        "stages": ["mutation"],
        "subjects": {"bars": subject},
        "mutation": mutation | {"killing": {"effect_size": 1e6}},
    }
    project.configure(config)
    assert "up to 20 trainings for judges" in project.run(SCORES, "--cores", "1")
    assert project.table("bars/mutants").mutant.tolist() == ["control", "HNE-1"]
    assert read_notes(project.folder / SCORES)["score"] is None
    files = [*project.results.rglob("*.safetensors"), *project.results.rglob("*.npz")]
    stamps = [file.stat().st_mtime_ns for file in files]

    # The bisection now goes on to a value that no earlier run has met.
    config["mutation"] = mutation
    project.configure(config)
    assert "its mutation score is" in project.run("--cores", "1")
    assert not {"kills.parquet", "failures.parquet"} & {f.name for f in project.results.rglob("*")}
    operators = project.table("bars/mutation_score").set_index("operator")
    assert "does not stop early" in operators.reason["VRM"]
    assert project.table("bars/mutants").mutant.tolist() == ["control", "HNE-2", "HNE-1"]
    assert operators.mildest_killed_train["HNE"] in (1, 2)
    assert read_notes(project.folder / SCORES)["score"] == operators.score["HNE"] > 0
    assert len(project.table("bars/weak_set")) == 48
    assert [file.stat().st_mtime_ns for file in files] == stamps

    splits = {s: tuple(np.load(subject["data"][s]).values()) for s in ("train", "test")}
    given = {"task": "regression", "training": subject["training"], **splits, **mutation}
    found = mutamorph.mutate("builtin:small_cnn", **given)
    tables = {
        "mutants": found.mutants,
        "mutation_score": found.operators,
        "weak_set": found.weak_set,
    }
    for name, table in tables.items():
        pd.testing.assert_frame_equal(table, project.table(f"bars/{name}"))

    with np.load(project.folder / "test.npz") as test:
        np.savez(project.folder / "fewer.npz", **{key: test[key][:50] for key in test})
    subject["data"]["test"] = "fewer.npz"
    project.configure(config)
    planned = project.run(SCORES, "--dry-run")
    assert "measure_instances" in planned and "train_instances" not in planned
