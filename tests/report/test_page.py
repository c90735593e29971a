import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from mutamorph.core.tasks.table import TASKS
from mutamorph.data.images import encode_image
from mutamorph.report.blocks import Chart, Code, Pictures, Section, Table, Text
from mutamorph.report.contents import Entry
from mutamorph.report.page import MOST_CHARTS, MOST_PAIRS, MOST_PICTURES, render
from tests import toys
from tests.studies import HARSH, TOY, Study, toy_subject

CLASSES = ['<img src=x onerror="alert(1)">', "</script>$\\frac$ & {{ 7*7 }}", "crème brûlée"]
LABELS = {
    "classification": np.arange(30) % 3,
    "multilabel": np.arange(90).reshape(30, 3) % 4 == 0,
    "regression": np.linspace(0, 1, 90).reshape(30, 3),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    toys.save_pictures(folder / "photos", [f"<i>'{number}\" &amp;.png" for number in range(40)])
    (folder / "classes.txt").write_text("\n".join(CLASSES), "utf-8")
    data = {"format": "folder", "test": f"{folder}/photos", "classes": f"{folder}/classes.txt"}
    relations = {"use": HARSH, "strength": 2}
    return Study(folder / "shop", {"data": data, "model": TOY, "relations": relations})


def every_block():
    figure = Figure(figsize=(8, 2))
    figure.subplots().barh([*CLASSES, "靴"], range(4))
    rows = pd.DataFrame({CLASSES[0]: CLASSES * 500, "share": 0.5, "empty": None, "ok": True})
    noise = encode_image(np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8))
    name = CLASSES[0]
    blocks = [Text(name), Code(name), Table(rows, name), Chart(figure, name)]
    return Section(
        name, [f"`{name}`\n\x1b[2J"], [*blocks, Pictures([(noise, name)] * 50, name)], [name]
    )


def entry(shop):
    sections = [shop.section("failures"), every_block()]
    return Entry("shop", "subject", sections, [("rank", "No labels.")])


def test_the_filters_work_in_a_browser_and_names_stay_text(shop):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not chromium:
        pytest.skip("Chromium is not installed")
    (shop.folder.parent / "report.html").write_text(render([lambda: entry(shop)])[0], "utf-8")
    address = (shop.folder.parent / "report.html").as_uri()
    cards = shop.table("work/gallery").query("failed")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        events, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        shown = page.locator(".pair:visible")
        assert shown.count() == 12
        page.click("text=Show more")
        assert shown.count() == min(60, len(cards))

        page.select_option("[name=relation]", label="any with rotation")
        assert f"of {cards['relation'].str.contains('rotation').sum()} ex" in page.inner_text(
            "output"
        )
        page.select_option("[name=relation]", label="rotation")
        assert set(shown.locator("h4").all_inner_texts()) == {"rotation"}
        for name, rows in cards.query("relation == 'rotation'").groupby("source_answer"):
            page.select_option("[name=class]", label=name)
            assert shown.locator(".name").all_inner_texts() == list(rows["name"].head(12))
            assert all(name in text for text in shown.locator(".answers").all_inner_texts())

        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert "And 1,460 more" in page.inner_text("main")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert events == [] and requests == [address]


def test_the_verdict_has_the_tables_figures_and_findings_are_plain_lines(shop):
    _, lines = render([lambda: entry(shop)])
    table = shop.table("failures")
    assert len(lines) == 4 and all(
        line.startswith("shop: ") and line.isprintable() for line in lines
    )
    assert f"for {table['source'].nunique()} of the 40 inputs" in lines[0]
    assert f"Of 360 tested follow-ups, {len(table) / 360:.1%}" in lines[1]
    assert f"at {table['relation'].value_counts().max() / 40:.1%}" in lines[1]
    assert lines[3] == "shop: Skipped rank: No labels."
    predicted = shop.table("sources")["prediction"]
    for label, rate in shop.section("failures").worst[1].rates:
        index = CLASSES.index(label.rpartition(" (")[0])
        failed = (table["source_prediction"] == index).sum()
        assert rate.value == pytest.approx(failed / 9 / (predicted == index).sum())


def test_entries_share_the_pages_caps_and_it_says_what_is_left_out(shop):
    made = entry(shop)
    page, _ = render([lambda: made] * 60)
    assert page.count('class="gallery"') == 60 <= page.count('class="pair"') <= MOST_PAIRS
    assert page.count("<img") <= 2 * MOST_PAIRS + MOST_PICTURES + MOST_CHARTS
    assert "left out to keep" in page


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize(("is_labelled", "use"), [(True, HARSH), (False, ["identity"])])
def test_every_task_with_and_without_labels_and_failures(tmp_path, task, is_labelled, use):
    labels = LABELS[task] if is_labelled else None
    subject = toy_subject(tmp_path, task=task, labels=labels, relations={"use": use})
    study = Study(tmp_path / "toy", subject, shards=1)
    page, lines = study.report()
    findings = " ".join(lines)
    assert ("accuracy is unknown" in findings) != is_labelled
    assert ("nothing was tested" in findings) == (use != HARSH) == ('class="pair"' not in page)
    if "near chance" in findings:
        assert page.index("near chance") < page.index('<p class="headline">')


def test_no_valid_followup_is_not_called_a_pass(tmp_path):
    verdict = Study(tmp_path / "toy", toy_subject(tmp_path), 1).section("failures")
    assert "nothing was tested" in verdict.findings[0] and "rejected most" in verdict.warnings[0]


def test_groups_of_label_sets_and_of_numbers():
    groups, _ = TASKS["multilabel"].groups(pd.Series([[0, 2], [], [1]]), ["crane", "crane", "dog"])
    assert list(groups.items()) == [(0, "crane (0)"), (0, "dog"), (1, "nothing"), (2, "crane (1)")]
    groups, _ = TASKS["regression"].groups(pd.Series(np.arange(10.0)), None)
    assert list(groups.unique()) == ["0 to 1", "2 to 3", "4 to 5", "6 to 7", "8 to 9"]


def test_the_report_imports_no_torch():
    code = "import sys, mutamorph.stages.failures.section; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
