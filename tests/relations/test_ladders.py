from itertools import permutations

import numpy as np
import pytest
import yaml

from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.tree import Tree
from mutamorph.stages.failures.export import only
from mutamorph.stages.study.comparison import draw_composites
from mutamorph.stages.study.settings import AugmentationConfig
from mutamorph.stages.study.suite import fragment
from tests.relations.test_followups import built, followups_of

USE = [
    {"name": "rotation", "degrees": [2, 3, 25]},
    "blur",
    {"name": "nudge", "kind": "translation", "x": [1, 1], "y": [0, 4]},
    {"name": "own", "function": "own.py:f", "arguments": {"at": [1, 2]}, "levels": {"by": [5, 9]}},
]


def parsed(**written):
    return parse(RelationsConfig, written).for_modality("image")


def test_lists_make_levels_that_know_their_ladder():
    use = parsed(use=USE).use
    assert [(r.name, r.family, r.level, r.in_ladder, r.varies, r.value) for r in use] == [
        ("rotation@1", "rotation", 1, True, "degrees", 2),
        ("rotation@2", "rotation", 2, True, "degrees", 3),
        ("rotation@3", "rotation", 3, True, "degrees", 25),
        ("blur", "blur", 1, False, None, None),
        ("nudge@1", "nudge", 1, True, "y", 0),
        ("nudge@2", "nudge", 2, True, "y", 4),
        ("own@1", "own", 1, True, "by", 5),
        ("own@2", "own", 2, True, "by", 9),
    ]
    assert use[-1].arguments == {"at": [1, 2], "by": 9}


def test_levels_survive_being_stored_and_picked_for_a_suite():
    config = parsed(use=USE)
    assert RelationsConfig(**config.model_dump(mode="json")) == config
    suite = yaml.safe_load(fragment(["rotation@2+own@2"], config, None))["relations"]
    assert parsed(**suite).use == [config.use[1], config.use[-1]]
    assert only(config, "nudge@2+blur").use == [config.use[5], config.use[3]]


@pytest.mark.parametrize("strength", [1, 2, 3, 9])
def test_levels_of_one_ladder_never_compose(strength):
    config = parsed(use=USE, strength=strength)
    expected = [
        "+".join(steps)
        for length in range(1, min(strength, 5) + 1)
        for steps in permutations(config.names, length)
        if len({step.split("@")[0] for step in steps}) == length
    ]
    assert Tree(config).names[1:] == expected
    assert config.count == len(expected)


def test_the_study_draws_only_composites_that_exist():
    config = parsed(use=USE, strength=2)
    wanted = AugmentationConfig(strength=2, composites=1000)
    drawn = draw_composites(config.names, wanted, np.random.default_rng(0))
    assert sorted(drawn) == sorted(Tree(config).names[1:])


def test_levels_share_their_draws_with_each_other_and_with_the_plain_relation():
    images = np.full((3, 1, 16, 16), 128, np.uint8)
    ladder = built(followups_of(images, use=[{"name": "noise", "sigma": [0.02, 0.08]}]), range(3))
    plain = built(followups_of(images, use=["noise"]), range(3))
    for source in range(3):
        mild, harsh = (ladder[source, f"noise@{level}"].astype(int) - 128 for level in (1, 2))
        assert mild.any()
        assert np.abs(4 * mild - harsh).max() <= 2
        assert np.array_equal(ladder[source, "noise@1"], plain[source, "noise"])


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"use": [USE[0], {"name": "jpeg", "quality": [50, 0]}]}, r"use\[1\].quality: should be"),
        ({"use": [{"name": "translation", "x": [1], "y": [1, 2]}]}, "`x` has 1 and `y` has 2"),
        ({"use": [{"name": "rotation", "degrees": []}]}, "`degrees` has 0"),
        ({"use": ["rotation@2"]}, "a ladder names its own levels"),
        ({"use": ["rotation", USE[0]]}, "'rotation' is used twice"),
        ({"use": USE, "composites": ["rotation@1+rotation@2"]}, "two levels of one ladder"),
        ({"use": USE, "composites": ["rotation+blur"]}, "Did you mean 'rotation@"),
    ],
)
def test_a_faulty_ladder_is_explained(written, message):
    with pytest.raises(MutamorphError, match=message):
        parsed(**written)
