import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.human_check import section as report
from mutamorph.stages.human_check.sample import export_sample, read_back
from mutamorph.stages.human_check.sheet import read_sheet
from mutamorph.tables import read_table
from tests.studies import HARSH, Study, toy_subject


def export(study, size=6, name="sample"):
    folder = study.folder.parent / name
    export_sample(study.followups, study.found, study.measured, size, 0, folder)
    return folder


def fill_in(folder, darkest):
    """A stand-in for the person, who sees only the pictures."""
    sheet = pd.read_csv(folder / "sheet.csv")
    images = (np.asarray(Image.open(folder / "pictures" / name)) for name in sheet["picture"])
    darkness = np.array([255 - image[:, -len(image) :].mean() for image in images])
    sheet["valid"] = np.where(darkness <= darkest, "yes", "no")
    sheet.to_csv(folder / "sheet.csv", index=False)


def answers(study, folder):
    path = study.folder / "human_check.parquet"
    read_back(study.followups, study.found, study.measured, folder).save(path)
    return read_table(path), study.section("human_check")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "toy", toy_subject(tmp_path), 170)


def test_the_sample_is_stratified_blind_and_the_same_for_any_shards(study, tmp_path):
    folder = export(study)
    sheet = pd.read_csv(folder / "sheet.csv")
    assert list(sheet) == ["picture", "label", "valid", "comment"] and sheet["valid"].isna().all()
    assert "has an answer yet" in answers(study, folder)[1].findings[0]
    fill_in(folder, 170)
    table, section = answers(study, folder)
    assert list(table.groupby(["strength", "accepted"]).size()) == [6] * 4
    assert table["accepted"].diff().sum() > 5
    assert "on 0 of 24 answers" in section.findings[1]
    relations = study.table("relations")
    assert table.query("accepted")["weight"].sum() == pytest.approx(relations["valid"].sum())
    whole = export(Study(tmp_path / "whole", toy_subject(tmp_path), 170, shards=1), name="other")
    assert list(pd.read_csv(whole / "sheet.csv")["picture"]) == list(sheet["picture"])


def test_a_full_sample_gives_the_true_error_rate_and_survives_a_new_threshold(study):
    folder = export(study, size=1000)
    fill_in(folder, 135)
    accepted = study.table("relations")["valid"].sum()
    table, section = answers(study, folder)
    study.judge(135)
    truth = 1 - study.table("relations")["valid"].sum() / accepted
    assert 0.1 < truth < 0.9 and f"accepts, {truth:.1%}" in section.findings[0]
    assert "Raise `validity.false_alarm`" in section.advice[0]
    assert f"on 0 of {len(table)} answers" in answers(study, folder)[1].findings[1]


def test_weights_undo_the_stratification():
    pairs = pd.DataFrame({"weight": [99.0] * 10 + [1.0] * 10, "wrong": [False] * 10 + [True] * 10})
    rate = report.error_rate(pairs)
    assert rate.value == pytest.approx(0.01) and rate.high > 0.3


def test_answers_about_other_pixels_are_left_out(study, tmp_path):
    folder = export(study)
    fill_in(folder, 170)
    before, _ = answers(study, folder)
    relations = {"use": [{"name": "rotation", "degrees": 5}, *HARSH[1:]], "strength": 2}
    after, section = answers(
        Study(study.folder, toy_subject(tmp_path, relations=relations), 170), folder
    )
    assert list(after["picture"]) == list(
        before[~before["relation"].str.contains("rota")]["picture"]
    )
    assert f"leaves out {len(before) - len(after)} answers" in section.warnings[0]


def test_a_second_export_leaves_the_sheet_alone(study):
    folder = export(study)
    fill_in(folder, 170)
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    export(study, size=2)
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_a_sheet_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffMine;;\r\nValid;Picture\r\nNO ;pictures\\b.png;\r\n;;\r\nTRUE;A.PNG;\r\n?;c.png;"
    (tmp_path / "sheet.csv").write_text(text, "utf-8")
    read = read_sheet(tmp_path / "sheet.csv", ["a.png", "b.png", "c.png", "d.png"])
    assert read.tolist() == [True, False, pd.NA, pd.NA]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("a.png,x", "line 2: 'x' in column 'valid' is no answer"),
        ("z.png,yes", "line 2: 'z.png' is not a picture of this sample"),
        ("a.png,yes\na.png,no", "line 3: a.png has both answers"),
    ],
)
def test_an_unclear_row_is_named(tmp_path, rows, said):
    (tmp_path / "sheet.csv").write_text(f"picture,valid\n{rows}\n")
    with pytest.raises(MutamorphError, match=said):
        read_sheet(tmp_path / "sheet.csv", ["a.png"])
