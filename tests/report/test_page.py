import re
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest

import mutamorph
from mutamorph.core.tasks.table import TASKS
from mutamorph.relations.presets import ALEXNET_ERRORS
from mutamorph.relations.settings import RelationsConfig
from mutamorph.report.page import render
from mutamorph.stages.failures.corruptions import accuracy_by_severity, mean_corruption_error
from tests import toys
from tests.report.pages import every_block, text_of
from tests.studies import HARSH, Study, toy_subject
from tests.tables import loans

LABELS = {
    "classification": np.arange(30) % 3,
    "multilabel": np.arange(90).reshape(30, 3) % 4 == 0,
    "regression": np.linspace(0, 1, 90).reshape(30, 3),
}


def test_the_summary_has_the_tables_figures_and_findings_are_plain_lines(shop):
    entry = shop.entry()
    entry = replace(entry, sections=[*entry.sections, every_block()], skipped=[("rank", "No.")])
    _, lines = render([lambda: entry])
    said, failures = "\n".join(lines), shop.table("failures")
    sure = failures[failures[["source_confidence", "followup_confidence"]].max(axis=1) >= 0.8]
    tested = shop.table("relations")["tested"].sum()
    assert 0 < len(sure) < len(failures) and all(map(str.isprintable, lines))
    assert f"confident failure on {sure['source'].nunique()} of 41 inputs" in said
    assert f"Of {tested} tested copies, {len(failures) / tested:.1%} fail" in said
    assert f"{len(sure)} confident failures and {len(failures) - len(sure)} near ties" in said
    assert "shop: Skipped rank: No." in lines and "small" not in said
    assert lines[-1].startswith("No verdict: no limit was set")


def test_a_curve_has_each_levels_rate_and_bounds_and_follows_the_limit(shop):
    rows = shop.table("relations").set_index("relation")

    def curves(limit):
        return {c.title: c for c in shop.entry(max_failure_rate=limit).overview.reach[0].curves}

    rotation = curves(0.2)["rotation"]
    assert [point.label for point in rotation.points] == ["0.5", "25", "60"]
    for point, name in zip(rotation.points[1:], ["rotation@2", "rotation@3"], strict=True):
        test = binomtest(rows["failures"][name], rows["tested"][name])
        assert tuple(vars(point.rate).values()) == pytest.approx(
            (test.statistic, *test.proportion_ci(0.9))
        )
    assert curves(0.2)["brightness"].verdict == "Holds down to \N{MULTIPLICATION SIGN}0.99"
    assert (
        curves(0.05)["brightness"].doubt == "Too few inputs to tell at \N{MULTIPLICATION SIGN}0.99"
    )
    assert curves(0.05)["brightness"].verdict == "Over the limit at \N{MULTIPLICATION SIGN}0.5"
    assert curves(1)["brightness"].verdict == "Holds throughout"


def test_the_printed_transform_is_the_weak_ladders_without_what_may_change_the_truth(tmp_path):
    dark = {"name": "dark", "kind": "brightness", "factor": [0.6, 0.3]}
    swapping = {"name": "noise", "expect": {"swap": [[0, 1]]}}
    use = [dark, {"name": "rotation", "degrees": [25, 90]}, "hflip", "vflip", swapping, "identity"]
    study = Study(tmp_path / "toy", toy_subject(tmp_path, relations={"use": use}), shards=1)
    assert (study.table("relations")["failures"] > 3).sum() == 7
    entries = eval(study.entry().overview.remedy.removeprefix("transform = mutamorph.augment"))
    advised = sorted(entries, key=lambda entry: entry["name"])
    assert advised == [dark, {"name": "rotation", "degrees": [25]}]
    assert set(RelationsConfig(use=advised).names) == {"dark@1", "dark@2", "rotation@1"}
    picture = Image.fromarray(toys.pictures(1)[0].transpose(1, 2, 0))
    assert any(mutamorph.augment(entries)(picture) != picture for _ in range(40))
    assert not study.entry(max_failure_rate=1).overview.remedy


def test_mce_goes_by_corruption_whatever_its_ladder_is_called():
    config = RelationsConfig(use=["brightness", "imagenet_c"])
    errors = {r.name: ALEXNET_ERRORS[r.corruption] * r.severity / 6 for r in config.use[1:]}
    rows = pd.DataFrame({"accuracy": 1 - pd.Series(errors | {"brightness": 1})})
    accuracies = accuracy_by_severity(rows, config)
    assert accuracies.loc["brightness", 3] == pytest.approx(1 - 0.564592 / 2)
    assert mean_corruption_error(accuracies) == pytest.approx(0.5)
    assert mean_corruption_error(accuracy_by_severity(rows[1:], config)) is None


