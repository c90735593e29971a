import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import mutamorph
from mutamorph.core.errors import MutamorphError
from mutamorph.subjects.configured import ConfiguredSubject
from tests.tables.loans import NUMBERS, WORDS, boosted, encoded, export, loans, pipeline

ROWS, LABELS = loans()
GOT = []


def same(rows):
    return rows


def answers(model, labels=None, **inputs):
    found = mutamorph.scan(model, labels=labels, relations=[same], **inputs)
    return np.array(found.notes["classes"])[found.sources["prediction"]].tolist(), found


def recorder():
    def model(frame):
        GOT.append(frame)
        return np.zeros(len(frame), bool)

    return model


def configured(data, source):
    return ConfiguredSubject({"data": {"format": "tabular", **data}, "model": {"source": source}})


def test_a_function_gets_the_callers_own_frame():
    frame = pd.DataFrame(
        {
            "small": np.array([1, 2, 250], np.uint8),
            "single": np.array([0.1, np.nan, np.inf], np.float32),
            7: pd.array([1, None, 3], "Int32"),
            "id": [2**62 + 1, 5, 6],
            "size": pd.Categorical(["S", None, "L"], ["S", "M", "L"], ordered=True),
            "word": ["Berlin", "BERLIN", None],
            "object": pd.Series(["NA", None, "a "], dtype=object),
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "day": pd.to_datetime(["2020-01-02", None, "1999-05-06"], utc=True),
        }
    )
    answers(recorder(), rows=frame.set_axis([9, 9, 4]))
    pd.testing.assert_frame_equal(GOT[-1], frame)
    assert GOT[-1]["object"][1] is None


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("train", [False, True])
def test_a_factorys_model_gets_the_file_as_pandas_reads_it(tmp_path, suffix, train):
    frame = ROWS[:40].assign(owner=ROWS["children"] > 1, whole=2.0, gaps=[1, np.nan] * 20)
    frame.loc[:4, "job"] = ["pilot", np.nan, "?", "NA", "None"]
    if suffix == "parquet":
        frame = frame.astype({"income": "float32", "sex": pd.CategoricalDtype(["male", "female"])})
        frame["day"] = pd.date_range("2020-01-01", periods=40)
    files = {"test": frame, "train": frame[2:]} if train else {"test": frame}
    for split, part in files.items():
        getattr(part, f"to_{suffix}")(tmp_path / f"{split}.{suffix}", index=False)
    subject = configured({s: f"{tmp_path}/{s}.{suffix}" for s in files}, f"{__file__}:recorder")
    subject.model.predict(subject.dataset("test"))
    got = subject.model.network.target.__globals__["GOT"][-1]
    pd.testing.assert_frame_equal(got, getattr(pd, f"read_{suffix}")(tmp_path / f"test.{suffix}"))


@pytest.mark.parametrize(
    "model",
    [
        encoded(LogisticRegression()),
        encoded(RidgeClassifier()),
        FixedThresholdClassifier(encoded(LogisticRegression()), threshold=0.8),
    ],
)
@pytest.mark.parametrize("names", [("yes", "no"), (1, -1), (10, 2), (True, False), (1.0, 0.0)])
def test_predictions_and_accuracy_are_the_estimators_own(model, names):
    labels = pd.Series(np.where(LABELS == "approve", *names))
    model.fit(ROWS, labels)
    found, scan = answers(model, labels, rows=ROWS[ROWS.columns[::-1]].assign(extra="x"))
    assert found == [str(one).removesuffix(".0") for one in model.predict(ROWS)]
    assert scan.notes["clean"]["value"] == pytest.approx(model.score(ROWS, labels))
    assert scan.notes["clean"]["labelled"] == len(ROWS)


