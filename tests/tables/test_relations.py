import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import binomtest

import mutamorph
from mutamorph.core.errors import MutamorphError
from tests.tables.loans import WORDS, boosted, clinic, credit, export, loans, pipeline, traffic
from tests.workflow import Project

ROWS, LABELS = loans()
RICHER = {"name": "richer", "kind": "column", "column": "income", "times": 1.1}
SEX = {"name": "sex", "kind": "column", "column": "sex"}
SWAPPED = ROWS.assign(sex=ROWS["sex"].map({"male": "female", "female": "male"}))


def failing(found, relation):
    return found.failures.query("relation == @relation")["source"].tolist()


def followups(rows, relation):
    """What the model gets for each row, which is the row itself where nothing changes."""
    got = []

    def model(frame):
        got.append(frame)
        return np.zeros(len(frame), bool)

    mutamorph.scan(model, rows=rows.assign(id=range(len(rows))), relations=[relation])
    return got[-1].drop_duplicates("id", keep="last").sort_values("id").set_index(rows.index)


@pytest.mark.parametrize("table", [credit, clinic, traffic])
def test_the_defaults_keep_the_truth(table):
    rows, rule = table(5000, np.random.default_rng(0))
    found = mutamorph.scan(rule, rows=rows)
    assert (found.sources["failures"] > 0).mean() <= 0.01
    assert found.relations["tested"].max() > 2500
    found.check(max_failure_rate=0.01)
    for relation in ("measurement_noise", "rounding"):
        kept = [c for c in rows if rows[c].dtype.kind != "f" or c == "platelets"]
        pd.testing.assert_frame_equal(followups(rows, relation)[kept], rows[kept])


