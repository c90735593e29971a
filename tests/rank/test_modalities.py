import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.rank.batches import read_batch
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import train_subject
from tests.rank.stored import Stored
from tests.workflow import stored_section


def trained(folder, source, data, task="classification", epochs=8, **more):
    spec = {"task": task, "data": data, "model": {"source": source}, **more}
    path = str(folder / "model.safetensors")
    train_subject(ConfiguredSubject(spec), TrainingConfig(epochs=epochs, learning_rate=0.01), path)
    return ConfiguredSubject({**spec, "trained": path})


def as_files(folder, table, format, **more):
    parts = {"test": table[:150], "validation": table[150:350], "train": table[350:]}
    for name, part in parts.items():
        part.to_csv(folder / f"{name}.csv", index=False)
    return {"format": format, **{name: str(folder / f"{name}.csv") for name in parts}, **more}


def prima_count(stored):
    return sum(name.startswith("prima.") for name in stored.scorer.features)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "b", "c"])
    table["kind"] = rng.choice(["red", "green", "blue"], 800)
    signal = table["a"] + table["b"] * (table["kind"] == "red")
    noisy = signal + rng.normal(size=800) * np.where(table["c"] > 0.5, 1, 0.1)
    table.loc[0, "kind"], table.loc[1, "kind"], table.loc[2, "a"] = "unseen", "", np.nan
    return table, noisy


@pytest.mark.parametrize("source", ["builtin:text_bag", "builtin:text_lstm"])
def test_texts_including_empty_ones(tmp_path, source):
    rng = np.random.default_rng(0)
    words = rng.choice(["good", "fine", "great", "bad", "poor", "awful", "film", "plot"], (700, 6))
    score = np.isin(words, ["good", "fine", "great"]).sum(1) + rng.normal(0, 0.5, 700)
    table = pd.DataFrame({"text": list(map(" ".join, words)), "label": (score > 2.3).astype(int)})
    table.loc[:2, "text"] = ["", "a", "=1+1"]
    stored = Stored(
        trained(tmp_path, source, as_files(tmp_path, table, "text"), epochs=4), tmp_path
    )
    assert prima_count(stored) == 105
    assert {"", "a", "'=1+1"} < set(stored.queue["text"])
    assert np.isfinite(stored.ranking["score"]).all()
    assert stored.areas["sources", "default"] > stored.areas["sources", "random"] + 0.15


def test_tables_with_an_unseen_category_and_empty_cells(tmp_path, rows):
    table, noisy = rows
    data = as_files(tmp_path, table.assign(label=(noisy > 0).astype(int)), "tabular")
    stored = Stored(trained(tmp_path, "builtin:table_mlp", data), tmp_path)
    assert prima_count(stored) == 90
    assert len(stored.queue) == 150
    assert np.isfinite(stored.ranking["score"]).all()
    assert stored.areas["sources", "default"] > stored.areas["sources", "random"] + 0.15
    # A batch that lacks categories and labels must still get the training rows' codes.
    red = np.flatnonzero(table["kind"][:150] == "red")
    table.iloc[red].to_csv(tmp_path / "new.csv", index=False)
    batch = read_batch(stored.subject, str(tmp_path / "new.csv"))
    expected = stored.queue.set_index("source")["score"][red].to_numpy()
    found = stored.ranker.score(stored.subject, batch).scores
    assert found == pytest.approx(expected, abs=0.02)


def test_regression_skips_a_rule_without_a_column(tmp_path, rows):
    table, noisy = rows
    data = as_files(tmp_path, table.drop(columns="kind").assign(label=noisy), "tabular")
    stored = Stored(trained(tmp_path, "builtin:table_mlp", data, "regression"), tmp_path)
    assert prima_count(stored) == 5 * 11
    areas = stored.areas["sources"]
    assert list(areas.index) == ["random", "prima", "default"]
    assert areas["default"] > areas["random"] + 0.05
    assert stored.quality["apfd"].isna().all()
    assert stored.queue["prediction"].min() < 0
    assert "absolute error" in stored_section("rank", tmp_path).findings[0]
    assert stored.test.for_export(stored.scorer).filter(like="prima.").shape[1] == 55


def test_multilabel(tmp_path, rows):
    table, noisy = rows
    table = table.assign(high=(noisy > 0).astype(int), wide=(table["b"] > 0.3).astype(int))
    data = as_files(tmp_path, table, "tabular", label_column=["high", "wide"])
    stored = Stored(trained(tmp_path, "builtin:table_mlp", data, "multilabel"), tmp_path)
    assert set(stored.queue["prediction"]) == {"nothing", "high", "wide", "high, wide"}
    assert stored.areas["sources", "default"] > stored.areas["sources", "random"] + 0.15


def test_photos_of_mixed_sizes_and_colours_with_full_prima(digits, tmp_path):
    for n, (pixels, label) in enumerate(
        zip(*(part[:14] for part in digits.parts["test"]), strict=True)
    ):
        (folder := tmp_path / "photos" / str(label)).mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(pixels).resize((30 + n % 3 * 7, 36))
        photo.convert("RGB" if n % 2 else "L").save(folder / f"{n}.png")
    data = {"format": "folder", "test": str(tmp_path / "photos")}
    subject = ConfiguredSubject(
        {"data": data, "model": digits.model, "preprocess": {"resize": [8, 8]}}
    )
    stored = Stored(subject, tmp_path, prima={"patch_size": 8, "model_mutants": 2})
    assert len(stored.queue) == 7
    assert all((tmp_path / "photos" / name).is_file() for name in stored.queue["name"])
    assert stored.notes["prima"] == "full"


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_unlabelled_rows_are_ranked_by_their_training_neighbours(tmp_path, rows, task):
    table, noisy = rows
    table = table.assign(label=noisy if task == "regression" else (noisy > 0).astype(int))
    data = as_files(tmp_path, table, "tabular", label_column=["label"])
    data |= {"validation": None, "labelled": False}
    stored = Stored(trained(tmp_path, "builtin:table_mlp", data, task, epochs=1), tmp_path)
    assert stored.quality.empty
    assert stored.queue["score"].nunique() > 140
    assert stored.scorer.opinions["neighbours.input.fit_support"] > 0.5


def test_an_exported_model_gets_the_input_rules_and_serves_as_a_mutant(digits, tmp_path):
    network, path = digits.subject().model.network.cpu(), str(tmp_path / "model.pt2")
    shapes = [{0: torch.export.Dim.DYNAMIC}]
    torch.export.save(
        torch.export.export(network, (torch.rand(4, 1, 8, 8),), dynamic_shapes=shapes), path
    )
    subject = ConfiguredSubject({"data": digits.data(), "model": {"source": path}})
    stored = Stored(subject, tmp_path, mutants=[path], followups=0)
    assert prima_count(stored) == 6 * 15
    assert not stored.test.table["prima.own_mutants.kills"].any()
    assert stored.areas["sources", "default"] > stored.areas["sources", "deepgini"]
