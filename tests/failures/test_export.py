import numpy as np
import pytest
from PIL import Image, ImageEnhance

from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import each_input
from mutamorph.stages.failures.export import export_followups
from tests import toys
from tests.studies import Study, toy_subject


def export(tmp_path, wanted):
    config = Config(subjects={"toy": toy_subject(tmp_path, 5)})
    export_followups(config.data_spec("toy"), config.relations_of("toy"), wanted, tmp_path / "out")
    return {file.name: np.asarray(Image.open(file)) for file in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize("wanted", ["31", "contrast+brightness"])
def test_files_equal_pillow_with_the_configured_and_the_default_parameters(tmp_path, wanted):
    files = export(tmp_path, wanted)
    assert len(files) == 5
    for source, pixels in enumerate(toys.pictures(5)):
        image = ImageEnhance.Contrast(Image.fromarray(pixels.transpose(1, 2, 0))).enhance(0.8)
        assert np.array_equal(
            files[f"0000{source}.png"], ImageEnhance.Brightness(image).enhance(0.5)
        )


def test_a_random_relation_gives_the_pixels_that_were_tested(tmp_path):
    followups = Study(tmp_path / "toy", toy_subject(tmp_path, 5)).followups
    files = export(tmp_path, "noise+rotation")
    nodes = np.full(5, followups.tree.node("noise+rotation"))
    for source, pixels in each_input(followups.pairs(np.arange(5), nodes)):
        assert np.array_equal(files[f"0000{source}.png"], pixels.transpose(1, 2, 0))


@pytest.mark.parametrize(("wanted", "said"), [("37", "6 translation"), ("blurr", "mean 'blur'")])
def test_an_unknown_relation_is_named(tmp_path, wanted, said):
    with pytest.raises(MutamorphError, match=said):
        export(tmp_path, wanted)
    assert not (tmp_path / "out").exists()
