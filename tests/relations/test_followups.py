import numpy as np
import pytest
import torch

from mutamorph.core.dataset import Dataset, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import InMemory
from mutamorph.data.batches import each_input
from mutamorph.relations.followups import Followups
from mutamorph.relations.measuring import find_repeats
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.tree import Tree
from tests.references import followup, to_image, to_pixels


def followups_of(images, functions=None, **config):
    for relation in config["use"] if functions else ():
        if isinstance(relation, dict) and "function" in relation:
            relation["function"] = InMemory.of(functions[relation["name"]])
    relations = RelationsConfig(**config).for_modality("image")
    return Followups(Dataset(positions(len(images)), images), relations, 0)


def built(followups, sources):
    stream = followups.walk(np.array(sources))
    return {(source, followups.tree.names[node]): one for (source, node), one in each_input(stream)}


@pytest.fixture
def images():
    pixels = np.random.default_rng(0).integers(0, 256, (3, 3, 13, 11), np.uint8)
    return np.pad(pixels, [(0, 0), (0, 0), (4, 4), (4, 4)])


def test_the_study_has_3619_relations():
    config = RelationsConfig(strength=5).for_modality("image")
    tree = Tree(config)
    assert np.bincount(tree.depths).tolist() == [1, 7, 42, 210, 840, 2520]
    assert config.count == 3619
    assert tree.paths[tree.node("contrast+brightness")] == (3, 1)


def test_every_ordering_equals_the_references_applied_in_turn(images):
    found = built(followups_of(images, strength=3), [0, 2])
    assert len(found) == 2 * 260
    for (source, name), pixels in found.items():
        np.testing.assert_array_equal(pixels, to_pixels(followup(to_image(images[source]), name)))


def test_listed_composites_and_chosen_pairs(images):
    followups = followups_of(images, composites=["blur+shear+contrast", "rotation"])
    assert followups.tree.names == ["", "rotation", "blur+shear+contrast"]
    sources, nodes = np.array([2, 0, 2, 1]), np.array([2, 1, 2, 0])
    found = dict(each_input(followups.pairs(sources, nodes)))
    for position, (source, node) in enumerate(zip(sources, nodes, strict=True)):
        expected = followup(to_image(images[source]), followups.tree.names[node])
        np.testing.assert_array_equal(found[position], to_pixels(expected))


def test_the_manifest_points_at_the_first_identical_followup(images):
    followups = followups_of(images, strength=3)
    [(sources, same_as)] = find_repeats(followups, np.arange(3))
    found = built(followups, sources)
    for source in sources:
        contents = [found[source, name].tobytes() for name in followups.tree.names]
        assert same_as[source].tolist() == [contents.index(content) for content in contents]
        assert len(set(contents)) < len(contents)


def with_custom(images, function):
    return followups_of(
        images, {"mine": function}, use=["blur", {"name": "mine", "function": "a:b"}], strength=2
    )


def test_a_random_custom_relation_does_not_depend_on_the_shard(images):
    def speckle(batch):
        return batch.mul_(torch.rand(batch.shape) > np.random.rand())

    whole, part = (built(with_custom(images, speckle), rows) for rows in ([0, 1, 2], [2]))
    assert all((whole[key] == pixels).all() for key, pixels in part.items())
    assert (whole[2, "mine"] != images[2]).any()
    assert (whole[2, ""] == images[2]).all()


def test_a_custom_relation_may_change_the_size(images):
    found = built(with_custom(images, lambda batch: batch[..., 2:]), [0, 1])
    expected = followup(to_image(images[1, ..., 2:]), "blur")
    np.testing.assert_array_equal(found[1, "mine+blur"], to_pixels(expected))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: batch * 0.5, "returned torch.float32"),
        (lambda batch: batch[0], "must return"),
        (lambda batch: 1 / 0, "ZeroDivisionError"),
        (
            lambda b: torch.tensor(np.random.default_rng().integers(0, 99, b.shape, np.uint8)),
            "two results",
        ),
    ],
)
def test_a_faulty_custom_relation_is_named(images, function, message):
    with pytest.raises(MutamorphError, match=f"'mine'.*{message}"):
        built(with_custom(images, function), [0])
