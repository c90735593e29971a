import json
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import mutamorph
from mutamorph.core.editable import current_version, write_editable
from mutamorph.stages.rank.result import load
from mutamorph.stages.rank.trees import grow, predict, without_torch
from tests.rank.stored import QUICK
from tests.workflow import stored_section

# No main guard, as in most people's scripts. 400 mutants' outputs at once would take 1.6 GB.
SCRIPT = """
import resource, sys
import numpy as np, torch
import mutamorph
from mutamorph.stages.rank import trees

trees.CLASHES_WITH_TORCH = True
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 5000))
images = np.random.default_rng(0).integers(256, size=(240, 1, 2, 2), dtype=np.uint8)
labels = model(torch.tensor(images[200:]) / 255).argmax(1) * (torch.arange(40) % 2)
queue = mutamorph.rank(model, images[:200], validation=(images[200:], labels)).queue
shift = 20 if sys.platform == "darwin" else 10
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> shift
print([len(queue), int("xgboost" in sys.modules), peak])
"""


@pytest.fixture(scope="module")
def model(digits):
    return digits.subject().model.network.cpu()


@pytest.fixture(scope="module")
def ranked(model, digits):
    parts = digits.parts
    return mutamorph.rank(model, parts["test"][0], validation=parts["validation"], **QUICK)


def test_many_classes_take_little_memory_and_on_macos_xgboost_never_meets_torch(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    # Linux hands a process's peak memory on to its child, so a small one stands in between.
    relay = "import subprocess, sys; sys.exit(subprocess.call([sys.executable, 'mine.py']))"
    done = subprocess.run(
        [sys.executable, "-c", relay], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "label-free" not in done.stderr
    inputs, has_xgboost, megabytes = json.loads(done.stdout)
    assert (inputs, has_xgboost) == (200, False)
    assert megabytes < 1500


@pytest.mark.parametrize("objective", ["binary:logistic", "reg:squarederror", "rank:pairwise"])
def test_trees_are_evaluated_as_xgboost_evaluates_them(objective):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 5)).round(1).astype(np.float32)
    gains = (values[:, 0] * values[:, 1] + rng.normal(size=600) > 1).astype(float)
    trees, _ = without_torch(grow, values[:300], gains[:300], {"objective": objective}, 20, 0)

    def by_xgboost():
        import xgboost

        return xgboost.Booster(model_file=bytearray(trees.encode())).inplace_predict(values)

    assert predict(trees, values) == pytest.approx(without_torch(by_xgboost), abs=1e-5)


def test_the_queue_leads_with_the_mistakes(ranked, model, digits, tmp_path):
    images, labels = digits.parts["test"]
    wrong = model(torch.tensor(images[:, None]) / 255).argmax(1).numpy() != labels
    assert wrong[ranked.queue["source"][:20]].mean() > 4 * wrong.mean()
    assert "cannot be scored" in repr(ranked)
    assert "queue" in ranked.report(tmp_path / "report.html").read_text()
    with pytest.raises(mutamorph.MutamorphError, match="no verdict"):
        ranked.check()


def test_with_nothing_to_learn_from_there_is_no_prima_figure(model, digits):
    images = digits.parts["validation"][0][:50]
    answers = model(torch.tensor(images[:, None]) / 255).argmax(1)
    ranked = mutamorph.rank(model, *digits.parts["test"], validation=(images, answers), **QUICK)
    assert list(ranked.quality["method"]) == ["random", "deepgini", "default"]
    assert "PRIMA" not in repr(ranked)


def test_a_ranker_orders_new_inputs_for_its_own_model_only(ranked, model, digits, tmp_path):
    ranked.ranker.save(tmp_path / "saved")
    for ranker in (ranked.ranker, tmp_path / "saved"):
        again = mutamorph.rank(model, *digits.parts["test"], ranker=ranker)
        assert again.queue.equals(ranked.queue)
        assert list(again.quality["method"]) == ["random", "deepgini", "default"]
    other = deepcopy(model)
    next(other.parameters()).data *= 2
    for changed, message in (
        ({"model": other}, "other weights"),
        ({"ranker": tmp_path}, "holds no ranker"),
        ({"train": digits.parts["train"]}, "train: a trained ranker"),
        ({"ranker": None, "feature": []}, "features"),
    ):
        arguments = {"model": model, "images": digits.parts["test"][0], "ranker": ranked.ranker}
        with pytest.raises(mutamorph.MutamorphError, match=message):
            mutamorph.rank(**arguments | changed)


@pytest.mark.parametrize("sheet", ["source;name\n", "\x00", None])
def test_results_with_only_an_edited_sheet_open(ranked, tmp_path, sheet):
    """As version 0.1 stored them, and without `work/`."""
    result = ranked._parts()["rank"]
    result.ranking.save(tmp_path / "ranking.parquet")
    result.quality.save(tmp_path / "ranking_quality.parquet")
    if sheet:
        rows = "".join(f"{n};photo {n}\n" for n in range(250))
        (tmp_path / "labelling_queue.csv").write_text(sheet + rows)
    queue = load(tmp_path).queue.frame
    assert queue["source"].tolist() == ranked.queue["source"].tolist()
    assert ("name" in queue) == (sheet == "source;name\n")
    assert "name" not in queue or queue["name"][0] == f"photo {queue['source'][0]}"
    assert stored_section("rank", tmp_path).blocks


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["write", "same", "type", "lose record"]), max_size=12))
def test_no_sequence_of_writes_loses_typed_text(tmp_path_factory, steps):
    path, typed, text = tmp_path_factory.mktemp("sheet") / "queue.csv", {}, "first"
    for number, step in enumerate(["same", *steps]):
        if step == "type":
            file = current_version(path)
            typed[file] = f"{file.read_text()} typed {number}"
            file.write_text(typed[file])
        elif step == "lose record":
            path.with_name(".queue.csv.written").unlink(missing_ok=True)
        else:
            text = f"queue {number}" if step == "write" else text
            write_editable(path, lambda scratch, text=text: scratch.write_text(text))
            assert current_version(path).read_text() == text
        assert {file: file.read_text() for file in typed} == typed
    if not {"type", "lose record"} & set(steps):
        assert [file.name for file in path.parent.glob("queue*")] == ["queue.csv"]
