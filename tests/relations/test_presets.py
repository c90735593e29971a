import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_digits

from mutamorph.core.dataset import Dataset, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.followups import Followups
from mutamorph.validity.settings import ValidityConfig
from mutamorph.validity.validity import Validity
from tests.references import to_image, to_pixels
from tests.relations.test_ladders import parsed
from tests.relations.test_transforms import apply, random_images


def smooth_images(height, width):
    coarse = to_image(random_images((3, 6, 6)))
    return to_pixels(coarse.resize((width, height), Image.Resampling.BICUBIC))[None].copy()


def filtered(images, kernel):
    return ndimage.correlate(
        images.astype(float), kernel[None, None] / kernel.sum(), mode="nearest"
    )


@pytest.fixture(scope="module", params=["8 x 8", "mnist", "cifar", "photos"])
def sample(request):
    if request.param == "8 x 8":
        data = Dataset(positions(300), (load_digits().images[:300, None] * 15.9).astype(np.uint8))
    else:
        kind, path, limit = {
            "mnist": ("idx", "mnist", 300),
            "cifar": ("cifar", "cifar10/cifar-10-batches-py", 300),
            "photos": ("folder", "imagenet-sample/images", 50),
        }[request.param]
        path = str(request.getfixturevalue("real_data") / path)
        data = read_split(DataSpec(data={"format": kind, "test": path, "limit": limit}), "test")
    return data.take(slice(0, None, 6)), Validity.fit(data, ValidityConfig(), 0)


def measured(sample, use):
    """For each relation and source: the mean change of a value, and whether it is valid."""
    data, validity = sample
    followups, sources = Followups(data, parsed(use=use), 0), {}
    changes, valid = np.zeros((2, followups.tree.size, len(data)))
    for ids, batch in followups.walk(np.arange(len(data))):
        valid[ids[:, 1], ids[:, 0]] = validity.accepts(batch)
        for (source, node), pixels in zip(ids.tolist(), batch.float(), strict=True):
            changes[node, source] = (pixels - sources.setdefault(source, pixels)).abs().mean()
    return followups.relations.use, changes[1:], valid[1:]


def test_every_everyday_level_changes_the_images_more_and_stays_valid(sample):
    relations, changes, valid = measured(sample, ["everyday"])
    applies = np.array(
        [not r.optional or own.any() for r, own in zip(relations, changes, strict=True)]
    )
    assert {r.family for r, used in zip(relations, applies, strict=True) if not used} <= {"hue"}
    assert (changes[applies] > 0).mean(1).min() >= 0.75
    assert valid.mean(1).min() >= 0.85
    ladders = changes[applies].mean(1).reshape(-1, 4)
    assert (np.diff(ladders) >= 0).all()
    assert (ladders[:, 3] > 1.5 * ladders[:, 0]).all()


def test_next_to_no_signal_is_invalid_and_a_dim_image_is_valid(sample):
    use = [{"name": name, "factor": [0.15, 0.01]} for name in ("brightness", "contrast")]
    dim, black, pale, flat = measured(sample, use)[2].mean(1)
    assert min(dim, pale) >= 0.95
    assert black == flat == 0


def test_an_entry_replaces_a_presets_ladder_but_never_a_corruption():
    config = parsed(use=["everyday", {"name": "rotation", "degrees": [1, 2]}, "imagenet_c"])
    assert [r.value for r in config.use if r.family == "rotation"] == [1, 2]
    corruptions = {r.family: r.corruption for r in config.use if r.kind == "corruption"}
    assert (len(corruptions), corruptions["fog_c"], corruptions["snow"]) == (15, "fog", "snow")
    assert config.count == 12 * 4 + 2 + 75
    assert parsed(**config.model_dump(mode="json")) == config
    with pytest.raises(MutamorphError, match="Did you mean 'everyday'"):
        parsed(use=["everday"])


