"""Forecasts against simulated instances whose true margins are known, and the choice among them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.stages.evolve.forecast import Forecast, Forecaster
from mutamorph.stages.evolve.selection import Candidates, best_set, undominated, unlike

SEEDS = 3000


def candidates_of(forecast, rows):
    return Candidates.of(forecast, np.arange(len(rows)), np.array(rows))


@pytest.fixture
def world():
    """Draws instances. Each seed has its own margin, and its own loss in the mutant."""
    rng = np.random.default_rng(0)
    margin, loss = rng.uniform(0, 5, SEEDS), rng.normal(0.5, 0.5, SEEDS)

    def instances(count, faulty=False):
        return 1.5 * (margin - faulty * loss + rng.normal(size=(count, SEEDS)))

    instances.loss = loss
    return instances


@pytest.mark.parametrize("right", [0.8, 0.9, 0.97])
def test_new_originals_get_as_many_of_the_chosen_right_as_was_asked(world, right):
    forecaster = Forecaster(world(10), world(5, faulty=True))
    chosen = best_set(
        candidates_of(forecaster.seeds, range(SEEDS)), forecaster.residuals, 100, right
    ).row
    assert (world(200)[:, chosen] >= 0).mean() == pytest.approx(right, abs=0.02)
    assert world.loss[chosen].mean() > 1


def test_the_widest_gaps_are_forecast_without_their_luck(world):
    original, mutant = world(10), world(5, faulty=True)
    seen, seeds = (original.mean(0) - mutant.mean(0)) / 1.5, Forecaster(original, mutant).seeds
    widest = np.argsort(seen)[-150:]
    truth = world.loss[widest].mean()
    assert (seeds.original - seeds.mutant)[widest].mean() == pytest.approx(truth, abs=0.1)
    assert seen[widest].mean() > truth + 0.6


def test_a_mutant_with_merely_smaller_scores_shows_no_gap(world):
    seeds = Forecaster(world(10), world(5) / 3).seeds
    assert abs(seeds.exposure.mean()) < 0.005


def test_a_variant_is_as_safe_as_its_witnesses_say(world):
    original, mutant, rows = world(10), world(5, faulty=True), np.array([4, 4, 9])
    forecaster = Forecaster(original, mutant)
    seeds, checked = forecaster.seeds[rows], original[5:, rows]
    attacked = forecaster.of_variants(rows, checked, mutant[:, rows] - 2)
    assert attacked.risk == pytest.approx(seeds.risk)
    assert (attacked.exposure > seeds.exposure).all()
    assert (forecaster.of_variants(rows, checked - 1, mutant[:, rows]).risk > seeds.risk).all()


@pytest.mark.parametrize("counts", [(1, 1), (2, 1), (3, 3)])
@pytest.mark.parametrize("seeds", [1, 5])
def test_instances_that_all_agree_give_finite_forecasts(counts, seeds):
    forecast = Forecaster(np.ones((counts[0], seeds)), -np.ones((counts[1], seeds))).seeds
    assert np.isfinite([forecast.risk, forecast.exposure]).all()


def test_of_two_seeds_that_the_same_instances_fail_one_gives_way():
    residuals = np.array([[1.0, 0], [1, 0], [0, 1]])
    assert unlike(np.array([3, 2.9, 2.8, 2.95]), np.array([0, 1, 2, 0]), residuals, 2).tolist() == [
        0,
        2,
    ]


margins = st.integers(-8, 8).map(lambda quarters: quarters / 4)


@given(st.lists(st.tuples(st.integers(0, 3), margins, margins), unique_by=lambda row: row[:2]))
def test_the_archive_keeps_what_no_safer_variant_of_the_same_seed_beats(variants):
    rows, original, mutant = np.array(variants).reshape(-1, 3).T
    every = candidates_of(Forecast(original, mutant, np.ones(len(rows))), rows.astype(int))
    setup = list(zip(every.row, every.risk, every.exposure, strict=True))
    unbeaten = {
        index
        for index, (row, risk, exposure) in enumerate(setup)
        if not any(r == row and safer < risk and e > exposure + 1e-9 for r, safer, e in setup)
    }
    assert set(undominated(every).images) == unbeaten
