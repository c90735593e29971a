"""A regression subject, from its data to the report and the export."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mutamorph
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.stages.mutation.search import Span
from tests.workflow import Project, stored_section

SPLITS = {"test": "spots.npz", "train": "spots.npz", "validation": "more.npz"}
MUTATION = {"guides": 4, "judges": 8, "weak": {"share": 0.01}}
EVOLVE = {"methods": ["guided"], "guided": {"inputs": 20, "population": 30, "generations": 8}}
SUBJECT = {
    "task": "regression",
    "data": {"format": "numpy", **SPLITS},
    "model": {"source": "builtin:small_cnn"},
    "training": {"epochs": 10, "batch_size": 32, "learning_rate": 0.01, "schedule": "linear"},
}


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    """The label is how far right a spot lies."""
    project, rng = Project(tmp_path_factory.mktemp("spots")), np.random.default_rng(0)
    for file in ("spots.npz", "more.npz"):
        x, y, grid = *rng.uniform(3, 13, (2, 400, 1, 1)), np.arange(16)
        images = 255 * np.exp(-((grid - x) ** 2 + (grid[:, None] - y) ** 2) / 8)
        np.savez(project.folder / file, images=images.astype(np.uint8), labels=x[:, 0, 0] / 8 - 1)
    project.configure(
        {
            "subjects": {"spots": SUBJECT},
            "validity": {"method": "none"},
            "mutation": MUTATION | {"operators": [{"name": "HNE", "values": [6]}]},
            "evolve": EVOLVE,
        }
    )
    project.run("results/spots/kills.parquet", "results/spots/augmented")
    return project


def test_new_inputs_kill_what_the_weak_set_misses_and_spare_the_control(spots):
    kills = spots.table("spots/kills").set_index(["mutant", "suite"])
    assert set(kills.index.get_level_values("suite")) == {"test", "weak", "guided"}
    assert not kills.killed["HNE-6", "weak"]
    assert kills.killed["HNE-6", "guided"]
    assert not kills.killed["control"].any()
    assert kills.inputs_added["HNE-6", "guided"] == len(spots.table("spots/new_inputs")) <= 20
    assert (
        "made for them expose 1 of 1"
        in stored_section("evolve", spots.results / "spots").findings[0]
    )


def test_the_archive_has_deepmetiss_files(spots):
    folder = spots.results / "spots/archives/guided/1/HNE-6"
    report = json.loads((folder / "report_final.json").read_text())
    assert report["archive_len"] == str(len(spots.table("spots/new_inputs")))
    (picture,) = folder.glob("archive/archived_0_*.png")
    values = np.load(picture.with_suffix(".npy"))
    assert (values.shape, values.dtype) == ((1, 16, 16, 1), np.float32)
    assert values[0, ..., 0] == pytest.approx(np.asarray(Image.open(picture)) / 255)


def test_the_export_reads_back_as_a_test_set(spots):
    table = spots.results / "spots/augmented/provenance.csv"
    spec = DataSpec(task="regression", data={"format": "table", "test": str(table)})
    new = np.stack(spots.table("spots/new_inputs").label)
    assert pd.read_csv(table).origin.value_counts().to_dict() == {"test": 100, "guided": len(new)}
    assert read_split(spec, "test").labels[100:] == pytest.approx(new)


def test_the_call_gives_the_workflows_tables(spots):
    assert_the_call_agrees(spots, MUTATION | {"operators": [{"name": "HNE", "values": [6]}]})


def test_more_runs_repeat_no_search_and_no_training(spots):
    more = f"evolve={json.dumps(EVOLVE | {'runs': 2})}"
    planned = spots.run("results/spots/kills.parquet", "--dry-run", "--config", more)
    assert "(guided, run 2)" in planned
    assert "(guided, run 1)" not in planned
    assert "train_instances" not in planned


@pytest.mark.long
def test_after_a_switch_to_the_full_search_k_rests_on_its_own_bisection(spots):
    mutation = MUTATION | {"operators": ["HNE"], "search": "full"}
    spots.run("results/spots/kills.parquet", "--config", f"mutation={json.dumps(mutation)}")
    work, span = spots.results / "spots/work", Span("HNE", 10, 1, 1, 0)
    by_training = spots.table("spots/mutation_score").mildest_killed_train[0]

    def killed(name):
        assert (work / "mutation" / name / "judges.npz").exists()
        return json.loads((work / f"evolve/verdicts/{name}.json").read_text())["guided/1"]

    row = spots.table("spots/evolve/runs").iloc[0]
    assert row.k == span.score(span.bisect(killed, by_training), by_training) > row.weak_k
    assert assert_the_call_agrees(spots, mutation).summary.k[0] == row.k


def assert_the_call_agrees(spots, mutation):
    files = {split: str(spots.folder / file) for split, file in SPLITS.items()}
    spec = DataSpec(task="regression", data={"format": "numpy", **files})
    splits = {s: (data.items, data.labels) for s in SPLITS for data in [read_split(spec, s)]}
    given = {"task": "regression", "training": SUBJECT["training"], "validity": "none"}
    found = mutamorph.evolve("builtin:small_cnn", **splits, **given, **mutation, **EVOLVE)
    for name in ("mutants", "kills", "new_inputs"):
        pd.testing.assert_frame_equal(getattr(found, name), spots.table(f"spots/{name}"))
    return found
