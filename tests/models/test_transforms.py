"""Preprocessing that is given as code must reach the model as that code makes it."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import datasets, models
from torchvision import transforms as v1
from torchvision.transforms import v2

import mutamorph
from mutamorph.api.subject import GivenSubject
from mutamorph.core.errors import MutamorphError
from mutamorph.subjects.configured import ConfiguredSubject
from tests import toys

IMAGES = toys.pictures(3, (30, 41))
MEAN, STD = [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]
FORMS = {
    "pillow": lambda image: Image.fromarray(image.transpose(1, 2, 0)),
    "array": lambda image: image.transpose(1, 2, 0),
    "bytes": torch.tensor,
    "floats": lambda image: torch.tensor(image) / 255,
}
SCALE, NORMALISE = v2.ToDtype(torch.float32, scale=True), v1.Normalize(MEAN, STD)


def network(channels=3):
    return nn.Sequential(nn.Conv2d(channels, 4, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def model_for(transform, images=IMAGES, channels=3):
    return GivenSubject(network(channels), {"test": (images, None)}, preprocess=transform).model


@pytest.mark.parametrize(
    ("steps", "form", "is_batched"),
    [
        ([v1.Resize(24), v1.CenterCrop(20), v1.ToTensor(), NORMALISE], "pillow", True),
        ([v1.Resize((20, 24), Image.BICUBIC), v1.ToTensor()], "pillow", True),
        ([v2.ToImage(), v2.Resize(24), SCALE, v2.Normalize(MEAN, STD)], "pillow", True),
        ([v2.Resize(24), SCALE, v2.Normalize(MEAN, STD)], "bytes", True),
        ([v1.Resize(24), NORMALISE], "floats", True),
        ([v1.ToPILImage(), v1.Resize(24), v1.ToTensor()], "bytes", True),
        ([v1.Grayscale(), v1.ToTensor(), v1.Normalize(0.5, 0.5)], "pillow", True),
        ([models.ResNet18_Weights.DEFAULT.transforms()], "pillow", True),
        ([v1.Grayscale(3), v1.ToTensor()], "pillow", False),
        ([v1.CenterCrop(20), v1.Resize(24), v1.ToTensor()], "pillow", False),
        ([v1.Resize(24, max_size=30), v1.ToTensor()], "pillow", False),
        ([v1.Resize(24, Image.LANCZOS), v1.ToTensor()], "pillow", False),
        ([v1.ToTensor(), v1.Resize(12, antialias=False)], "pillow", False),
        ([v2.ToImage(), v2.ToDtype(torch.float32)], "pillow", False),
        ([v1.ToTensor(), v1.Lambda(lambda x: x.flip(0))], "pillow", False),
        ([v1.RandomHorizontalFlip(1), v1.ToTensor()], "pillow", False),
        ([lambda x: (x - 0.5) / 0.5], "floats", False),
        ([lambda x: x.float() / 255], "bytes", False),
        ([lambda x: torch.from_numpy(x).permute(2, 0, 1) / 128], "array", False),
    ],
)
def test_the_model_gets_what_the_transform_makes(steps, form, is_batched):
    transform = v1.Compose(steps)
    wanted = torch.stack([transform(FORMS[form](image)) for image in IMAGES])
    model = model_for(transform, channels=wanted.shape[1])
    assert (model.preprocessing.function is None) == is_batched
    # Pillow rounds to bytes, and clips between its two passes.
    assert (model.prepare(torch.tensor(IMAGES)) - wanted).abs().mean() <= 0.01 * is_batched


@pytest.mark.parametrize("step", [NORMALISE, v1.Lambda(lambda x: x.repeat(3, 1, 1))])
def test_grey_images_reach_a_colour_model_either_way(step):
    grey = IMAGES[:, :1]
    prepared = model_for(v1.Compose([v1.ToTensor(), step]), grey).prepare(torch.tensor(grey))
    assert prepared.shape == IMAGES.shape


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (v1.Compose([v1.RandomResizedCrop(20), v1.ToTensor()]), "is random"),
        (v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(0.1), SCALE]), "is random"),
        (lambda image: v1.ToTensor()(image) + np.random.default_rng().random(), "is random"),
        (lambda image: image.float(), "both bytes and floats"),
        (lambda image: image.nothing, "`preprocess` failed.*nothing"),
    ],
)
def test_an_unusable_transform_is_refused(transform, message):
    with pytest.raises(MutamorphError, match=message):
        model_for(transform)


def test_a_data_sets_own_transform_is_used(tmp_path):
    for index, image in enumerate(toys.pictures(12, (30, 41))):
        (folder := tmp_path / str(index % 3)).mkdir(exist_ok=True)
        FORMS["pillow"](image).save(folder / f"{index}.png")
    steps = [v1.Resize((20, 20)), v1.ToTensor(), v1.Lambda(lambda x: 1 - 4 * x)]
    data, net = datasets.ImageFolder(tmp_path, v1.Compose(steps)), toys.build().eval()
    wanted = [int(net(image[None]).argmax()) for image, _ in data]
    assert mutamorph.scan(net, data, validity="none").sources.prediction.tolist() == wanted


def test_a_config_names_a_function(tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    (tmp_path / "own.py").write_text(
        "from torchvision.transforms.functional import to_tensor\n"
        "def prepare(image): return to_tensor(image.crop((0, 0, 20, 20))).flip(0)"
    )
    spec = {
        "data": {"format": "numpy", "test": str(tmp_path / "x.npy")},
        "model": {"source": f"{toys.__file__}:build"},
        "preprocess": f"{tmp_path}/own.py:prepare",
    }
    wanted = torch.tensor(IMAGES)[:, :, :20, :20].flip(1) / 255
    assert torch.equal(ConfiguredSubject(spec).model.prepare(torch.tensor(IMAGES)), wanted)
