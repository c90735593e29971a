"""Forecasts against simulated instances whose true margins are known, and the choice among them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.stages.evolve.forecast import Forecast, Forecaster, without_fit
from mutamorph.stages.evolve.selection import Candidates, best_set, unlike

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
        candidates_of(forecaster.forecast, range(SEEDS)), forecaster.residuals, 100, right
    ).row
    assert (world(200)[:, chosen] >= 0).mean() == pytest.approx(right, abs=0.02)
    assert world.loss[chosen].mean() > 1


def test_the_widest_gaps_are_forecast_without_their_luck(world):
    original, mutant = world(10), world(5, faulty=True)
    seen, seeds = (original.mean(0) - mutant.mean(0)) / 1.5, Forecaster(original, mutant).forecast
    widest = np.argsort(seen)[-150:]
    truth = world.loss[widest].mean()
    assert (seeds.original - seeds.mutant)[widest].mean() == pytest.approx(truth, abs=0.1)
    assert seen[widest].mean() > truth + 0.6


def test_a_mutant_with_merely_smaller_scores_shows_no_gap(world):
    seeds = Forecaster(world(10), world(5) / 3).forecast
    assert abs(seeds.exposure.mean()) < 0.005


def test_guides_that_an_input_was_fitted_to_do_not_make_it_look_safe(world):
    """The 30 that steered gain a lead, and agree more than new instances do."""
    at_seeds, changed, new = world(40), world(40), world(200)
    steering = changed[10:]
    changed[10:] = steering.mean(0) + 1 + 0.7 * (steering - steering.mean(0))
    naive, fair = (
        Forecaster(margins, world(20, faulty=True)).forecast.risk.mean()
        for margins in (changed, without_fit(changed, at_seeds, checking=10))
    )
    assert naive + 0.03 < (new < 0).mean() == pytest.approx(fair, abs=0.01)


def test_a_guide_that_is_better_on_every_input_is_not_taken_for_a_fitted_one(world):
    margins = world(8) + np.arange(8)[:, None]
    assert without_fit(margins, margins, checking=2) == pytest.approx(margins)


@pytest.mark.parametrize("counts", [(1, 1), (2, 1), (3, 3)])
@pytest.mark.parametrize("seeds", [1, 5])
def test_instances_that_all_agree_give_finite_forecasts(counts, seeds):
    forecast = Forecaster(np.ones((counts[0], seeds)), -np.ones((counts[1], seeds))).forecast
    assert np.isfinite([forecast.risk, forecast.exposure]).all()


def test_of_two_seeds_that_the_same_instances_fail_one_gives_way():
    residuals = np.array([[1.0, 0], [1, 0], [0, 1]])
    assert unlike(np.array([3, 2.9, 2.8, 2.95]), np.array([0, 1, 2, 0]), residuals, 2).tolist() == [
        0,
        2,
    ]


@given(st.lists(st.floats(0, 12), min_size=1, max_size=30), st.integers(1, 20))
def test_a_set_stops_at_the_first_input_that_makes_it_expose_enough(gaps, most):
    safe = np.full(len(gaps), 3.0)
    every = candidates_of(Forecast(safe, safe - gaps, np.ones(len(gaps))), range(len(gaps)))
    needed = []
    for exposure in sorted(every.exposure, reverse=True)[:most]:
        if sum(needed) < most / 4:
            needed.append(exposure)
    chosen = best_set(every, np.eye(len(gaps)), most, 0.9)
    assert chosen.exposure.tolist() == pytest.approx(needed)