@pytest.mark.parametrize(("side", "radius"), [(224, 1), (224, 2.3), (448, 6), (56, 1.5), (14, 1)])
def test_defocus_is_the_mean_over_a_disc(side, radius):
    pixels = radius * max(side / 224, (side / 224) ** 0.5)
    reach = int(pixels) + 2
    fine = (np.arange(40 * (2 * reach + 1)) + 0.5) / 40 - reach - 0.5
    disc = (np.hypot(fine, fine[:, None]) <= pixels).astype(float)
    if pixels < 1:
        disc = ndimage.uniform_filter(disc, 40)
    kernel = disc.reshape(2 * reach + 1, 40, -1, 40).mean((1, 3))
    images = smooth_images(side, side + 5)[:, :1]
    images[..., side // 3 :, side // 2 :] = 255
    error = np.abs(apply("defocus_blur", images, radius=radius) - filtered(images, kernel))
    assert error.max() <= 0.01 * 255


@pytest.mark.parametrize(("degrees", "kernel"), [(0, np.ones((1, 9))), (90, np.ones((9, 1)))])
def test_motion_blur_is_the_mean_along_a_line(degrees, kernel):
    images = random_images((2, 1, 224, 230))
    blurred = apply("motion_blur", images, length=9, degrees=degrees)
    assert np.abs(blurred - filtered(images, kernel)).max() <= 4


def test_a_slanted_streak_rises_to_the_right():
    dot = np.zeros((1, 1, 224, 224), np.uint8)
    dot[..., 100, 100] = 255
    rows, columns = apply("motion_blur", dot, length=14, degrees=45)[0, 0].nonzero()
    assert set(rows + columns) == {200}
    assert (columns.min(), columns.max()) == (95, 105)


def test_pixelate_equals_pillows_block_means():
    images = random_images((2, 3, 224, 256))
    blocks = [
        to_image(one).reduce(4).resize((256, 224), Image.Resampling.NEAREST) for one in images
    ]
    np.testing.assert_array_equal(apply("pixelate", images, size=4), list(map(to_pixels, blocks)))


@pytest.mark.parametrize("name", ["defocus_blur", "motion_blur", "pixelate", "hue"])
@given(height=st.integers(1, 30), width=st.integers(1, 30), size=st.floats(1, 112))
def test_an_even_grey_stays_as_it_is_at_any_size(name, height, width, size):
    key = {"defocus_blur": "radius", "motion_blur": "length", "pixelate": "size"}.get(
        name, "degrees"
    )
    images = np.broadcast_to(np.uint8([255, 7])[:, None, None, None], (2, 3, height, width))
    np.testing.assert_array_equal(apply(name, images, **{key: size}), images)


def test_gamma_equals_torchvisions_and_hue_turns_red_into_green():
    from torchvision.transforms.functional import adjust_gamma

    images = random_images((2, 3, 16, 16))
    expected = adjust_gamma(torch.tensor(images) / 255, 0.6).mul(255).round()
    np.testing.assert_array_equal(apply("gamma", images, exponent=0.6), expected)
    np.testing.assert_array_equal(apply("hue", images, degrees=120), np.roll(images, 1, 1))


def test_a_larger_occlusion_covers_the_smaller_one():
    black = np.zeros((50, 1, 40, 60), np.uint8)
    small, large = (apply("occlusion", black, share=share) > 0 for share in (0.04, 0.25))
    assert set(small.mean((1, 2, 3))) == {0.04}
    assert set(large.mean((1, 2, 3))) == {0.25}
    assert large[small].all()


@pytest.mark.parametrize("side", [40, 100])
def test_perspective_equals_torchvisions(side):
    from torchvision.transforms.functional import InterpolationMode, perspective

    images, wide = smooth_images(side, 2 * side), 2 * side
    corners = [[0, 0], [wide, 0], [wide, side], [0, side]]
    moved = [[0, 0], [wide, side * 0.15], [wide, side * 0.85], [0, side]]
    how = InterpolationMode.BILINEAR if side <= 64 else InterpolationMode.NEAREST
    expected = perspective(torch.tensor(images), corners, moved, how).numpy()
    assert np.abs(apply("perspective", images, tilt=0.3) - expected.astype(int)).mean() < 0.1


def test_a_smooth_rotation_interpolates_only_small_images():
    small, large = smooth_images(20, 30), smooth_images(70, 80)
    expected = ndimage.rotate(small / 1, 9, (2, 3), False, order=1, mode="grid-constant")
    assert np.abs(apply("rotation", small, degrees=9, smooth=True) - expected).max() <= 0.51
    assert (apply("rotation", large, smooth=True) == apply("rotation", large)).all()
