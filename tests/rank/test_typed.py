"""Labels that a person types into a queue."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

import mutamorph
from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.rank.scorer import Correction
from mutamorph.stages.rank.typed import read_typed

CLASSES = ["cat", "Dog", "-1"]


@pytest.fixture(scope="module")
def model(digits):
    """It takes every 8 for a 3, and is sure of it."""
    network = digits.subject().model.network.cpu()
    order = [0, 1, 2, 3, 4, 5, 6, 7, 3, 9]

    def scores(images):
        own = network(images)
        merged = torch.full_like(own, -50).scatter_reduce(
            1, torch.tensor(order).expand_as(own), own, "amax"
        )
        return merged.detach()

    return scores


def test_a_second_round_leaves_the_labelled_out_and_finds_more(model, digits, tmp_path):
    images, labels = digits.parts["train"]
    wrong = model(torch.tensor(images[:, None]) / 255).argmax(1).numpy() != labels
    first = mutamorph.rank(model, images)
    done = first.queue[:150].assign(label=labels[first.queue["source"][:150]])
    second = mutamorph.rank(model, images, typed=done)
    assert sorted([*done["source"], *second.queue["source"]]) == list(range(len(images)))
    assert second.typed["error"].tolist() == wrong[second.typed["source"]].tolist()
    assert f"the model is wrong on {wrong[done['source']].sum()}. " in repr(second)
    assert "no random sample" in repr(second)
    before, after = first.queue["source"][150:250], second.queue["source"][:100]
    assert wrong[after].sum() > 1.5 * wrong[before].sum() > 0

    second.ranker.save(tmp_path / "ranker")
    kept = mutamorph.rank(model, images, ranker=tmp_path / "ranker").queue
    assert kept["source"][~kept["source"].isin(done["source"])].tolist()[:100] == after.tolist()


def test_copies_take_one_place_and_labels_follow_the_content(model, digits):
    images, labels = (part[:20] for part in digits.parts["test"])
    queue = mutamorph.rank(model, images[[0, 0, *range(20)]]).queue
    assert sorted(queue["source"]) == [0, *range(3, 22)]
    assert queue["rank"].tolist() == list(range(1, 21))
    done = queue.assign(label=labels[np.maximum(queue["source"] - 2, 0)])
    others = mutamorph.rank(model, digits.parts["test"][0][[25, 0, 7, 0]], typed=done)
    assert others.queue["source"].tolist() == [0]
    assert others.typed["label"].tolist() == [str(labels[0]), str(labels[7])]
    assert "not among today's" in repr(others)
    assert "wrong on" in repr(mutamorph.rank(model, images, typed=done))
    with pytest.raises(mutamorph.MutamorphError, match="is no file"):
        mutamorph.rank(model, images, typed="lost.csv")


def read(tmp_path, text, task="classification", answers=(0, 1, 2), classes=CLASSES):
    (tmp_path / "queue.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    names = {"source": range(3), "name": ["a.png", "=b.png", "c.png"], "id": ["x0", "x1", "x2"]}
    features = pd.DataFrame(names | {"relation": "", "answer": list(answers)})
    typed = read_typed([tmp_path / "queue.csv"], features, TASKS[task], classes)
    return dict(zip(typed.rows["source"], typed.rows["error"], strict=True)), typed.problems


@pytest.mark.parametrize(
    "text",
    [
        "id,label\nx0,dog\nx1,Dog\nx2,",
        "\ufeffMy labels\r\n\r\nScore;ID;Label;note\r\n0,5;x1; DOG ;\r\n0,4;x0;dog;odd\r\n;;;\r\n",
        "name,label\na.png,1.0\n'=b.png,1\nc.png,?",
        "source\tlabel\n0\t'-1\n1\tdog\n1\tdog\n",
    ],
)
def test_a_sheet_is_read_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == ({0: 1, 1: 0}, [])


@pytest.mark.parametrize(
    ("text", "errors", "said"),
    [
        ("id,label\nx0,catt\nx1,cat", {1: 1}, "line 2: 'catt' is no class"),
        ("id,label\nx0,cat\nx0,dog\nx1,cat", {1: 1}, "Two different labels were typed for a.png"),
        ("id,name,label\nx9,a.png,cat", {}, "line 2 are not among today's"),
        ("rank,label\n1,cat", {}, "lost the column `id`"),
        ("id,answer\nx0,cat", {}, "label"),
        ("id,label\nx0,gr\xfcn".encode("cp1252"), {}, "not UTF-8"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, text, errors, said):
    found, [problem] = read(tmp_path, text)
    assert found == errors
    assert said in problem


def test_sets_of_classes_and_numbers(tmp_path):
    text = 'id,label\nx0,"dog, cat"\nx1,nothing\nx2,cat'
    assert read(tmp_path, text, "multilabel", [[0, 1], [], []]) == ({0: 0, 1: 0, 2: 1}, [])
    text = "id;label\nx0;1,5\nx1;-2\nx2;NA"
    assert read(tmp_path, text, "regression", [[1.0]] * 3, None) == ({0: 0.5, 1: 3}, [])
    assert read(tmp_path, "id,label\nx1,1; 4", "regression", [[1, 2]] * 3, None) == ({1: 1}, [])
    assert "write 2 number" in read(tmp_path, text, "regression", [[1, 2]] * 3, None)[1][0]


@given(st.sampled_from(["classification", "regression"]), st.integers(0, 999))
def test_without_an_offset_a_correction_is_scikit_learns_regression(task, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(80, 3))
    gains = (values[:, 0] + random.normal(size=80) > 0) * 1.0
    correction = Correction(centre=[0] * 3, spread=[1] * 3)
    correction.fit(values, gains, np.zeros(80), TASKS[task], 1 / (4 if task == "regression" else 1))
    learner = Ridge(1) if task == "regression" else LogisticRegression(alpha=1, tol=1e-8)
    learner.set_params(fit_intercept=False).fit(np.c_[values, np.ones(80)], gains)
    assert correction.weights == pytest.approx(learner.coef_.ravel(), abs=1e-3)
