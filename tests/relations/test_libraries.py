import random

import albumentations as a
import numpy as np
import pytest
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

from mutamorph.api.relations import relations_from
from mutamorph.core.dataset import Dataset, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.relations.followups import Followups
from tests.relations.test_followups import built
from tests.relations.test_transforms import random_images

COLOUR, GREY = random_images((4, 3, 24, 30)), random_images((4, 1, 24, 30))


def followups(relations, images=COLOUR, sources=range(4)):
    data = Dataset(positions(len(images)), images)
    return built(Followups(data, relations_from(relations, "image"), 0), sources)


@pytest.mark.parametrize("images", [COLOUR, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize(
    "transform",
    [
        v1.ColorJitter(0.5),
        v1.Compose([v1.RandomRotation(40), v1.ToTensor()]),
        v1.Compose([v1.ToPILImage(), v1.ColorJitter(0.5)]),
        v2.RandomErasing(p=1),
        v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.GaussianNoise()]),
        a.GaussNoise(p=1),
        a.RGBShift(p=1),
        a.Compose([a.Rotate(p=1), a.OneOf([a.Blur(), a.RandomGamma()], p=1), a.ToTensorV2()]),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_a_transform_is_seeded_by_the_source_and_keeps_its_name(transform, images):
    name, same = type(transform).__name__, images[:1].repeat(4, 0)
    state = random.getstate()
    whole, part = followups([transform], same), followups([transform], same, [2])
    assert random.getstate() == state
    assert np.array_equal(whole[2, name], part[2, name])
    assert len({whole[source, name].tobytes() for source in range(4)}) == 4
    assert whole[0, name].dtype == np.uint8


def test_a_transform_gives_its_librarys_own_pixels():
    gamma, blur = a.RandomGamma((50, 50), p=1), v2.GaussianBlur(5, 2)
    found = followups([gamma, blur, v2.GaussianBlur(3), {"function": a.HorizontalFlip(p=1)}])
    assert np.array_equal(found[1, "RandomGamma"].T, gamma(image=COLOUR[1].T.copy())["image"])
    assert np.array_equal(found[1, "GaussianBlur"], blur(torch.tensor(COLOUR[1])))
    assert np.array_equal(found[1, "HorizontalFlip"], COLOUR[1, ..., ::-1])
    assert (1, "GaussianBlur_2") in found


def test_the_steps_of_a_pipeline_draw_apart():
    flips = a.Compose([a.HorizontalFlip(), a.VerticalFlip()])
    found = followups([flips], COLOUR[:1].repeat(40, 0), range(40))
    assert len({found[source, "Compose"].tobytes() for source in range(40)}) == 4


def test_a_config_names_a_class_and_makes_a_ladder_of_it():
    posterize = {"function": "albumentations:Posterize", "arguments": {"p": 1}}
    found = followups([posterize | {"levels": {"num_bits": [[4, 4], [2, 2]]}}])
    assert np.array_equal(found[3, "Posterize@1"], COLOUR[3] & 0xF0)
    assert np.array_equal(found[3, "Posterize@2"], COLOUR[3] & 0xC0)


@pytest.mark.parametrize(
    ("relation", "message"),
    [
        (a.Normalize(), "Move Normalize"),
        ({"function": v2.ColorJitter(0.5), "batched": True}, "Remove `batched`"),
        ({"function": v2.ColorJitter(0.5), "levels": {"hue": [0.1]}}, "Name its class"),
        ({"function": "torchvision.transforms:GaussianBlur"}, "cannot be built.*kernel_size"),
    ],
)
def test_a_transform_that_cannot_serve_is_explained(relation, message):
    with pytest.raises(MutamorphError, match=message):
        followups([relation])