def test_the_defaults_catch_a_model_that_reads_the_last_digits():
    found = mutamorph.scan(lambda rows: rows["income"] * 100 // 1 % 2 == 1, rows=ROWS)
    assert found.relations["failure_rate"].min() > 0.3


def test_a_table_of_counts_is_not_passed_untested():
    found = mutamorph.scan(lambda rows: rows["children"] > 1, rows=ROWS[["children", "job"]])
    assert "nothing was tested" in found.notes["warnings"][0]
    with pytest.raises(AssertionError):
        found.check(max_failure_rate=0.5)


def test_a_column_changes_as_it_is_told_and_keeps_its_type():
    def changed(column, **how):
        found = followups(ROWS, {"name": "column", "column": column, **how})
        pd.testing.assert_frame_equal(found.drop(columns=[column, "id"]), ROWS.drop(columns=column))
        assert found[column].dtype == ROWS[column].dtype
        return found[column]

    assert changed("income", times=1.1, add=5).equals(ROWS["income"] * 1.1 + 5)
    assert changed("children", times=1.4).equals((ROWS["children"] * 1.4).round().astype(int))
    assert set(changed("job", set="Nurse")) == {"nurse"} and set(changed("children", set=0)) == {0}
    for column in ("job", "children", "income"):
        other = changed(column)
        assert (other != ROWS[column]).all() and set(other) <= set(ROWS[column])
    assert pd.crosstab(ROWS["job"], changed("job")).to_numpy().astype(bool).sum() == 6


@pytest.mark.parametrize("by", [0, 0.02])
@pytest.mark.parametrize("library", ["sklearn", "xgboost", "onnx"])
def test_directions_and_groups_equal_a_direct_computation(tmp_path, library, by):
    model, approve, direct = pipeline(), "approve", pipeline().predict_proba
    if library == "onnx":
        direct = export(model := tmp_path / "m.onnx")
    elif library == "xgboost":
        model, approve = boosted(), 0

        def direct(rows):
            return model.predict_proba(rows.astype(dict.fromkeys(WORDS, "category")))

    relations = [
        RICHER | {"times": [1.1, 1.5], "expect": {"not_lower": approve, "by": by}},
        RICHER | {"name": "poorer", "times": 0.9, "expect": {"not_higher": approve, "by": by}},
        SEX,
    ]
    found, before = mutamorph.scan(model, rows=ROWS, relations=relations), direct(ROWS)
    for name, times in {"richer@1": 1.1, "richer@2": 1.5, "poorer": 0.9}.items():
        after = direct(ROWS.assign(income=ROWS["income"] * times))[:, 0].astype(float)
        wrong = np.flatnonzero(np.sign(times - 1) * (before[:, 0] - after) > by)
        assert failing(found, name) == wrong.tolist() and len(wrong)
        stored = found.failures.query("relation == @name")
        np.testing.assert_allclose(stored["followup_output"], after[wrong], 1e-12, 1e-30)
    flips = pd.Series(before.argmax(1) != direct(SWAPPED).argmax(1))
    assert failing(found, "sex") == np.flatnonzero(flips).tolist()
    groups = found.groups.query("relation == 'sex'").set_index("group")
    for group, own in flips.groupby(ROWS["sex"]):
        low, high = binomtest(own.sum(), len(own)).proportion_ci()
        wanted = [len(own), own.sum(), own.mean(), low, high]
        assert groups.loc[group, "tested":].tolist() == pytest.approx(wanted)
    assert found.groups.query("relation == 'poorer'")["tested"].tolist() == [60] * 5


def test_a_direction_has_no_accuracy_and_a_baseline_may_order_its_classes_otherwise():
    def reversed_classes(rows):
        return pd.DataFrame(pipeline().predict_proba(rows)[:, ::-1], columns=["reject", "approve"])

    relations = [RICHER | {"expect": {"not_lower": "approve"}}, SEX]
    both = mutamorph.compare(
        pipeline(), reversed_classes, rows=ROWS, labels=LABELS, relations=relations
    )
    assert len(both.new) == len(both.fixed) == 0 < len(failing(both.scan, "richer"))
    assert both.scan.relations["accuracy"].isna().tolist() == [True, False]
    assert both.scan.failures.query("relation == 'richer'")["effect"].isna().all()


def test_what_composites_of_directions_expect():
    up, down = ({key: "approve", "by": 0.01} for key in ("not_lower", "not_higher"))
    relations = [
        RICHER | {"expect": up},
        {"name": "safer", "kind": "column", "column": "debt ratio", "times": 0.99, "expect": up},
        {"name": "riskier", "kind": "column", "column": "debt ratio", "add": 0.1, "expect": down},
        SEX,
    ]
    found = mutamorph.scan(pipeline(), rows=ROWS, relations=relations, strength=2)
    before, richer = pipeline().predict_proba(ROWS)[:, 0], {"income": ROWS["income"] * 1.1}
    safer = ROWS.assign(**richer, **{"debt ratio": ROWS["debt ratio"] * 0.99})
    fell = before - pipeline().predict_proba(safer)[:, 0]
    assert failing(found, "richer+safer") == np.flatnonzero(fell > 0.02).tolist()
    after = pipeline().predict_proba(SWAPPED.assign(**richer))[:, 0]
    lost = (before > 0.5) & (after < 0.5) & (before - after > 0.01)
    assert failing(found, "sex+richer") == np.flatnonzero(lost).tolist()
    assert found.relations.set_index("relation")["tested"]["richer+riskier"] == 0
    found.check(max_failure_rate=1)


def test_directions_for_a_regressor_a_decision_and_images():
    def peaked(rows):
        return -np.square(rows["income"] / 1e4 - 5)

    fell = peaked(ROWS) - peaked(ROWS.assign(income=ROWS["income"] * 1.1))
    relation = RICHER | {"expect": {"not_lower": True, "by": 0.5}}
    found = mutamorph.scan(peaked, rows=ROWS, task="regression", relations=[relation])
    assert failing(found, "richer") == np.flatnonzero(fell > 0.5).tolist()
    found = mutamorph.scan(lambda rows: rows["income"] < 5e4, rows=ROWS, relations=[relation])
    assert failing(found, "richer") == np.flatnonzero(ROWS.income.between(5e4 / 1.1, 5e4)).tolist()
    images = np.random.default_rng(0).integers(50, 255, (20, 8, 8), np.uint8)
    for key, failures in {"not_lower": 20, "not_higher": 0}.items():
        found = mutamorph.scan(
            lambda batch: torch.cat([batch.mean((2, 3)) * 9, 5 + batch[:, :, 0, 0] * 0], 1),
            images,
            relations=[{"name": "brightness", "expect": {key: 0}}],
            validity="none",
        )
        assert len(found.failures) == failures


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"column": "incme"}, "no column 'incme'. Did you mean 'income'"),
        ({"column": "job"}, "'job' holds categories"),
        ({"column": "job", "times": None, "set": "nurze"}, "no value of 'job'. Did you mean"),
        ({"set": 3}, "`set` replaces"),
        ({"expect": {"not_lower": "aprove"}}, "'aprove' is not one class.*'approve'"),
        ({"expect": {"by": 0.1}}, "`by` is the slack"),
        ({"expect": {"not_lower": 0, "not_higher": 1}}, "stands alone"),
    ],
)
def test_a_slip_in_a_relation_is_named(keys, message):
    with pytest.raises(MutamorphError, match=message):
        mutamorph.scan(pipeline(), rows=ROWS, relations=[RICHER | keys])


def test_the_workflow_agrees_with_the_call_and_a_new_slack_runs_no_model(tmp_path):
    ROWS.assign(label=LABELS).to_csv(tmp_path / "loans.csv", index=False)
    export(tmp_path / "m.onnx")
    subject = {"data": {"format": "tabular", "test": "loans.csv"}, "model": {"source": "m.onnx"}}
    use = [RICHER | {"expect": {"not_lower": "approve"}}, SEX, "measurement_noise", "rounding"]
    project = Project(tmp_path)
    project.configure({"subjects": {"loans": subject}, "relations": {"use": use}})
    project.run("results/loans/groups.parquet")
    found = mutamorph.scan(tmp_path / "m.onnx", rows=ROWS, labels=LABELS, relations=use)
    for name in ("sources", "relations", "failures", "groups"):
        pd.testing.assert_frame_equal(project.table(f"loans/{name}"), getattr(found, name))
    use[0]["expect"]["by"] = 0.1
    project.configure({"subjects": {"loans": subject}, "relations": {"use": use}})
    assert project.would_run("results/loans/groups.parquet") == {"judge"}
