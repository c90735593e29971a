import numpy as np
import pytest

from mutamorph.config.load import parse
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from tests.studies import TOY, Study, toy_subject


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_new_and_fixed_are_the_differences_of_two_separate_studies(tmp_path, task):
    more = {"tolerance": 5} if task == "regression" else {}
    subject = toy_subject(tmp_path, task=task, **more)
    other = subject | {"model": TOY | {"arguments": {"seed": 1}}}
    now, before = Study(tmp_path / "now", subject, 195), Study(tmp_path / "before", other, 195)
    now.compare(other)
    new, fixed = now.pairs("baselines/old/new"), now.pairs("baselines/old/fixed")
    assert new and new == now.pairs("failures") - before.pairs("failures")
    assert fixed and fixed == before.pairs("failures") - now.pairs("failures")
    relations = now.table("baselines/old/relations")
    assert list(relations["baseline_failures"]) == list(before.table("relations")["failures"])
    assert (relations["new"].sum(), relations["fixed"].sum()) == (len(new), len(fixed))
    keys = ["source", "relation"]
    both = now.table("baselines/old/fixed").merge(before.table("failures"), on=keys)
    assert all(
        map(np.array_equal, both["baseline_followup_prediction"], both["followup_prediction_y"])
    )
    finding = now.section("compare", "old").findings[0]
    assert f"{len(new)} new failures and {len(fixed)} fixed" in finding


def test_a_model_beside_itself_changes_nothing(tmp_path):
    subject = toy_subject(tmp_path)
    study = Study(tmp_path / "toy", subject)
    study.compare(subject)
    section = study.section("compare", "old")
    assert "neither more nor less" in section.findings[0] and not section.advice
    assert not study.pairs("baselines/old/new") | study.pairs("baselines/old/fixed")


def test_a_regressor_of_another_width_is_refused(tmp_path):
    subject = toy_subject(tmp_path, task="regression")
    with pytest.raises(MutamorphError, match="another number of outputs"):
        Study(tmp_path / "toy", subject).compare(
            subject | {"model": TOY | {"arguments": {"outputs": 1}}}
        )


SUBJECT = {"data": {"format": "folder", "test": "x"}, "model": TOY, "preprocess": {"mean": 0.5}}


@pytest.mark.parametrize(
    ("baseline", "said"),
    [
        ({"weights": "w"}, "add `subject`"),
        ({"weights": "w", "subject": "hat"}, "mean 'hats'"),
        ({"subject": "hats"}, "either `weights` or `model`"),
        ({"subject": "hats", "model": {"source": "builtin:lenet5"}}, "untrained"),
    ],
)
def test_a_baseline_must_name_a_subject_and_a_trained_model(baseline, said):
    written = {"subjects": {"hats": SUBJECT, "shoes": SUBJECT}}
    with pytest.raises(MutamorphError, match=said):
        parse(Config, written | {"review": {"baselines": {"old": baseline}}})


def test_only_another_hub_model_keeps_its_own_preprocessing():
    baselines = {"old": {"weights": "w"}, "hub": {"model": {"source": "timm:resnet18"}}}
    config = parse(Config, {"subjects": {"hats": SUBJECT}, "review": {"baselines": baselines}})
    old, hub = (b.in_place_of(config.subjects["hats"]) for b in config.review.baselines.values())
    assert (old["model"].weights, old["preprocess"].mean) == ("w", [0.5])
    assert hub["preprocess"].mean is None
