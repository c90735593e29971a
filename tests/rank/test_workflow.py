import re

import pandas as pd
import pytest

import mutamorph
from tests.rank.stored import QUICK
from tests.workflow import Project


def planned(project, config):
    project.configure(config)
    return set(re.findall(r"^(\w+) +\d+$", project.run("--dry-run"), re.M)) - {"total", "all"}


@pytest.fixture(scope="module")
def config(digits):
    batches = {"new": digits.save(digits.parts["train"][0][:30], None)}
    return {
        "stages": ["rank"],
        "subjects": {"digits": {"data": digits.data(validation=None), "model": digits.model}},
        "ranking": QUICK | {"subjects": {"digits": {"batches": batches}}},
        "validity": {"method": "none"},
    }


@pytest.fixture(scope="module")
def ran(config, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ranked"))
    project.configure(config)
    assert "ranked inputs finds" in project.run("all", "results/digits/features.csv", "--cores", 1)
    return project


def test_the_call_gives_the_workflows_tables_and_leaves_no_file(ran, digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, parts = digits.subject().model.network, digits.parts
    given = {"train": parts["train"], **QUICK}
    whole = mutamorph.rank(model, *parts["test"], followups=0.25, validity="none", **given)
    assert (whole.ranking["relation"] == "").sum() == 125 < len(whole.ranking)
    pd.testing.assert_frame_equal(whole.ranking, ran.table("digits/ranking"))
    quality = ran.table("digits/ranking_quality")
    pd.testing.assert_frame_equal(whole.quality, quality, check_dtype=False)
    features = pd.read_csv(ran.results / "digits/features.csv").filter(like=".")
    pd.testing.assert_frame_equal(whole.features[features.columns], features, check_dtype=False)

    def sheet(name):
        return pd.read_csv(ran.results / "digits" / name, dtype={"name": str, "prediction": str})

    queue = mutamorph.rank(model, *parts["test"], **given).queue
    pd.testing.assert_frame_equal(queue, sheet("labelling_queue.csv").drop(columns="label"))
    new = mutamorph.rank(model, parts["train"][0][:30], ranker=ran.results / "digits/ranker")
    pd.testing.assert_frame_equal(new.queue, sheet("queues/new.csv").drop(columns="label"))
    assert not list(tmp_path.iterdir())


def test_cheap_settings_rerun_no_network(ran, config):
    changed = config | {"ranking": QUICK | {"ranker": {"depth": 2}}}
    assert planned(ran, changed) == {"rank_train", "rank", "draw_queue", "report"}
    assert planned(ran, config) == set()


def test_the_next_run_learns_from_the_typed_labels_as_the_call_does(ran, config, digits):
    ran.configure(config)
    queue, batch = (ran.results / "digits" / n for n in ("labelling_queue.csv", "queues/new.csv"))
    blank, (images, labels) = [queue.read_bytes(), batch.read_bytes()], digits.parts["test"]
    for file, truth in ((queue, labels), (batch, digits.parts["train"][1])):
        sheet = pd.read_csv(file)
        sheet["label"] = pd.Series(truth[sheet["source"][:20]])
        sheet.sort_values("name").to_csv(file, sep=";", decimal=",", index=False)
    printed = ran.run("--cores", 1)
    assert "measuring features" not in printed
    assert printed.count("On the 20 inputs that you labelled") == 2
    model, given = digits.subject().model.network, {"train": digits.parts["train"], **QUICK}
    called = mutamorph.rank(model, images, labels, typed=queue, **given)
    pd.testing.assert_frame_equal(called.queue, ran.table("digits/labelling_queue"))
    pd.testing.assert_frame_equal(called.typed, ran.table("digits/typed_labels"))
    assert len(pd.read_csv(queue.with_name("labelling_queue.2.csv"))) == 105
    assert len(pd.read_csv(batch.with_name("new.2.csv"))) == 10
    queue.write_bytes(blank[0])
    batch.write_bytes(blank[1])


def test_what_was_typed_into_a_queue_outlives_reruns_and_deletion(ran, config):
    ran.configure(config)
    queue, batch = (ran.results / "digits" / n for n in ("labelling_queue.csv", "queues/new.csv"))
    blank = queue.read_bytes()
    filled = pd.read_csv(queue).assign(label="sieben", note="gr\xfcn")
    filled.to_csv(queue, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n")
    batch.write_text(batch.read_text().replace("prediction", "mine"))
    typed = [queue.read_bytes(), batch.read_bytes()]

    printed = ran.run("--forcerun", "rank", "rank_batch", "--cores", 1)
    assert [queue.read_bytes(), batch.read_bytes()] == typed
    assert "labelling_queue.2.csv" in printed
    assert "labelling_queue.2.csv" in (ran.results / "report.html").read_text()
    assert queue.with_name("labelling_queue.2.csv").read_bytes() == blank

    queue.rename(ran.folder / "done.csv")
    ran.run("results/digits/labelling_queue.csv")
    assert queue.read_bytes() == blank
    assert not queue.with_name("labelling_queue.2.csv").exists()

    # An unedited queue leaves and returns with its table.
    ran.configure(config | {"ranking": QUICK | {"ranker": {"depth": 2}}})
    ran.run("results/digits/ranker/ranker.json")
    assert not queue.exists()
    ran.configure(config)
    ran.run("results/digits/labelling_queue.csv")
    assert queue.read_bytes() == blank

    queue.write_bytes(typed[0])
    ran.run("--delete-all-output")
    assert not (ran.results / "digits/ranking.parquet").exists()
    assert [queue.read_bytes(), batch.read_bytes()] == typed
