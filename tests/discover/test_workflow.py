"""One run of the workflow, beside the Python call."""

import os
import subprocess
import sys

import pandas as pd
import pytest

import mutamorph
from tests.workflow import Project, stored_section

SOURCE = """
import math

def wave(x):
    return math.sin(x)

def faulty(x):
    return math.sin(x) * (1 + 1e-8 * (x > 4))

def line(x):
    return x

def lawless(x):
    return math.sin(x * x / 3 + x) + math.cos(2.7 * x + 1) + x / 5

def zero(x):
    return 0.0

def rooted(x):
    return math.sqrt(x)
"""
SMALL = {"domain": [[-10, 10]], "points": 2000, "types": ["2_1_1_1_1"]}
WAVE = SMALL | {"function": "mine.py:wave", "compare": ["mine.py:faulty", "numpy:sin"]}
WAVE |= {"laws": ["wave(x) <= abs(line(x))"]}
ROOT = SMALL | {"function": "math:sqrt", "compare": "mine.py:rooted"}
PASSED_UNPROVEN = {
    "error": SMALL | {"function": "math:erf", "compare": "mine.py:line"},
    "lawless": SMALL | {"function": "mine.py:lawless", "compare": "mine.py:zero"},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("programs"))
    (project.folder / "mine.py").write_text(SOURCE)
    return project


def test_the_gate_fails_on_other_outputs_although_no_relation_breaks(project):
    project.configure({"programs": PASSED_UNPROVEN})
    printed = project.run("check", succeeds=False)
    assert "2 of 3 conditions not met" in printed
    assert "relations of mine.py:line: measured 0 of 1 broken" in printed
    assert "lawless: outputs of mine.py:zero" in printed


def test_a_broken_law_fails_the_gate(project):
    project.configure(
        {"programs": {"stated": SMALL | {"function": "math:cos", "laws": "f(x) >= 0"}}}
    )
    assert "At x = 2.0: f(2.0) = -0.41" in project.run("check", succeeds=False)


def test_a_sound_implementation_passes_with_its_warnings_every_time(project):
    project.configure({"programs": {"root": ROOT}})
    for _ in range(2):
        printed = project.run("check")
        assert "raises ValueError" in printed and "2 conditions met" in printed


def test_from_a_config_to_tests_that_catch_a_fault(project, monkeypatch):
    project.configure({"programs": {"wave": WAVE}})
    project.run("results/wave/counterexamples.parquet", "--cores", 1)

    found = project.table("wave/discovered")
    assert list(found["relation"][:2]) == ["Eq(f(-x0), -f(x0))", "Eq(f(x0 + pi), -f(x0))"]
    assert (found["points"] >= 2000).all() and set(found["domain"]) == {"x0 in [-10, 10]"}
    report = stored_section("discover", project.results / "wave")
    breach, agreement = report.findings[-2:]
    assert breach.startswith("mine.py:faulty") and breach.endswith("at x = 5.0.")
    assert agreement.endswith("keeps every relation.")
    assert "f(x + pi) = -f(x)" in report.blocks[0].text

    def generated_tests(**environment):
        command = [sys.executable, "-m", "pytest", "-q", "test_wave.py"]
        options = {"env": os.environ | environment, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=project.results / "wave", **options).stdout

    assert f"{len(found) + 2} passed" in generated_tests()
    assert "such as x = 5.0" in generated_tests(MUTAMORPH_FUNCTION="mine.py:faulty")

    monkeypatch.chdir(project.folder)
    called = mutamorph.discover(**WAVE)
    pd.testing.assert_frame_equal(called.relations, found)
    pd.testing.assert_frame_equal(called.counterexamples, project.table("wave/counterexamples"))
    pd.testing.assert_frame_equal(called.laws, project.table("wave/laws"))
    written = called.write_tests(project.folder / "again.py").read_text()
    assert written == (project.results / "wave/test_wave.py").read_text()