def test_a_function_may_answer_with_classes_or_scores():
    rich = ROWS["income"] > 40_000
    for function, classes in [
        (lambda rows: rows["income"] > 40_000, ["False", "True"]),
        (lambda rows: np.where(rows["income"] > 40_000, "rich", "poor"), ["poor", "rich"]),
        (lambda rows: [3 + 4 * (income > 40_000) for income in rows["income"]], ["3", "7"]),
        (lambda rows: pd.DataFrame({"lo": 40_000.0, "hi": rows["income"]}), ["lo", "hi"]),
    ]:
        assert answers(function, rows=ROWS)[0] == [classes[one] for one in rich]
    assert answers(lambda rows: rows["income"] > 4e4, rows=ROWS)[1].sources.confidence.isna().all()


def test_a_regressor_says_what_it_is_and_an_array_stays_one():
    values = ROWS[NUMBERS].to_numpy()
    model = LinearRegression().fit(values, np.log(ROWS["income"]))
    found = mutamorph.scan(model, rows=values, labels=np.log(ROWS["income"]), relations=[same])
    np.testing.assert_allclose(found.sources["prediction"], model.predict(values), 1e-12)
    assert answers(lambda rows: rows[:, 2] > 1, rows=values)[0] == list(map(str, values[:, 2] > 1))


def test_several_labels():
    labels = np.stack([LABELS == "approve", ROWS["children"] > 1, ROWS["income"] > 4e4], 1)
    model = DecisionTreeClassifier().fit(ROWS[NUMBERS], labels)
    found = mutamorph.scan(model, rows=ROWS, labels=labels, task="multilabel", relations=[same])
    assert found.notes["clean"]["value"] == 1


def test_files_of_xgboost_and_onnx(tmp_path):
    ROWS[ROWS["job"] != "clerk"].to_csv(table := tmp_path / "t.csv", index=False)
    rows = pd.read_csv(table)
    wanted = boosted().predict(ROWS.astype(dict.fromkeys(WORDS, "category")))[ROWS.job != "clerk"]
    for name in ("m.json", "m.ubj"):
        boosted().get_booster().save_model(tmp_path / name)
        subject = configured({"test": str(table)}, str(tmp_path / name))
        assert subject.model.predict(subject.dataset("test")).tolist() == wanted.tolist()
    for options in ({}, {"zipmap": False}):
        export(tmp_path / "m.onnx", **options)
        assert answers(tmp_path / "m.onnx", rows=rows)[0] == pipeline().predict(rows).tolist()
    with pytest.raises(MutamorphError, match="takes 'job', but the columns are"):
        answers(tmp_path / "m.onnx", rows=rows.drop(columns="job"))


def test_texts_reach_a_pipeline_and_a_function_as_a_list():
    texts, labels = ["a good film", "a bad film", "good", "bad plot"], ["up", "down"] * 2
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)
    assert answers(model, texts=pd.Series(texts))[0] == labels
    assert answers(lambda batch: model.predict(batch + [])[:].tolist(), texts=texts)[0] == labels  # noqa: RUF005


def test_a_network_gets_codes_only_where_they_are_known():
    network = torch.nn.Linear(5, 2)
    with pytest.raises(MutamorphError, match=r"job, sex.*Categorical"):
        answers(network, rows=ROWS)
    rows = ROWS.astype(dict.fromkeys(WORDS, "category"))
    codes = rows.assign(**{name: rows[name].cat.codes for name in WORDS}).to_numpy(np.float32)
    wanted = network(torch.tensor(codes)).argmax(1).tolist()
    assert answers(network, rows=rows)[0] == list(map(str, wanted))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda rows: rows["income"] > rows["income"].median(), "two answers"),
        (lambda rows: [True], "shape"),
        (lambda rows: rows["salary"], "KeyError: 'salary'"),
        (LogisticRegression(), "not fitted"),
        (3, "cannot be called"),
    ],
)
def test_a_model_that_cannot_be_tested_is_refused(model, message):
    with pytest.raises(MutamorphError, match=message):
        answers(model, rows=ROWS.sort_values("income"))