def test_many_entries_share_the_pages_room_and_it_says_what_is_left_out(shop):
    entry = shop.entry()
    entry.sections.append(every_block())
    gallery = entry.overview.gallery
    heavy = gallery.pairs.assign(source_image=entry.sections[-1].blocks[4].images[0][0])
    gallery.pairs = pd.concat([heavy] * 20)
    entry.sections[-1].blocks.pop(3)
    for copies in (1, 30):
        page, _ = render([lambda: entry] * copies)
        assert 3e6 < len(page.encode()) < 10e6 and page.count('class="headline"') == copies
    assert "left out to keep" in page


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize(("is_labelled", "use"), [(True, HARSH), (False, ["identity"])])
def test_every_task_with_and_without_labels_and_failures(tmp_path, task, is_labelled, use):
    labels = LABELS[task] if is_labelled else None
    subject = toy_subject(tmp_path, task=task, labels=labels, relations={"use": use})
    page, lines = Study(tmp_path / "toy", subject, shards=1).report()
    findings = " ".join(lines)
    assert ("accuracy is unknown" in findings) != is_labelled
    assert ("nothing was tested" in findings) == (use != HARSH) == ('class="pair"' not in page)
    assert not re.search(r"\b(nan|None\b(?! was))", text_of(page))
    if "near chance" in findings:
        assert page.index("near chance") < page.index('<p class="headline">')


def test_no_valid_followup_is_not_called_a_pass(tmp_path):
    verdict = Study(tmp_path / "toy", toy_subject(tmp_path), 1).section("failures")
    assert "nothing was tested" in verdict.findings[0] and "rejected most" in verdict.warnings[0]


def test_from_python_the_verdict_is_that_of_check(tmp_path):
    found = mutamorph.scan(toys.build(), toys.pictures(40), relations=HARSH, validity="none")

    def page(**limits):
        return text_of(found.report(tmp_path / "report.html", **limits).read_text("utf-8"))

    assert "no limit was set" in page() and "Model: Sequential" in page()
    passing = page(max_failure_rate=1)
    assert "May ship" in passing
    assert all(line in passing for line in found.check(max_failure_rate=1).splitlines())
    for limits in ({"max_failure_rate": 0.01}, {"max_failure_rate": 1, "min_accuracy": 0}):
        with pytest.raises(AssertionError) as raised:
            found.check(**limits)
        failing = page(**limits)
        assert "May ship" not in failing and "Do not ship" in failing
        assert all(line in failing for line in str(raised.value).splitlines())
    with pytest.raises(mutamorph.MutamorphError, match="nothing that it could limit"):
        page(min_mutation_score=0.5)


def test_groups_of_label_sets_and_of_numbers():
    groups, _ = TASKS["multilabel"].groups(pd.Series([[0, 2], [], [1]]), ["crane", "crane", "dog"])
    assert list(groups.items()) == [(0, "crane (0)"), (0, "dog"), (1, "nothing"), (2, "crane (1)")]
    groups, _ = TASKS["regression"].groups(pd.Series(np.arange(10.0)), None)
    assert list(groups.unique()) == ["0 to 1", "2 to 3", "4 to 5", "6 to 7", "8 to 9"]


def test_the_report_imports_no_torch():
    code = "import sys, mutamorph.stages.failures.section; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_table_shows_flips_by_group_and_what_moved_the_wrong_way(tmp_path):
    rows, labels = loans.loans(400)
    richer = {"name": "richer", "kind": "column", "column": "income", "times": 1.2}
    richer["expect"] = {"not_lower": "approve", "by": 0.02}
    use = [richer, {"name": "other_sex", "kind": "column", "column": "sex"}]
    found = mutamorph.scan(loans.pipeline(), rows=rows, labels=labels, relations=use)
    page = text_of(found.report(tmp_path / "report.html").read_text("utf-8"))
    flipped = rows["sex"][found.failures.query("relation == 'other_sex'")["source"]]
    women = (rows["sex"] == "female").sum()
    assert re.search(
        rf"female \({women} inputs\)\s+{(flipped == 'female').sum() / women:.1%}", page
    )
    falls = re.findall(
        r"no fall in the probability of approve, which went from (\S+) to ([\d.e-]+)", page
    )
    assert falls and all(float(before) > float(after) + 0.019 for before, after in falls)
    # The planted merit falls with income only among the rich.
    assert "high income: from" in page and "augment" not in page and "NoneType" not in page


def test_the_whole_queue_has_its_own_pictures_and_a_download(tmp_path):
    images = toys.pictures(50)
    ranked = mutamorph.rank(toys.build(), images, features=["uncertainty"])
    page = ranked.report(tmp_path / "report.html").read_text("utf-8")
    shown = [Image.open(BytesIO(b64decode(one))) for one in re.findall(r'png;base64,(.*?)"', page)]
    assert np.array_equal(shown, images[ranked.queue["source"]].transpose(0, 2, 3, 1))
    sheet = pd.read_csv(BytesIO(b64decode(re.search(r'csv[^"]*base64,(.*?)"', page)[1])))
    assert sheet["source"].equals(ranked.queue["source"]) and sheet["label"].isna().all()
