"""From searches to the tables, the report and the export, in one process."""

import numpy as np
import pandas as pd
import pytest
import torch

from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.report.blocks import Pictures
from mutamorph.stages.evolve.archives import export_archives
from mutamorph.stages.evolve.export import export_augmented
from mutamorph.stages.evolve.scoring import score_new_inputs
from mutamorph.stages.evolve.search import InputSearch
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.instances import measure_judges, template
from mutamorph.stages.mutation.result import Mutation
from mutamorph.stages.mutation.scoring import score_mutants
from mutamorph.stages.mutation.search import SearchSpace
from mutamorph.stages.mutation.settings import KillingConfig
from mutamorph.tables import ResultTable, read_table
from tests.evolve.pools import ANYTHING, pool_of
from tests.workflow import stored_section

CONFIG = EvolveConfig(deepmetis={"population": 20, "generations": 3}, guided={"generations": 3})
SPACE = SearchSpace.of_names(["HNE-2"])


def build(folder, subject, instances, targets, methods):
    def of(role):
        return lambda name: instances.get((name, role), instances["original", role])

    pool, runs = pool_of(subject, of("guides")("original")), []
    for method in methods:
        search = InputSearch(subject, pool, of("guides"), ANYTHING, CONFIG, method)
        runs.append(search.against_all(targets))
        export_archives(runs[-1], search.data, CONFIG, folder / method)
    outcomes = lambda name: measure_judges(subject, of("judges")(name))  # noqa: E731
    analysis = Analysis(SPACE, outcomes, np.arange(1), KillingConfig())
    scored = score_mutants(analysis, subject.task.name, drop_unstable=False)
    operators = scored.operators.frame.assign(target=targets[:-1] or [None])
    mutation = Mutation(ResultTable.of(operators), scored.mutants)
    found = score_new_inputs(subject, mutation, analysis, of("judges"), pool, runs)
    found.save(folder)
    export_augmented(subject, found.new_inputs, folder / "augmented")
    return found.kills.frame.set_index(["mutant", "suite"])


def test_a_classifiers_inputs_kill_and_export_as_a_class_folder(subject, instances, tmp_path):
    methods = ["guided", "seeds", "deepmetis", "deepjanus", "dlfuzz"]
    kills = build(tmp_path, subject, instances, ["HNE-2", "control"], methods)
    assert kills.killed["HNE-2"][["weak", "guided"]].tolist() == [False, True]
    assert set(kills.loc["control"].index) == {"test", "weak", *methods}
    shown = next(b for b in stored_section("evolve", tmp_path).blocks if isinstance(b, Pictures))
    new = read_table(tmp_path / "new_inputs.parquet")
    healthy, said_by_faulty = new.healthy_answer.str.split().str[0], list(new.faulty_answer)
    assert ((healthy == new.label_text) | (new.original_right <= 0.5)).all()
    assert f"Faulty: {new.faulty_answer[0]}" in shown.images[0][1]

    images = str(tmp_path / "augmented" / "images")
    exported = read_split(DataSpec(data={"format": "folder", "test": images}), "test")
    provenance = pd.read_csv(tmp_path / "augmented" / "provenance.csv")
    assert dict(zip(provenance.file, provenance.label, strict=True)) == {
        f"images/{name}": label for name, label in zip(exported.names, exported.labels, strict=True)
    }
    new = provenance[provenance.origin == "guided"]
    rows = [list(exported.names).index(file.removeprefix("images/")) for file in new.file]
    votes = np.stack([judge.predict(exported)[rows] for judge in instances["HNE-2", "judges"]], 1)
    for said, counts in zip(said_by_faulty, map(np.bincount, votes), strict=True):
        assert said.endswith(f" ({counts.max()} of 5)") and counts[int(said[0])] == counts.max()
    seeds = read_table(tmp_path / "new_inputs.parquet").seed
    assert len(exported) == len(subject.dataset("test")) + len(seeds)
    assert new.label.tolist() == subject.dataset("train").labels[seeds].tolist()
    assert "leak the training set" in stored_section("evolve", tmp_path).warnings[0]
    assert set(new.searched_against) == {"HNE-2"}


def test_without_a_target_only_the_control_is_searched(subject, instances, tmp_path):
    kills = build(tmp_path, subject, instances, ["control"], ["guided"])
    assert kills.inputs_added[:, "guided"].to_dict() == {"control": 40, "HNE-2": 0}
    assert stored_section("evolve", tmp_path).findings[0].startswith("No new inputs are needed")


@pytest.mark.parametrize("diverged", [False, True])
def test_multilabel_inputs_keep_their_sets_even_against_a_diverged_mutant(
    digits, tmp_path, diverged
):
    labels = np.stack([digits.labels[::5] % 2 == 0, digits.labels[::5] > 4], 1)
    np.savez(tmp_path / "sets.npz", images=digits.images[::5], labels=labels)
    data = {"format": "numpy", **dict.fromkeys(["test", "train"], str(tmp_path / "sets.npz"))}
    subject = template(
        {"task": "multilabel", "data": data, "model": {"source": "builtin:small_cnn"}}
    )
    instances = {
        (name, role): [subject.untrained(seed) for seed in seeds]
        for name, offset in (("original", 0), ("HNE-2", 10))
        for role, seeds in (("guides", [offset]), ("judges", range(offset + 1, offset + 4)))
    }
    if diverged:
        torch.nn.init.constant_(instances["HNE-2", "guides"][0].network.dense.weight, torch.nan)
    build(tmp_path, subject, instances, ["HNE-2", "control"], ["guided", "deepmetis"])
    new, train = read_table(tmp_path / "new_inputs.parquet"), subject.dataset("train")
    assert len(new)
    assert new.fitness.notna().all()
    for row in new.itertuples():
        assert row.label.tolist() == np.flatnonzero(train.labels[row.seed]).tolist()
