import pickle
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader

import mutamorph
from tests.references import enhanced

PIXELS = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)
FORMS = {
    "Pillow": Image.fromarray,
    "array": lambda pixels: pixels,
    "float array": lambda pixels: pixels / 255,
    "tensor": lambda pixels: torch.tensor(np.atleast_3d(pixels)).permute(2, 0, 1),
    "float tensor": lambda pixels: FORMS["tensor"](pixels) / 255,
}


def inverted(images):
    return 255 - images


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., 0]], ids=["RGB", "grey"])
def test_each_form_comes_back_as_pillow_would_change_it(form, pixels):
    transform = mutamorph.augment(["hflip", {"name": "brightness", "factor": [0.8, 0.4]}, inverted])
    image, given = Image.fromarray(pixels), FORMS[form](pixels.copy())
    darker = map(partial(enhanced, "Brightness", image), (0.8, 0.4))
    choices = [image, ImageOps.mirror(image), ImageOps.invert(image), *darker]
    choices = [np.asarray(FORMS[form](np.array(choice))) for choice in choices]
    torch.manual_seed(0)
    seen = Counter()
    for result in map(transform, [given] * 240):
        values = np.asarray(result)
        assert (type(result), values.dtype) == (type(given), choices[0].dtype)
        assert values.shape == choices[0].shape
        seen[[np.allclose(values, choice, atol=1e-6) for choice in choices].index(True)] += 1
    assert [seen[choice] for choice in range(5)] == pytest.approx([60, 60, 60, 30, 30], rel=0.4)
    assert np.array_equal(given, choices[0])


def test_each_image_of_a_batch_has_its_own_draw_and_a_copy_draws_the_same():
    transform, results = mutamorph.augment(["everyday", inverted]), []
    for own in (transform, pickle.loads(pickle.dumps(transform))):
        torch.manual_seed(1)
        results.append(own(FORMS["float tensor"](PIXELS).expand(100, -1, -1, -1)))
    assert torch.equal(*results)
    assert len(results[0].unique(dim=0)) > 25


def test_draws_differ_between_workers_and_epochs_and_follow_the_seed():
    transform = mutamorph.augment([{"name": "noise", "sigma": [0.1, 0.2]}])
    batches = [FORMS["tensor"](PIXELS).expand(16, -1, -1, -1)] * 2
    loader = DataLoader(
        batches, None, num_workers=2, multiprocessing_context="fork", collate_fn=transform
    )

    def epochs(count):
        torch.manual_seed(2)
        return torch.stack([batch for _ in range(count) for batch in loader])

    first = epochs(2)
    assert len(first.unique(dim=0)) == 4
    assert torch.equal(epochs(1), first[:2])


@pytest.mark.parametrize(
    ("image", "said"),
    [
        (torch.linspace(-1, 1, 64).view(8, 8), "before Normalize"),
        (torch.full((8, 8), torch.nan), "from nan"),
        (PIXELS.astype(np.int64), "Give uint8"),
        (np.zeros((8, 8, 4), np.uint8), "1 or 3 channels"),
        (Image.new("RGBA", (8, 8)), "mode RGBA"),
        ((PIXELS, 3), "without its label"),
    ],
)
def test_what_it_cannot_change_is_refused_whatever_the_draw(image, said):
    for _ in range(8):
        with pytest.raises(mutamorph.MutamorphError, match=said):
            mutamorph.augment("hflip")(image)


def test_a_relation_that_changes_the_label_is_refused():
    with pytest.raises(mutamorph.MutamorphError, match="'vflip' has `expect`"):
        mutamorph.augment(["blur", {"name": "vflip", "expect": {"swap": [[6, 9]]}}])
