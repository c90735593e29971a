from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.distance import cosine

from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.rank import columns
from mutamorph.stages.rank.label_free import label_free_score, weigh_opinions
from mutamorph.stages.rank.metrics import apfd, order_by, quality, random_quality, rauc
from mutamorph.stages.rank.summaries import deepgini, prima_features, relation_features


def test_metrics_of_the_worked_examples():
    gains = np.array([1, 0, 1, 0, 0, 1, 0, 0])
    assert rauc(gains, 4) == approx(6 / 9)
    assert rauc(gains) == rauc(gains, 100) == approx(17 / 21)
    assert apfd(gains) == approx(0.6458, abs=5e-5)
    assert rauc(np.array([0.5, 0.1, 0.9, 0.2])) == approx(4.3 / 5.6)


def test_metrics_are_missing_without_errors():
    assert np.isnan(
        list(quality(np.arange(4), np.zeros(4), TASKS["classification"]).values())
    ).all()
    assert np.isnan(list(random_quality(np.zeros(4), TASKS["classification"]).values())).all()


def test_ties_keep_the_order_of_the_inputs():
    assert order_by(np.array([0, 1, 0, 1])).tolist() == [1, 3, 0, 2]


@given(st.lists(st.integers(0, 1), min_size=1, max_size=5).filter(any))
def test_random_is_the_mean_over_all_orders_and_the_best_order_scores_one(wrong):
    gains = np.array(wrong)
    orders = [np.array(order) for order in permutations(wrong)]
    expected = random_quality(gains, TASKS["classification"])
    assert expected["rauc_all"] == approx(np.mean([rauc(order) for order in orders]))
    assert expected["apfd"] == approx(np.mean([apfd(order) for order in orders]))
    best = quality(gains, gains, TASKS["classification"])
    assert (best["rauc_all"], best["apfd"]) == approx((1, 1 - gains.sum() / 2 / len(gains)))


def first_row(features):
    return [float(column[0]) for column in features.values()]


def test_features_of_the_worked_example():
    mutants = [[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]]
    found = prima_features(
        TASKS["classification"], torch.tensor([[0.6, 0.3, 0.1]]), [torch.tensor([mutants])]
    )
    assert first_row(found) == approx(
        [3, 0.2873, 0.325, 2, 2, 1, 1, 0, 1, 0, 0, 1, 0, 0, 0], abs=5e-5
    )


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 9))
def test_features_equal_a_plain_loop(seed, classes, count):
    p, *qs = outputs = np.random.default_rng(seed).dirichlet([0.4] * classes, count + 1)
    rivals = [q.argmax() for q in qs if q.argmax() != p.argmax()]
    distances = np.clip([cosine(p, q) for q in qs], 0, 1)
    expected = [
        len(rivals),
        distances.mean(),
        np.mean([abs(p.max() - q[p.argmax()]) for q in qs]),
        max(map(rivals.count, rivals), default=0),
        len(set(rivals)),
        *np.histogram(distances, 10, (0, 1))[0],
    ]
    clean, mutants = torch.tensor(outputs[:1]), torch.tensor(outputs[None, 1:])
    assert first_row(prima_features(TASKS["classification"], clean, mutants.split(4, 1))) == approx(
        expected, abs=1e-9
    )
    assert float(deepgini(TASKS["classification"], clean)) == approx(1 - (p**2).sum())


def test_deepgini_tells_confident_inputs_apart():
    outputs = torch.tensor([[20.0, 0], [25, 0], [30, 0]]).softmax(1)
    assert (deepgini(TASKS["classification"], outputs).diff() < 0).all()


def test_a_flipped_label_is_a_multilabel_kill():
    clean = torch.tensor([[0.9, 0.2, 0.6]])
    mutants = torch.tensor([[[0.8, 0.3, 0.7], [0.9, 0.7, 0.4], [0.9, 0.6, 0.6]]])
    found = prima_features(TASKS["multilabel"], clean, mutants.split(2, 1))
    assert [int(found[name]) for name in ("kills", "largest_rival", "rivals")] == [2, 2, 2]
    assert len(found) == 15


def test_regression_bins_are_scaled_by_the_validation_set():
    mutants = torch.tensor([[[1.1, 0.9], [3, 3], [0, 2]], [[9, 9], [1, 1], [1, 1]]])
    distances = prima_features(TASKS["regression"], torch.ones(2, 2), mutants.split(2, 1))[
        "distances"
    ].numpy()
    table = pd.DataFrame({"prima.rule.distances": list(distances)})
    features = columns.with_histograms(table, columns.distance_scales(table[:1])).to_numpy()
    assert features[0] == approx([3.1 / 3, 1, 0, 0, 0, 0, 1, 0, 0, 0, 1])
    assert features[1] == approx([8 / 3, 2, 0, 0, 0, 0, 0, 0, 0, 0, 1])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("all.support", 0.55), ("all.margin", 0.1), ("lowest_support", 0.3), ("changed", 0.5)],
)
def test_relation_features_leave_the_mirror_out_of_the_totals(name, expected):
    families = {"shift": [[[0.8, 0.2], [0.3, 0.7]]], "mirror": [[[0.0, 1]]]}
    outputs = {family: torch.tensor(values) for family, values in families.items()}
    found = relation_features(TASKS["classification"], torch.tensor([[0.9, 0.1]]), outputs)
    assert float(found[name]) == approx(expected)


def test_neighbours_that_know_nothing_leave_the_models_own_order_alone():
    rng = np.random.default_rng(0)
    own, chance = 1 - np.logspace(-6, -1, 50), rng.random(50)
    table = pd.DataFrame(
        {
            "uncertainty.support": own,
            "neighbours.input.fit_support": chance,
            "neighbours.input.fit_margin": 2 * chance - 1,
        }
    )
    weights = weigh_opinions(table, list(table), TASKS["classification"])
    assert (
        order_by(label_free_score(table, weights, TASKS["classification"])).tolist()
        == list(range(50))[::-1]
    )
