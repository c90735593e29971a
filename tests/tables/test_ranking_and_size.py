import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import mutamorph
from mutamorph.config.root import Config
from mutamorph.subjects.plan import SubjectPlan
from tests.tables.loans import encoded, loans, pipeline

ROWS, LABELS = loans(400)
ROWS = ROWS.assign(**{"score": 1.5, "no. of cars": 2})


@pytest.mark.parametrize("decides", [False, True])
def test_an_estimators_mistakes_come_first_with_their_columns(decides):
    model = encoded(RidgeClassifier()).fit(*loans(600, 1)) if decides else pipeline()
    validation = (ROWS[200:], LABELS[200:])
    queue = mutamorph.rank(model, rows=ROWS[:200], validation=validation).queue
    wrong = (model.predict(ROWS) != LABELS)[queue["source"]]
    assert wrong[:50].mean() > 2 * wrong[50:].mean()
    shown = queue.set_index("source").sort_index().drop(columns=["rank", "name", "score", "id"])
    wanted = ROWS[:200].rename(columns={"score": "score (column)"})
    wanted["prediction"] = model.predict(ROWS[:200])
    pd.testing.assert_frame_equal(shown, wanted, check_dtype=False, check_names=False)


def test_a_function_of_texts_is_ranked(tmp_path):
    texts = [f"{word} film number {n}" for n in range(30) for word in ("good", "bad", "not good")]
    labels = [text.startswith("good") for text in texts]
    found = mutamorph.rank(
        lambda batch: ["good" in one for one in batch],
        texts=texts[:30],
        validation=(texts[30:], labels[30:]),
    )
    assert found.queue["text"][:10].str.startswith("not good").all()
    found.report(tmp_path / "report.html")


def test_the_report_shows_groups_and_the_output_that_moved(tmp_path):
    richer = {"column": "income", "times": 1.5, "expect": {"not_lower": "approve", "by": 0.1}}
    relations = [
        {"name": "richer", "kind": "column", **richer},
        {"name": "other_sex", "kind": "column", "column": "sex"},
        "everyday",
    ]
    found = mutamorph.scan(pipeline(), rows=ROWS, labels=LABELS, relations=relations)
    assert set(found.relations["relation"]) > {"measurement_noise", "rounding"}
    page = found.report(tmp_path / "report.html").read_text()
    assert "other_sex, by the original sex" in page and "approve" in page
    assert f"female ({(ROWS['sex'] == 'female').sum()} inputs)" in page


def test_shards_follow_their_cost(tmp_path):
    pd.DataFrame({"x": np.arange(200_000)}).to_csv(path := tmp_path / "t.csv", index=False)
    subject = {"data": {"format": "tabular", "test": str(path)}, "model": {"source": "m.onnx"}}
    ladder = {"use": [{"name": "column", "column": "x", "add": list(range(1, 100))}]}
    for more, shards in [({}, 1), ({"shard_size": 1000}, 200), ({"relations": ladder}, 4)]:
        assert SubjectPlan(Config(subjects={"t": subject}, **more)).shards("t") == shards
