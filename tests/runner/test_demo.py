"""The whole graph on a tiny version of the demo, from a wheel outside the checkout."""

import compileall
import os
import subprocess
import sys
import zipfile

import pyarrow.parquet as pq
import pytest
import yaml

from mutamorph.runner.bundle import BUNDLE
from tests.workflow import Project

PROMISED = {
    "mnist/sources": "source name label prediction",
    "mnist/relations": "relation strength pairs valid failures failure_rate fault_types",
    "mnist/failures": "source relation source_prediction followup_prediction",
    "mnist/ranking": "source relation rank score",
    "mnist/ranking_quality": "pool method rauc_100 rauc_all apfd",
    "mnist/kills": "mutant suite inputs_added p_value effect_size killed",
    "sine/discovered": "relation",
    "boiler/violations": "relation time",
}


def tiny_demo():
    demo = yaml.safe_load((BUNDLE / "config/config.yaml").read_text())
    demo["subjects"]["mnist"]["data"] |= {"limit": 200, "validation_limit": 200, "train_limit": 800}
    return demo | {
        "relations": {"strength": 2},
        "ranking": {"prima": {"setting": "light"}},
        "mutation": {"operators": [{"name": "HNE", "values": [3]}], "guides": 2, "judges": 4},
        "evolve": {
            "methods": ["deepmetis", "guided"],
            "guided": {"shortlist": 100, "generations": 4},
            "deepmetis": {"population": 20, "generations": 5},
        },
    }


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    site = project.folder / "site"
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", site, BUNDLE]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(site.glob("*.whl"))).extractall(site)
    compileall.compile_dir(site, quiet=1)  # As pip would.
    text = yaml.safe_dump(tiny_demo()).replace("resources/", f"{site}/mutamorph/bundle/resources/")
    (project.folder / "mutamorph.yaml").write_text(text)
    project.environment = os.environ | {"PYTHONPATH": str(site)}
    project.printed = project.run("--cores", "all", env=project.environment)
    return project


@pytest.mark.parametrize("table", PROMISED)
def test_each_promised_table_has_its_columns_and_rows(demo, table):
    found = demo.table(table)
    assert set(PROMISED[table].split()) <= set(found.columns)
    assert len(found) > 0


def test_every_table_carries_its_format_version(demo):
    tables = list(demo.results.rglob("*.parquet"))
    assert len(tables) > len(PROMISED)
    for table in tables:
        assert pq.read_schema(table).metadata[b"mutamorph.format_version"] == b"1", table


def test_the_run_states_its_cost_first_and_its_findings_last(demo):
    assert "200 sources and 49 relations take at most 10,000 model passes" in demo.printed
    assert (demo.results / "findings.txt").read_text().strip() in demo.printed
    assert demo.printed.rstrip().endswith(str(demo.results / "report.html"))


def test_a_second_run_does_nothing(demo):
    assert "Nothing to be done" in demo.run(env=demo.environment)


def test_the_gate_fails_on_the_planted_fault(demo):
    printed = demo.run("check", succeeds=False, env=demo.environment)
    assert "`in:level < 30 -> out:burner == 0` is broken, first at 200 s" in printed


def test_init_writes_a_starter_and_never_overwrites(demo, tmp_path):
    def init():
        command = [sys.executable, "-m", "mutamorph", "init"]
        return subprocess.run(command, cwd=tmp_path, env=demo.environment, capture_output=True)

    assert init().returncode == 0
    assert yaml.safe_load((tmp_path / "mutamorph.yaml").read_text())["subjects"]
    (tmp_path / "mutamorph.yaml").write_text("mine")
    assert b"exists already" in init().stderr
    assert (tmp_path / "mutamorph.yaml").read_text() == "mine"
