"""The page in Chromium, as a reader meets it."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from mutamorph.report.page import render
from tests.report.pages import every_block
from tests.studies import HARSH, Study, toy_subject

playwright = pytest.importorskip("playwright.sync_api")
axe = pytest.importorskip("axe_playwright_python.sync_playwright")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
NETWORKS = """
import torch

class Parity(torch.nn.Module):
    def forward(self, texts):
        odd = torch.tensor([sum(map(ord, text)) % 2 for text in texts])
        return torch.nn.functional.one_hot(odd, 2).float() * 5

def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(2, 1)
"""
_SMALLEST_TEXT = """Math.min(
    ...[...document.querySelectorAll("main *")].filter(e => e.checkVisibility())
        .map(e => parseFloat(getComputedStyle(e).fontSize)),
    ...[...document.querySelectorAll(".chart")].map(
        e => 9.5 / 72 * e.width / e.style.getPropertyValue("--inches")))"""
_CUT_OFF = """[...document.querySelectorAll("main, pre, .scroll")].filter(
    e => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1).length"""


@pytest.fixture(scope="module")
def address(shop, tmp_path_factory):
    """One page with images, a baseline, texts, a table, a regressor and warnings."""
    folder = tmp_path_factory.mktemp("page")
    (folder / "net.py").write_text(NETWORKS)
    texts = [f"<b>review</b> number {number} " + "is long " * 20 for number in range(12)]
    pd.DataFrame({"text": texts}).to_csv(folder / "texts.csv", index=False)
    pd.DataFrame({"<size>": range(12), "age": 3}).to_csv(folder / "rows.csv", index=False)
    subjects = {
        "texts": {
            "data": {"format": "text", "test": f"{folder}/texts.csv"},
            "model": {"source": f"{folder}/net.py:Parity"},
            "relations": {"use": [{"name": "character_replace", "share": [0.01, 0.1]}]},
        },
        "rows": {"task": "regression", "tolerance": 0}
        | {"data": {"format": "tabular", "test": f"{folder}/rows.csv"}}
        | {"model": {"source": f"{folder}/net.py:linear"}}
        | {"relations": {"use": [{"name": "column", "column": "<size>", "add": [1, 5]}]}},
        "angles": toy_subject(folder, 8, "regression", np.eye(8, 3), relations={"use": HARSH}),
    }
    studies = [shop, *(Study(folder / name, own, shards=1) for name, own in subjects.items())]
    entries = [study.entry(max_failure_rate=0.2) for study in studies]
    entries[0].sections.append(every_block())
    page, _ = render(lambda entry=entry: entry for entry in entries)
    (folder / "report.html").write_text(page, "utf-8")
    (folder / "other.html").write_text("<title>Elsewhere</title>")
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("request", lambda request: request.url.startswith("file:") or events.append(request))
    page.goto(address)
    yield page
    page.close()
    assert events == []


def serious_findings(page, part=None):
    found = axe.Axe().run(page, part).response["violations"]
    return [(v["id"], v["nodes"][0]) for v in found if v["impact"] in ("serious", "critical")]


@pytest.mark.parametrize(
    ("width", "theme"), [pytest.param(1200, "light", marks=pytest.mark.long), (360, "dark")]
)
def test_every_kind_of_subject_fits_and_is_accessible(page, width, theme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    assert page.inner_text("h1") == "Do not ship" and page.locator(".warning").count() > 1
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(_SMALLEST_TEXT) >= 10
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate(
        "[...document.querySelectorAll('[href^=\"#\"]')].every(a => document.querySelector(a.hash))"
    )
    assert page.locator("#gallery-0 .pair img").first.bounding_box()["width"] > 130
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 50) == (theme == "dark")
    assert set(page.locator(".alarm td:last-child").all_inner_texts()) <= {"broken", "worse"}
    assert page.locator(".alarm").count() >= 13 and serious_findings(page) == []
    assert page.locator(".gallery").count() == 5
    for gallery in page.locator(".gallery").all():
        gallery.locator(".pair").first.click()
        assert page.evaluate(
            "(e => e.scrollWidth <= e.clientWidth)(document.querySelector('.large'))"
        )
        assert serious_findings(page, "dialog") == []
        page.click("dialog >> text=Close")


def test_a_pair_opens_by_keyboard_and_shows_which_answer_is_right(page, shop):
    cards = page.locator("#gallery-0 .pair:visible")
    assert cards.first.locator(".mark").all_inner_texts() == ["right", "wrong"]
    page.locator("#gallery-0 select").last.focus()
    for key in ("Tab", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    name, change = (cards.nth(1).locator(part).inner_text() for part in (".name", "button"))
    assert (page.inner_text("dialog .name"), page.inner_text("dialog h2")) == (name, change)
    assert page.locator("dialog .pixels > img").first.bounding_box()["width"] > 250
    assert page.locator("dialog .difference").is_visible()
    family = change.split()[0]
    failing = shop.table("failures").query("name == @name")["relation"].tolist()
    levels = page.locator("dialog .levels li:has(img)").all_inner_texts()
    assert len(levels) == {"rotation": 3, "brightness": 2}[family]
    for level, said in enumerate(levels, 1):
        assert ("no failure" not in said) == (f"{family}@{level}" in failing)
    page.keyboard.press("Escape")
    playwright.expect(cards.nth(1).locator("button")).to_be_focused()
    page.select_option("#gallery-0 [name=Kind]", "Wrong to right")
    assert set(cards.locator(".answers p:last-child .mark").all_inner_texts()) == {"right"}


def test_filters_count_their_cards_lead_somewhere_and_survive_back(page, address, shop):
    gallery, rows = page.locator("#gallery-0"), shop.table("work/gallery").query("failed")
    shown = gallery.locator(".pair:visible")
    assert shown.count() == 12
    gallery.locator("text=Show more").click()
    assert shown.count() == min(48, len(rows))
    gallery.locator("[name=Kind]").select_option("Wrong to right")
    mended = rows.query("effect == 'mended'")
    for option in gallery.locator("[name=Class] option").all()[1:]:
        name = option.get_attribute("value")
        count = (mended["label"] == name).sum()
        assert option.text_content() == f"{name} ({count})" and option.is_disabled() == (not count)
    names = shown.locator(".name").all_inner_texts()
    assert set(names) <= set(mended["name"]) and len(names) == min(12, len(mended))
    page.goto(address.replace("report.html", "other.html"))
    page.go_back()
    playwright.expect(gallery.locator("[name=Kind]")).to_have_value("Wrong to right")
    playwright.expect(shown.locator(".name")).to_have_text(names)


def test_print_cuts_nothing_off_and_the_download_is_the_whole_table(page):
    with page.expect_download() as download:
        page.click(".download")
    rows = pd.read_csv(download.value.path())
    assert len(rows) == 1500 and set(rows["Verdict"]) == {"held", "broken", "'=1+1"}
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print", color_scheme="dark")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (
        page.evaluate(_CUT_OFF) == 0 and page.locator(".conditions li:not(:visible)").count() == 0
    )
    assert re.match(r"rgb\(\d\d,", page.evaluate("getComputedStyle(document.body).color"))
