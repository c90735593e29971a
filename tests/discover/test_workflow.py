import os
import subprocess
import sys

from mutamorph.stages.discover.section import broken_relations
from tests.workflow import stored_section

SOURCE = """
import math

def wave(x):
    return math.sin(x)

def faulty(x):
    return math.sin(x) * (1 + 1e-8 * (x > 4))
"""


def test_from_a_config_to_tests_that_catch_a_fault(project):
    (project.folder / "mine.py").write_text(SOURCE)
    program = {"function": "mine.py:wave", "domain": [[-10, 10]], "points": 2000}
    project.configure(
        {"programs": {"wave": program | {"compare": ["mine.py:faulty", "numpy:sin"]}}}
    )
    project.run("results/wave/counterexamples.parquet", "--cores", 1)

    found = project.table("wave/discovered")
    assert list(found["relation"][:2]) == ["Eq(f(-x0), -f(x0))", "Eq(f(x0 + pi), -f(x0))"]
    assert (found["points"] >= 2000).all() and set(found["domain"]) == {"x0 in [-10, 10]"}
    (breach,) = broken_relations(project.results / "wave")
    assert breach.startswith("mine.py:faulty breaks") and breach.endswith("at x0 = 5.0.")
    report = stored_section("discover", project.results / "wave")
    assert breach in report.findings and "f(x0 + pi) = -f(x0)" in report.blocks[0].text

    def generated_tests(**environment):
        command = [sys.executable, "-m", "pytest", "-q", "test_wave.py"]
        options = {"env": os.environ | environment, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=project.results / "wave", **options).stdout

    assert f"{len(found)} passed" in generated_tests()
    assert "such as x0 = 5.0" in generated_tests(MUTAMORPH_FUNCTION="mine.py:faulty")
