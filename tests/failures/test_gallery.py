import io

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from mutamorph.report.gallery import marked
from mutamorph.stages.failures import selection
from mutamorph.tables import read_notes
from tests import toys
from tests.references import enhanced
from tests.studies import Study, toy_subject

NETWORKS = """
import torch

class Vowels(torch.nn.Module):
    def forward(self, texts):
        odd = torch.tensor([sum(map(ord, text)) % 2 for text in texts])
        return torch.nn.functional.one_hot(odd, 2).float() * 5
"""


def test_cards_show_real_failures_and_their_pixels(tmp_path):
    study = Study(tmp_path / "toy", toy_subject(tmp_path))
    cards = study.table("work/gallery").query("failed")
    failures = study.table("failures").set_index(["source", "relation"])
    assert set(cards["source"]) == set(failures.index.levels[0])
    assert not cards.duplicated(["source", "relation"]).any()
    for card in cards.itertuples():
        answers = failures.loc[(card.source, card.relation)]
        assert card.source_answer == str(answers["source_prediction"]) == card.classes[0]
        assert card.followup_answer == str(answers["followup_prediction"])
    darkened = cards[cards["relation"] == "brightness"]
    assert len(darkened)
    for card in darkened.itertuples():
        source = Image.fromarray(toys.pictures(30)[card.source].transpose(1, 2, 0))
        shown = [Image.open(io.BytesIO(side)) for side in (card.source_image, card.followup_image)]
        assert np.array_equal(shown, [source, enhanced("Brightness", source, 0.5)])
    changes = read_notes(study.folder / "work/gallery.parquet")["changes"]
    assert sum(inputs for _, inputs in changes) == cards["source"].nunique()


def test_each_source_gives_a_shortest_failure_whatever_the_batches(tmp_path, monkeypatch):
    study = Study(tmp_path / "toy", toy_subject(tmp_path))
    arguments = study.found.failures, study.table("relations"), ["rotation"], 3, 0
    whole = selection.candidates(*arguments)
    monkeypatch.setattr(selection, "_BATCH_ROWS", 7)
    for one, other in zip(whole, selection.candidates(*arguments), strict=True):
        assert one.to_dict("records") == other.to_dict("records")
    failures = study.table("failures")
    shortest = failures["relation"].str.count(r"\+").groupby(failures["source"]).min()
    found = whole[0].set_index("source")["relation"].str.count(r"\+")
    assert found.to_dict() == shortest.to_dict()
    assert list(whole[1]["relation"]) == ["rotation"] * 3


@pytest.mark.parametrize(
    ("task", "expect"),
    [
        ("classification", {"swap": [[0, 1]]}),
        ("multilabel", {"swap": [[0, 1]]}),
        ("regression", {"scale": -1}),
    ],
)
def test_a_card_says_what_was_expected(tmp_path, task, expect):
    relations = {"use": [{"name": "bit_depth", "expect": expect}]}
    study = Study(tmp_path / "toy", toy_subject(tmp_path, task=task, relations=relations))
    cards = study.table("work/gallery").query("failed")
    assert len(cards)
    for card in cards.itertuples():
        before, wanted = (text.split(", ") for text in (card.source_answer, card.expected))
        if task == "regression":
            assert [float(value) for value in wanted] == [-float(value) for value in before]
        else:
            assert set(wanted) == {{"0": "1", "1": "0"}.get(name, name) for name in before}


def test_text_pairs_mark_the_words_that_changed(tmp_path):
    texts = [f"<b>review</b> number {number} " + "is long " * 80 for number in range(12)]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "texts.csv", index=False)
    (tmp_path / "net.py").write_text(NETWORKS)
    data = {"format": "text", "test": str(tmp_path / "texts.csv")}
    subject = {"data": data, "model": {"source": f"{tmp_path}/net.py:Vowels"}}
    study = Study(tmp_path / "toy", subject | {"relations": {"use": ["character_replace"]}})
    for (change,) in study.table("work/gallery").query("failed")["changes"]:
        assert change["before"] != change["after"] and len(change["before"]) <= 300
    page, _ = study.report()
    assert "<mark>" in page and "<b>review" not in page
    before, after = marked("a red shoe", "a rde shoe")
    assert before == [("a ", False), ("red", True), (" shoe", False)] and after[1] == ("rde", True)


def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(2, 1)


def test_table_pairs_list_only_the_columns_that_changed(tmp_path):
    rows = pd.DataFrame({"<size>": np.arange(12.0), "colour": ["red", "blue"] * 6})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    subject = {
        "task": "regression",
        "tolerance": 0,
        "data": {
            "format": "tabular",
            "test": str(tmp_path / "rows.csv"),
            "categories": {"colour": ["blue", "red"]},
        },
        "model": {"source": f"{__file__}:linear"},
        "relations": {"use": ["discrete_replace", "continuous_modify"]},
    }
    study = Study(tmp_path / "toy", subject)
    cards = study.table("work/gallery").query("failed and relation == 'discrete_replace'")
    assert len(cards) == 12
    for card in cards.itertuples():
        old, new = ("blue", "red") if card.source % 2 else ("red", "blue")
        assert list(card.changes) == [{"column": "colour", "before": old, "after": new}]
    assert "&lt;size&gt;: " in study.report()[0]
