import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.stages.rank.image_rules import IMAGE_RULES, image_mutants, patches, scattered
from mutamorph.stages.rank.image_views import FAMILIES, image_vectors

shapes = st.tuples(st.sampled_from([1, 3]), st.integers(1, 45), st.integers(1, 45))


def image(shape):
    return torch.rand(1, *shape, generator=torch.Generator().manual_seed(0)) * 0.2 + 0.25


def mutants_of(images, rule, regions):
    return torch.cat([batch for _, batch in image_mutants(images, rule, regions)])


@given(shapes, st.sampled_from([None, 3, 50]))
def test_patches_cover_each_value_once(shape, size):
    source = image(shape)
    changed = mutants_of(source, "pixel_white", patches(shape, size, 0)) != source
    assert (changed.sum(0) == 1).all()
    assert size or len(changed) <= 256


@pytest.mark.parametrize(("side", "count"), [(28, 196), (32, 256), (224, 256)])
def test_the_number_of_mutants(side, count):
    assert len(patches((3, side, side), None, 0).positions) == count


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("pixel_black", lambda v: 0),
        ("pixel_white", lambda v: 1),
        ("pixel_reverse", lambda v: 1 - v),
    ],
)
def test_rules_equal_a_plain_loop(rule, change):
    source, expected = image((3, 5, 6)), []
    for y in range(0, 5, 2):
        for x in range(0, 6, 2):
            expected.append(mutant := source[0].clone())
            mutant[:, y : y + 2, x : x + 2] = change(mutant[:, y : y + 2, x : x + 2])
    found = mutants_of(source, rule, patches((3, 5, 6), None, 0))
    assert torch.equal(found, torch.stack(expected))


@pytest.mark.parametrize("regions", [patches((3, 9, 9), None, 0), scattered((3, 9, 9), 9, 0)])
def test_shuffling_moves_whole_pixels(regions):
    def colours(pixels):
        return sorted(pixels.flatten(1).T.tolist())

    source = image((3, 9, 9))
    for mutant in mutants_of(source, "pixel_shuffling", regions):
        assert colours(mutant) == colours(source[0])


def test_noise_and_the_scattered_share():
    source = image((3, 32, 32))
    noise = (mutants_of(source, "pixel_fuzzing", patches((3, 32, 32), None, 0)) - source).sum(0)
    assert float(noise.std()) == pytest.approx(0.1, abs=0.005)
    for rule in list(IMAGE_RULES)[:4]:
        mutants = mutants_of(source, rule, scattered((3, 32, 32), 40, 0))
        assert (mutants != source).sum((1, 2, 3)).tolist() == [153] * 40
        assert 0 <= mutants.min() <= mutants.max() <= 1


def test_mutants_that_change_nothing_are_left_out():
    source = torch.zeros(1, 1, 4, 4)
    source[0, 0, 3, 0] = 1
    ((ids, _),) = image_mutants(source, "pixel_black", patches((1, 4, 4), None, 0))
    assert ids.tolist() == [[0, 2]]


@given(shapes)
def test_slight_changes_and_vectors_suit_any_shape(shape):
    source = image(shape)
    changed = [change(source) for family in FAMILIES.values() for change in family]
    assert [each.shape for each in changed] == [source.shape] * 20
    assert [vector.shape[1] for vector in image_vectors(source).values()] == [931, 588]


def test_a_shift_moves_the_image_by_one_pixel():
    source = image((1, 6, 6))
    moved = np.roll(source, (-1, -1), (2, 3))
    assert np.array_equal(FAMILIES["shift"][0](source)[..., :-1, :-1], moved[..., :-1, :-1])
