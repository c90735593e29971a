import numpy as np
import pytest
import torch
from imagecorruptions import corrupt, get_corruption_names
from PIL import Image
from torchvision import transforms

import mutamorph
from mutamorph.core.errors import MutamorphError
from mutamorph.core.seeding import derive_seed
from mutamorph.relations.transforms import bind
from tests.relations.test_ladders import parsed
from tests.relations.test_presets import smooth_images

CROP = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
FROST = {"name": "frost", "kind": "corruption", "corruption": "frost", "severity": [1, 4]}


def packaged(image, name, severity, seed):
    np.random.seed(seed % 2**32)
    options = {"seed": seed % 2**32} if name in ("impulse_noise", "glass_blur") else {}
    return corrupt(np.asarray(image), severity, name, **options)


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    image = Image.fromarray(smooth_images(601, 910)[0].transpose(1, 2, 0))
    image.save(tmp_path / "photos" / "a.jpg")
    return tmp_path / "photos" / "a.jpg"


def frosted(photo, level):
    seed = derive_seed(0, photo.name) ^ derive_seed("frost")
    return packaged(CROP(Image.open(photo)), "frost", FROST["severity"][level - 1], seed)


def seen_by_the_model(photo, preprocess):
    seen = []

    def model(inputs):
        seen.extend(inputs.mul(255).round().byte().permute(0, 2, 3, 1).numpy())
        return inputs.mean((2, 3))

    mutamorph.scan(model, photo.parent, relations=[FROST], preprocess=preprocess, validity="none")
    return seen


def test_all_75_equal_the_packages_pixels():
    relations, image = parsed(use=["imagenet_c"]).use, smooth_images(32, 40)
    names = [f"{name}@{level}" for name in get_corruption_names() for level in range(1, 6)]
    assert [relation.name for relation in relations] == names
    for seed, relation in enumerate(relations, 2**40):
        ours = bind(relation)(torch.tensor(image), np.array([seed]))[0].permute(1, 2, 0)
        theirs = packaged(image[0].transpose(1, 2, 0), relation.family, relation.level, seed)
        np.testing.assert_array_equal(ours, theirs, relation.name)


@pytest.mark.parametrize(
    "preprocess",
    [
        None,
        {"resize": 235, "crop": 224},
        transforms.Compose([*CROP.transforms, transforms.ToTensor()]),
    ],
)
def test_the_model_gets_the_published_crop_and_its_corruptions_untouched(photo, preprocess):
    seen = {pixels.tobytes() for pixels in seen_by_the_model(photo, preprocess)}
    expected = [np.asarray(CROP(Image.open(photo))), frosted(photo, 1), frosted(photo, 2)]
    assert seen >= {pixels.tobytes() for pixels in expected}


def test_a_model_of_another_size_gets_the_whole_crop(photo):
    whole = np.asarray(CROP(Image.open(photo)).resize((64, 64), Image.Resampling.BILINEAR), int)
    seen = seen_by_the_model(photo, {"resize": 80, "crop": 64})
    assert min(np.abs(pixels - whole).max() for pixels in seen) <= 1


def test_a_function_that_would_crop_again_is_refused(photo):
    with pytest.raises(MutamorphError, match="would crop them again"):
        seen_by_the_model(photo, lambda image: transforms.ToTensor()(CROP(image)))


def test_the_workflow_exports_a_level(photo, project):
    subject = {"data": {"format": "folder", "test": "photos"}, "model": {"source": "timm:resnet18"}}
    project.configure({"subjects": {"s": subject}, "relations": {"use": [FROST]}})
    project.run("results/s/followups/frost@2")
    exported = Image.open(project.results / "s/followups/frost@2/00000.png")
    np.testing.assert_array_equal(exported, frosted(photo, 2))
