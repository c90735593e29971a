"""A large image shrinks only as far as every model that gets it would shrink it anyway."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

import mutamorph
from mutamorph.api.subject import GivenSubject
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import read_batches
from mutamorph.data.splits import read_split
from tests import toys

FACTORY = {"source": f"{toys.__file__}:build"}
SIZES = [(1200, 2400), (400, 4000), (300, 500)]
WHOLE, FOR_256 = SIZES, [(256, 512), (256, 2560), (300, 500)]
QUICK = {"relations": ["identity"], "validity": "none"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index, (height, width) in enumerate(SIZES):
        Image.new("RGB", (width, height)).save(folder / f"{index}.jpg")
    return folder


def sizes_in(data):
    return [next(iter(read_batches(data, np.array([row]))))[1].shape[2:] for row in range(3)]


def configured(photos, model, preprocess, max_side="auto", **more):
    subject = {"data": {"format": "folder", "test": str(photos)}, "model": model}
    subjects = {"s": subject | {"preprocess": preprocess}}
    config = Config(subjects=subjects, relations={"max_side": max_side}, **more)
    return sizes_in(read_split(config.data_spec("s"), "test"))


def given(photos, model, preprocess, max_side="auto"):
    subject = GivenSubject(
        model, {"test": (photos, None)}, preprocess=preprocess, max_side=max_side
    )
    return sizes_in(subject.inputs("test"))


@pytest.mark.parametrize(
    ("model", "preprocess", "max_side", "wanted"),
    [
        (FACTORY, {}, "auto", WHOLE),
        (FACTORY, {"crop": 224}, "auto", WHOLE),
        (FACTORY, {"resize": 256, "crop": 224}, "auto", FOR_256),
        (FACTORY, {"resize": [1024, 800]}, "auto", [(1024, 2048), *SIZES[1:]]),
        (FACTORY, {"resize": 256}, None, WHOLE),
        (FACTORY, {"resize": 64}, 200, [(100, 200), (64, 640), (120, 200)]),
        (FACTORY, {}, 200, [(100, 200), (20, 200), (120, 200)]),
        (
            {"source": "torchvision:efficientnet_b3", "weights": "unread.pt"},
            {},
            "auto",
            [(320, 640), (320, 3200), (300, 500)],
        ),
    ],
)
def test_a_config_and_a_call_shrink_alike(photos, model, preprocess, max_side, wanted):
    assert configured(photos, model, preprocess, max_side) == wanted
    assert given(photos, model, preprocess, max_side) == wanted


def test_a_transform_shrinks_only_if_it_starts_by_resizing(photos):
    own, resize = transforms.Lambda(lambda image: image), transforms.Resize(256)
    assert given(photos, FACTORY, transforms.Compose([resize, own])) == FOR_256
    assert given(photos, FACTORY, transforms.Compose([own, resize])) == WHOLE


def test_a_baseline_that_takes_larger_images_gets_them(photos):
    review = {"baselines": {"old": {"model": FACTORY, "preprocess": {"resize": 600}}}}
    wanted = [(600, 1200), *SIZES[1:]]
    assert configured(photos, FACTORY, {"resize": 32}, review=review) == wanted
    subject = GivenSubject(FACTORY, {"test": (photos, None)}, preprocess={"resize": 32})
    rival = subject.with_model(FACTORY, {"resize": 600})
    assert sizes_in(subject.inputs("test")) == sizes_in(rival.inputs("test")) == wanted


def test_a_model_of_any_size_keeps_its_fine_detail():
    """The classes are stripes one pixel wide, across or down, which any shrinking turns grey."""
    images = np.zeros((2, 1024, 1024), np.uint8)
    images[0, ::2], images[1, :, ::2] = 255, 255

    def network(pixels):
        return torch.stack([pixels.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3)], 1) * 9

    assert mutamorph.scan(network, images, **QUICK).sources.prediction.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("model", "preprocess"),
    [
        (FACTORY, {"resize": 256, "crop": 224}),
        ({"source": "torchvision:squeezenet1_1", "pretrained": False}, None),
        (lambda pixels: pixels.reshape(len(pixels), 3, 1200 * 2400)[:, :, 0], None),
    ],
)
def test_a_max_side_below_the_models_input_is_named(photos, model, preprocess):
    with pytest.raises(MutamorphError, match=r"relations\.max_side"):
        mutamorph.scan(model, photos, preprocess=preprocess, max_side=128, **QUICK)
