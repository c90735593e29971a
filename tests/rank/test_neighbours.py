import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.rank.neighbours import Neighbours, neighbour_features


def known_inputs(count, labels=None):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(count, 12)).astype(np.float32)
    labels = rng.integers(4, size=count) if labels is None else labels
    return Neighbours({"x": vectors}, np.arange(count), labels, rng.random(count, np.float32))


def features_of_own(known, rows, kind, outputs):
    vectors = torch.tensor(known.vectors["x"][rows])
    found = neighbour_features(kind, known, "x", vectors, torch.tensor(rows), outputs)
    return {name: values.numpy() for name, values in found.items()}


@pytest.mark.parametrize("count", [20, 5000])
def test_features_equal_a_full_search_that_leaves_the_input_out(count):
    known, rows, predicted = known_inputs(count), [0, 7, count - 1], [1, 3, 0]
    found = features_of_own(known, rows, TASKS["classification"], torch.eye(4)[predicted])
    for n, (row, label) in enumerate(zip(rows, predicted, strict=True)):
        distances = cdist(known.vectors["x"][[row]], known.vectors["x"], "cosine")[0]
        order = np.argsort(distances)[1:]
        distances, agrees = distances[order], known.labels[order] == label
        same, other = distances[agrees][0], distances[~agrees][0]
        expected = {
            **{f"support_{k}": agrees[:k].mean() for k in (5, 15, 50)},
            "distance": distances[:10].mean(),
            "error": known.errors[order[:15]].mean(),
            "distance_to_class": same,
            "distance_ratio": same / (same + other),
        }
        assert {name: found[name][n] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_the_local_fit_is_kernel_ridge_regression():
    known = known_inputs(300, np.random.default_rng(1).normal(size=(300, 1)))
    found = features_of_own(known, [0], TASKS["regression"], torch.zeros(1, 1))
    distances = cdist(known.vectors["x"], known.vectors["x"], "cosine")
    near = np.argsort(distances[0])[1:51]
    kernel, targets = np.exp(-distances / (2 * distances[0, near].mean())), known.labels[near, 0]
    ridge = KernelRidge(0.03, kernel="precomputed")
    ridge.fit(kernel[np.ix_(near, near)], targets - targets.mean())
    expected = ridge.predict(kernel[:1, near])[0] + targets.mean()
    assert found["fit_support"][0] == pytest.approx(-abs(expected), abs=1e-3)


def test_one_labelled_input_and_equal_or_zero_vectors_give_finite_features():
    for vectors in (np.ones((1, 3)), np.ones((60, 3)), np.zeros((60, 3))):
        known = known_inputs(len(vectors))
        known.vectors["x"] = vectors.astype(np.float32)
        found = features_of_own(known, [0], TASKS["classification"], torch.eye(4)[:1])
        assert np.isfinite(list(found.values())).all()
