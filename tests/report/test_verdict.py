"""The page never says more than the gate would."""

from functools import partial

import numpy as np
import pytest

from mutamorph.config.plans import Plans
from mutamorph.config.root import Config
from mutamorph.core.gate import verdict
from mutamorph.report.page import render
from mutamorph.stages.table import stored_checks, stored_entry
from tests.report.pages import text_of
from tests.studies import Study, toy_subject


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    subject = toy_subject(folder, 40)
    Study(folder / "toy", subject, shards=1)
    return folder, subject


def reported(folder, **config):
    plans = Plans(Config(**config), 1, None)
    settings = plans.report_settings()
    entries = [partial(stored_entry, folder, e, settings["limits"]) for e in settings["entries"]]
    page, lines = render(entries)
    return plans, text_of(page), lines


@pytest.mark.parametrize(
    ("limits", "heading"),
    [
        ({"max_failure_rate": 1}, "May ship"),
        ({"max_failure_rate": {"default": 1, "rotation": 0}}, "Do not ship"),
        ({"max_failure_rate": 1, "min_accuracy": 0}, "Do not ship"),
    ],
)
def test_page_and_terminal_have_the_gates_own_lines(toy, limits, heading):
    folder, subject = toy
    plans, page, lines = reported(folder, subjects={"toy": subject}, check=limits)
    (planned,) = plans.check_settings()["entries"]
    passed, gate = verdict({"toy": stored_checks(folder, planned, plans.config.check)})
    assert passed == (heading == "May ship") == ("May ship" in page)
    assert lines[-1].startswith(heading) and heading in page
    for line in gate.splitlines():
        assert line in page and (line in "\n".join(lines) or (not passed and "FAIL" not in line))
    assert "Data: " + subject["data"]["test"] in page and "mutamorph 0." in page


@pytest.mark.parametrize("case", ["no stage", "stage left out", "stage impossible"])
def test_a_limit_whose_stage_did_not_run_is_no_pass(toy, tmp_path, case):
    folder, subject = toy
    limits = {"max_failure_rate": 1} | ({} if case == "no stage" else {"min_mutation_score": 0})
    if case == "stage left out":
        labelled = toy_subject(tmp_path, labels=np.arange(30) % 3)["data"]
        subject = subject | {"data": labelled | {"train": labelled["test"]}}
    stages = [] if case == "no stage" else ["failures"]
    plans, page, lines = reported(folder, subjects={"toy": subject}, check=limits, stages=stages)
    assert "May ship" not in page and lines[-1].startswith("No verdict: not everything")
    assert ("Add it to" in page) == (case != "stage impossible")
    assert not any("mutant" in file for file in plans.report_files())
