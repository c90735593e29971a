import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.validity import GARBAGE, fitted, kept_shares
from mutamorph.core.dataset import Dataset, positions
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.validity.calibration import Calibration
from mutamorph.validity.fitting import fit_validator


def images(pixels):
    return Dataset(positions(len(pixels)), pixels)


@pytest.fixture(scope="module")
def digits():
    return read_split(DataSpec(data={"format": "mlxtend", "test": "m", "limit": 700}), "test").items


def assert_separates(validator, limit, sources):
    kept = kept_shares(validator, limit, sources)
    assert max(kept.pop(name) for name in GARBAGE) <= 0.1
    assert min(kept.values()) >= 0.9
    assert np.mean(list(kept.values())) >= 0.97


@pytest.mark.parametrize("look", [lambda x: x, lambda x: 255 - x // 2], ids=["dark", "light"])
def test_keeps_followups_and_rejects_garbage_despite_odd_clean_images(digits, look):
    clean, sources = look(digits[np.arange(700) % 7 > 0]), look(digits[::7])
    odd = np.random.default_rng(0).integers(256, size=clean[:15].shape, dtype=np.uint8)
    mixed = np.concatenate([clean, odd, np.zeros_like(clean[:200])])
    assert_separates(*fitted(images(mixed), "auto"), images(sources))


def test_works_on_a_few_photos_of_mixed_sizes(real_data):
    data = {"format": "folder", "test": str(real_data / "imagenet-sample/images"), "limit": 80}
    photos = read_split(DataSpec(data=data), "test")
    assert_separates(*fitted(photos.take(slice(60)), "auto"), photos.take(slice(60, 80)))


def test_copies_are_not_calibrated_on_and_too_few_images_give_no_threshold(digits):
    assert fitted(images(digits[:30].repeat(10, 0)), "auto")[1] is None
    _, calibration = fit_validator(images(digits[:30].repeat(10, 0)), "auto", 1, 0)
    assert (calibration.notes["fitted"], len(calibration.scores)) == (15, 15)


@pytest.mark.parametrize("method", ["auto", "selforacle"])
@pytest.mark.parametrize("shape", [(1, 1, 8, 8), (50, 3, 1, 1), (50, 1, 9, 7)])
def test_blank_or_single_images_give_no_threshold(method, shape):
    validator, limit = fitted(images(np.full(shape, 7, np.uint8)), method)
    assert limit is None
    assert validator.score(torch.zeros(shape)).isfinite().all()


def test_a_set_that_looks_like_noise_keeps_its_followups():
    noise = np.random.default_rng(0).integers(256, size=(120, 3, 12, 12), dtype=np.uint8)
    kept = kept_shares(*fitted(images(noise[:100]), "auto"), images(noise[100:]))
    assert min(kept.values()) == 1


def test_selforacle_is_repeatable_and_rejects_noise(digits):
    validator, limit = fitted(images(digits), "selforacle", epochs=6)
    batch = torch.from_numpy(digits[:20])
    assert torch.equal(validator.score(batch), validator.score(batch))
    with torch.no_grad():
        fast = validator.score(batch)
    assert torch.allclose(fast, validator.score(batch), rtol=1e-4)
    assert (fast <= limit).all()
    assert (validator.score(torch.rand(20, 1, 28, 28)) > limit).all()


@given(shape=st.floats(0.3, 300), false_alarm=st.floats(0.02, 0.5))
def test_the_threshold_rejects_the_stated_share_of_clean_scores(shape, false_alarm):
    scores = np.random.default_rng(0).gamma(shape, 1 / shape, 20_000) + 1e-6
    limit = Calibration(scores, {}).threshold(false_alarm)
    assert (scores > limit).mean() == pytest.approx(false_alarm, abs=0.015)


def test_equal_scores_are_all_valid():
    assert 0.5 <= Calibration(np.full(30, 0.5), {}).threshold(0.01) < 0.51
