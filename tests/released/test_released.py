"""What version 0.1 stored still opens. The archive is a run of commit 2dc2ff8."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest
import yaml

from mutamorph.config.load import parse
from mutamorph.config.root import Config
from mutamorph.report.page import render
from mutamorph.stages.table import STAGES, stored_entry
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.tables import read_notes, read_table
from tests.workflow import Project

HERE = Path(__file__).parent
NAMES = {"subject": "bars", "program": "sine", "simulation": "boiler"}


@pytest.fixture
def old(tmp_path, monkeypatch):
    with tarfile.open(HERE / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_every_table_opens_and_every_stage_reaches_the_page(old):
    tables = list(old.results.rglob("*.parquet"))
    assert len(tables) > 30
    for path in tables:
        assert read_table(path).equals(pd.read_parquet(path)) and isinstance(read_notes(path), dict)
    planned = [
        {"name": NAMES[kind], "kind": kind, "skipped": []}
        | {"parts": [[stage, "untrained"] if stage == "compare" else [stage]]}
        for stage, kind in STAGES.items()
    ]
    page, findings = render(lambda one=one: stored_entry(old.results, one) for one in planned)
    said = " ".join(findings)
    for figure in ("76.7%", "37.6%", "203 new failures", "4 new inputs", "8 relations", "at 2 s"):
        assert figure in said
    assert page.count('class="panel stage"') == len(STAGES)


def test_the_trained_model_gives_its_stored_predictions(old):
    config = parse(Config, yaml.safe_load(Path("mutamorph.yaml").read_text()))
    subject = ConfiguredSubject(config.subject_spec("bars", "results/bars/model.safetensors"))
    predictions = subject.model.predict(subject.dataset("test"))
    assert predictions.tolist() == old.table("bars/sources")["prediction"].tolist()


def test_a_run_in_that_folder_keeps_the_human_checks_answers(old):
    before, sheet = old.table("bars/human_check"), Path("human_check/bars/sheet.csv").read_bytes()
    old.run("results/bars/human_check.parquet")
    assert len(before) == 4 and Path("human_check/bars/sheet.csv").read_bytes() == sheet
    columns = ["picture", "source", "relation", "valid"]
    pd.testing.assert_frame_equal(old.table("bars/human_check")[columns], before[columns])
