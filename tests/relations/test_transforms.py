import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mutamorph.core.dataset import Column, objects
from mutamorph.relations.kinds import KINDS, builtin
from mutamorph.relations.transforms import bind
from tests.references import REFERENCES, to_image, to_pixels

FACTOR = {"factor": st.floats(0, 3, width=32)}
WINDOW = {"size": st.sampled_from([3, 5, 7])}
PARAMETERS = {
    "rotation": {"degrees": st.sampled_from([3, -17.5, 90, 180])},
    **dict.fromkeys(["brightness", "sharpness", "contrast", "saturation"], FACTOR),
    **dict.fromkeys(["blur", "erosion", "dilation"], WINDOW),
    "shear": {"factor": st.floats(-1, 1)},
    "translation": {"x": st.integers(-9, 9), "y": st.integers(-9, 9)},
    "bit_depth": {"bits": st.integers(1, 8)},
    "jpeg": {"quality": st.integers(1, 100)},
}
IMAGE_KINDS = [name for name, kind in KINDS.items() if kind.parameters.modality == "image"]


def random_images(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def apply(name, batch, seeds=None, columns=(), **parameters):
    seeds = np.arange(len(batch)) if seeds is None else np.array(seeds)
    is_text = batch.dtype == object
    transform = bind(KINDS[name].parameters(name=name, **parameters), columns)
    result = transform(batch if is_text else torch.tensor(batch), seeds)
    return result if is_text else result.numpy()


@pytest.mark.parametrize("name", REFERENCES)
@given(data=st.data())
def test_equals_its_reference_byte_for_byte(name, data):
    sides = st.integers(1, 40)
    shape = data.draw(st.tuples(st.integers(1, 3), st.sampled_from([1, 3]), sides, sides))
    images = random_images(shape, data.draw(st.integers(0, 99)))
    parameters = data.draw(st.fixed_dictionaries({}, optional=PARAMETERS.get(name, {})))
    expected = [to_pixels(REFERENCES[name](to_image(image), **parameters)) for image in images]
    np.testing.assert_array_equal(apply(name, images, **parameters), expected)


@pytest.mark.parametrize("name", REFERENCES)
def test_equals_its_reference_on_a_photo(name, real_data):
    photo = Image.open(min((real_data / "coco" / "val2017").iterdir())).convert("RGB")
    expected = to_pixels(REFERENCES[name](photo))
    np.testing.assert_array_equal(apply(name, to_pixels(photo)[None].copy())[0], expected)


@pytest.mark.parametrize("name", IMAGE_KINDS)
def test_leaves_its_input_alone_and_ignores_the_rest_of_the_batch(name):
    images = random_images((3, 3, 32, 36))
    batch = torch.tensor(images)
    together = bind(builtin(name))(batch, np.array([5, 6, 7])).numpy()
    assert (batch.numpy() == images).all()
    assert (together == images).all() == (name == "identity")
    np.testing.assert_array_equal(together[2:], apply(name, images[2:], [7]))


@pytest.mark.parametrize("name", ["noise", "fog", "crop", "occlusion"])
def test_random_relations_follow_the_seed(name):
    same_image = random_images((1, 3, 60, 60)).repeat(3, 0)
    first, again, other = apply(name, same_image, [1, 1, 2])
    assert (first == again).all()
    assert (first != other).any()


def test_noise_has_the_deviation_asked_for():
    grey = np.full((1, 1, 200, 200), 128, np.uint8)
    assert apply("noise", grey, sigma=0.04).std() == pytest.approx(0.04 * 255, rel=0.02)


def test_fog_only_brightens_and_by_at_most_its_density():
    fogged = apply("fog", np.zeros((1, 3, 30, 30), np.uint8), density=0.4)
    assert 0 < fogged.min() < fogged.max() <= 0.4 * 256


def test_scale_shrinks_about_the_centre():
    white = np.full((1, 1, 20, 20), 255, np.uint8)
    np.testing.assert_array_equal(
        apply("scale", white, factor=0.5)[0, 0], np.pad(white[0, 0, :10, :10], 5)
    )


@given(st.text(), st.integers(0, 2**62))
def test_text_rules_change_the_stated_share(text, seed):
    letters = len("".join(text.split()))
    count = max(1, round(0.05 * letters)) if letters else 0
    shuffled, replaced, repeated = (
        apply(f"character_{rule}", objects([text]), [seed])[0]
        for rule in ("shuffle", "replace", "repeat")
    )
    assert sorted(shuffled) == sorted(text)
    assert sum(old != new for old, new in zip(text, replaced, strict=True)) == count
    assert len(repeated) == len(text) + count


def test_table_rules_change_one_eligible_column():
    columns = [Column("a", ("x", "y", "z")), Column("b", None, 0, 2, -9, 9), Column("constant")]
    rows = np.tile([1.0, 0.5, 0.0], (4000, 1))
    replaced = apply("discrete_replace", rows, columns=columns)
    assert set(replaced[:, 0]) == {0, 2}
    assert (replaced[:, 1:] == rows[:, 1:]).all()
    modified = apply("continuous_modify", rows, columns=columns)
    assert modified[:, 1].std() == pytest.approx(0.2, rel=0.05)
    assert (modified[:, ::2] == rows[:, ::2]).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", IMAGE_KINDS)
def test_cuda_gives_the_same_bytes(name):
    images, seeds = random_images((4, 3, 301, 299)), np.arange(4)
    on_card = bind(builtin(name))(torch.tensor(images).cuda(), seeds)
    np.testing.assert_array_equal(on_card.cpu(), apply(name, images))
