from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.regression import Regression
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.batches import device, in_id_order
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study import augmentation, features
from mutamorph.stages.study.budget import margins, search, spend
from mutamorph.stages.study.comparison import compare, draw_composites, verdict
from mutamorph.stages.study.settings import AugmentationConfig, BudgetConfig, ExtractorConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import save_model
from mutamorph.validity.validity import Validity

SINGLES = RelationsConfig(use=["shear", {"name": "translation", "x": 2}, "blur"])
PAIRS = SINGLES.model_copy(update={"strength": 2})
RECIPE = TrainingConfig(epochs=4, learning_rate=0.01)


@pytest.fixture(scope="module", params=["classification", "multilabel", "regression"])
def subjects(request, tmp_path_factory):
    """Plain and augmented models of one task."""
    from sklearn.datasets import load_digits

    folder, digits = tmp_path_factory.mktemp(request.param), load_digits(n_class=4)
    labels = {
        "classification": digits.target,
        "multilabel": np.stack([digits.target % 2, digits.target // 2], 1),
        "regression": digits.target * 1.0,
    }[request.param]
    np.savez(folder / "digits.npz", images=digits.images / 16, labels=labels)
    path = str(folder / "digits.npz")
    data = {"format": "numpy", "test": path, "train": path, "limit": 60}
    spec = {"task": request.param, "data": data, "model": {"source": "builtin:small_cnn"}}
    paths = {
        method: str(folder / f"{method}.safetensors") for method in ("plain", "online", "offline")
    }
    for method, weights in paths.items():
        subject = ConfiguredSubject(spec)
        save_model(subject, augmentation.train_augmented(subject, SINGLES, RECIPE, method), weights)
    return {method: ConfiguredSubject(spec | {"trained": path}) for method, path in paths.items()}


def every_cell(subject, relations, function):
    followups = Followups(subject.inputs("test"), relations, 0)
    count, size = len(followups.dataset), followups.tree.size
    images = in_id_order(followups.pairs(*np.divmod(np.arange(count * size), size)))
    with torch.no_grad():
        return (
            function(subject.model.prepare(images.to(device()))).cpu().unflatten(0, (count, size))
        )


def exhaustive(subject, relations):
    grid = subject.task.decide(every_cell(subject, relations, subject.model.scores)).numpy()
    criteria = Criteria(subject.task.fitted(None, 0.5, None), relations, subject.classes)
    return criteria.tree, criteria.judge(np.arange(len(grid)), grid, None).failed


def test_comparison_counts_every_failure_and_augmentation_helps(subjects):
    config = AugmentationConfig(draws=1, strength=2, sources=0)
    models = {name: subject.model for name, subject in subjects.items()}
    tables = compare(subjects["plain"], models, SINGLES, Validity(), config, 0.5)
    draws = tables["augmentation_draws"].frame.groupby("model")["failures"]
    for name, subject in subjects.items():
        assert draws.get_group(name).tolist() == exhaustive(subject, PAIRS)[1].sum(0)[1:].tolist()
    assert draws.sum()["offline"] < draws.sum()["plain"]
    assert tables["augmentation"].frame["clean"].notna().all()


def judged(failing, errors=None, guessing=(), scopes=("ab", "a")):
    """From each model's failing sources under the relations `a` and `b`."""
    rows = [
        (model, source, relation)
        for model, own in failing.items()
        for relation, mask in zip("ab", own, strict=True)
        for source in np.flatnonzero(mask)
    ]
    pairs = pd.DataFrame(rows, columns=["model", "source", "relation"])
    wrong = {} if errors is None else {"old": 0.0 * errors, "new": 1.0 * errors}
    return verdict("new", "old", pairs, list(map(list, scopes)), wrong, guessing)["verdict"]


def test_only_a_gain_on_the_held_out_levels_that_costs_nothing_elsewhere_is_better():
    none, one, some, many = (np.arange(60) < count for count in (0, 1, 12, 40))
    mended = {"old": (many, none), "new": (none, none)}
    assert judged(mended, none) == judged(mended, one) == "better"
    assert judged(mended) == judged(mended, np.arange(60) < 5) == "unclear"
    assert judged(mended, many) == judged(mended, none, ["new"]) == "worse"
    assert judged({"old": (many, none), "new": (none, some)}, none) == "worse"
    elsewhere = {"old": (some, many), "new": (some, none)}
    assert judged(elsewhere, none) == "unclear"
    assert judged(elsewhere, none, scopes=["ab"]) == "better"
    assert judged({"old": (none, none), "new": (none, none)}, none) == "unclear"


def test_equal_models_are_seldom_advised():
    random, advised = np.random.default_rng(0), 0
    for _ in range(100):
        fragility = random.beta(0.5, 1, 60)
        failing = {name: random.random((2, 60)) < fragility for name in ("old", "new")}
        advised += judged(failing, np.zeros(60), scopes=["ab"]) == "better"
    assert advised <= 5


def test_an_ample_budget_finds_exactly_the_failing_sources(subjects):
    table = spend(subjects["plain"], PAIRS, Validity(), BudgetConfig(passes=9999), 0.5)
    found, (tree, failed) = table.frame, exhaustive(subjects["plain"], PAIRS)
    assert sorted(found["source"]) == np.flatnonzero(failed.any(1)).tolist() != []
    assert failed[found["source"], found["relation"].map(tree.node)].all()
    assert "no failure rate" in table.notes["summary"]


@pytest.mark.parametrize("layer", [None, "conv2"])
def test_features_are_scikit_learns_principal_components(subjects, layer):
    subject = subjects["plain"]
    extractor = layer and ExtractorConfig(model=subject.spec.model, layer=layer)
    table = features.embed(subject, SINGLES, extractor, 3)
    hidden = every_cell(subject, SINGLES, subject.model.network[: 3 if layer else -1])
    pca = PCA(3, svd_solver="full")
    expected = pca.fit_transform(hidden.flatten(0, 1).flatten(1).numpy())
    found = table.frame[["pc1", "pc2", "pc3"]].to_numpy()
    assert np.abs(found) == pytest.approx(np.abs(expected), abs=1e-2)
    assert table.notes["explained"] == pytest.approx(sum(pca.explained_variance_ratio_), 1e-3)
    with pytest.raises(MutamorphError, match="Did you mean 'dense'"):
        features.embed(subject, SINGLES, ExtractorConfig(model=subject.spec.model, layer="dens"), 3)


def test_online_draws_each_variant_equally_with_the_label_that_it_expects(monkeypatch):
    data = {"format": "mlxtend", "test": "m", "train": "m", "train_limit": 10}
    subject = ConfiguredSubject({"data": data, "model": {"source": "builtin:small_cnn"}})
    relations = RelationsConfig(use=["blur", {"name": "vflip", "expect": {"swap": [[6, 9]]}}])
    cached, variants = augmentation.offline_examples(subject, relations), 3
    monkeypatch.setattr(augmentation, "_CACHE_BYTES", 0)
    varied = augmentation.online(augmentation.offline_examples(subject, relations), [1 / 3] * 3, 0)
    six = subject.dataset("train").labels.tolist().index(6)
    choices, seen = cached.inputs(six * variants + np.arange(variants)), Counter()
    for _ in range(150):
        is_drawn = (varied.inputs(np.array([six])) == choices).flatten(1).all(1)
        seen[int(is_drawn.nonzero()), int(varied.targets[six])] += 1
    assert set(seen) == {(0, 6), (1, 6), (2, 9)}
    assert min(seen.values()) > 35


def test_drawn_composites_are_distinct_and_uniform():
    drawn = draw_composites(
        list("abcdefg"), AugmentationConfig(composites=600), np.random.default_rng(0)
    )
    strengths = Counter(name.count("+") + 1 for name in set(drawn))
    assert (sum(strengths.values()), strengths[1]) == (607, 7)
    assert strengths[5] / 600 == pytest.approx(2520 / 3612, abs=0.05)


@given(
    st.sampled_from([TASKS["classification"], TASKS["multilabel"], Regression(1.5)]),
    st.integers(0, 99),
)
def test_a_margin_is_negative_just_when_the_pair_fails(task, seed):
    before, after = torch.randn(2, 40, 3, generator=torch.Generator().manual_seed(seed))
    expected = task.decide(before).numpy()
    failed = task.disagree(expected, task.decide(after).numpy())
    assert ((margins(task, after.numpy(), expected) < 0) == failed).all()


def additive_search(passes, valid_share, seed):
    """Each relation takes its own amount off each source's margin."""
    random, task = np.random.default_rng(seed), TASKS["classification"]
    criteria = Criteria(task, RelationsConfig(strength=3).for_modality("image"), ["a", "b"])
    steps = np.array([np.bincount(path, minlength=7) for path in criteria.tree.paths[1:]])
    effects = random.normal(size=(200, 7)) * [1, 1, 0.1, 0.1, 0.1, 0.5, 0.1]
    grid = random.uniform(0.01, 10, (200, 1)) - np.pad(effects @ steps.T, [(0, 0), (1, 0)])
    is_valid, asked = (
        np.pad(random.random(len(steps)) < valid_share, (1, 0), constant_values=True),
        [],
    )

    def run(sources, nodes):
        kept = np.flatnonzero(is_valid[nodes])
        asked.extend(zip(sources[kept], nodes[kept], strict=True))
        return kept, grid[sources[kept], nodes[kept], None] * [1, 0]

    return search(run, task, lambda _: criteria, 200, passes, seed), asked, (grid < 0) & is_valid


@pytest.mark.parametrize("valid_share", [0, 0.5, 1])
@pytest.mark.parametrize("passes", [2, 31, 600])
def test_the_budget_is_kept_and_no_pair_is_run_twice(passes, valid_share):
    finds, asked, failed = additive_search(passes, valid_share, 0)
    assert finds.passes == len(asked) == len(set(asked)) <= passes
    assert finds.passes == passes or valid_share < 1
    assert failed[finds.sources, finds.nodes].all()
    assert len(set(finds.sources)) == len(finds.sources)


def test_budget_mode_beats_ten_random_composites_with_a_third_of_the_passes():
    finds, _, failed = additive_search(666, 1, 1)
    assert len(finds.sources) >= (1 - (1 - failed[:, 8:].mean(1)) ** 10).sum()
