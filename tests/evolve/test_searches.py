import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import device
from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve import nsga, steps
from mutamorph.stages.evolve.deepmetis import Archive
from mutamorph.stages.evolve.pool import Pool, read_seeds
from mutamorph.stages.evolve.population import diverse_seeds
from mutamorph.stages.evolve.search import InputSearch
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.instances import template
from tests.evolve.pools import ANYTHING, errors_of, pool_of

SMALL = {"deepmetis": {"population": 40, "generations": 25}}
GUIDED = {"inputs": 20, "population": 30, "generations": 8}


@pytest.fixture(scope="module")
def search(subject, instances):
    guides = instances["original", "guides"]
    pool = pool_of(subject, guides)

    def run(method, run=1, name="HNE-2", validity=ANYTHING, pool=pool, guides=3, **config):
        def guides_of(name):
            return instances[name, "guides"][:guides]

        config = EvolveConfig(**SMALL | config | {"guided": GUIDED | config.get("guided", {})})
        return InputSearch(subject, pool, guides_of, validity, config, method, run).against(name)

    run.pool = pool
    return run


def test_guided_inputs_separate_instances_that_the_search_never_saw(search, instances):
    found = search("guided").inputs
    assert 5 <= len(found) == len(set(found.rows)) <= 20
    original, mutant = (errors_of(instances[n, "judges"], found) for n in ("original", "HNE-2"))
    assert original.mean() < 0.2 < 0.35 < mutant.mean()


def test_guided_improves_on_its_seeds_which_are_unchanged_inputs(search, digits, instances):
    seeds, guided = search("seeds"), search("guided")
    assert torch.equal(seeds.inputs.images, digits.images[seeds.inputs.rows])
    assert torch.equal(guided.inputs.labels, digits.labels[guided.inputs.rows])
    guides = instances["HNE-2", "guides"]
    assert errors_of(guides, guided.inputs).mean() > errors_of(guides, seeds.inputs).mean()
    assert not torch.equal(guided.inputs.images, digits.images[guided.inputs.rows])


def test_reach_bounds_how_far_an_input_moves(search, digits):
    def farthest(reach):
        found = search("guided", guided={"reach": reach}).inputs
        return (found.images.int() - digits.images[found.rows]).abs().max()

    assert farthest(0.01) < 16 and farthest(1) > 128


def test_gradients_in_several_parts_give_the_same_inputs(search, monkeypatch):
    whole = search("guided", guided={"generations": 2}).inputs
    monkeypatch.setattr(steps, "_VALUES_PER_GRADIENT", 2**17)
    parts = search("guided", guided={"generations": 2}).inputs
    assert np.array_equal(whole.rows, parts.rows)
    assert (whole.images.int() - parts.images).abs().max() <= 1


def test_a_higher_original_right_gives_inputs_that_new_originals_fail_less(search, instances):
    judges = instances["original", "judges"] + instances["control", "judges"]
    bold, careful = (
        errors_of(judges, search("guided", guided={"original_right": share}).inputs).mean()
        for share in (0.6, 0.99)
    )
    assert careful < 0.05 < bold


def test_the_search_against_the_control_exposes_its_guides_like_any_mutants(search, instances):
    found = search("guided", name="control").inputs
    guides, judges = (errors_of(instances["control", role], found) for role in ("guides", "judges"))
    assert guides.mean() > judges.mean()


def test_guided_keeps_nothing_that_the_validator_rejects(search, digits):
    known = {image.numpy().tobytes() for image in digits.images}

    def only_real_digits(images):
        return np.array([image.numpy().tobytes() in known for image in images])

    assert only_real_digits(
        search("guided", validity=SimpleNamespace(accepts=only_real_digits)).inputs.images
    ).all()


@pytest.mark.parametrize("genome", ["outline", "warp"])
def test_deepmetis_archives_what_a_mutant_fails_and_the_original_passes(search, instances, genome):
    found = search("deepmetis", genome=genome)
    assert 0 < len(found.inputs) == len(set(found.inputs.rows))
    assert not errors_of(instances["original", "guides"][:1], found.inputs).any()
    assert errors_of(instances["HNE-2", "guides"], found.inputs).any(0).all()
    for image, label, fitness in zip(
        found.inputs.images, found.inputs.labels, found.fitness, strict=True
    ):
        total = 0
        for model in instances["HNE-2", "guides"]:
            shares = model.network(image[None].to(device()) / 255).softmax(1)[0].tolist()
            margin = shares.pop(label) - max(shares)
            total += margin if margin >= 0 else -1
        assert fitness == pytest.approx(total, abs=1e-4)


def test_1vs1_consults_one_mutant_instance(search, instances):
    one, three = search("deepmetis-1vs1"), search("deepmetis")
    assert one.cost["passes"] < three.cost["passes"] / 2
    assert errors_of(instances["HNE-2", "guides"][:1], one.inputs).all()


def test_deepjanus_returns_inputs_on_the_right_side_of_the_boundary(search, instances):
    fragile = replace(search.pool, rows=search.pool.shortlist[:60])
    found = search("deepjanus", pool=fragile, deepmetis={"generations": 150}).inputs
    original = Ensemble(instances["original", "guides"][:1])
    margins = original.margins(found.images, found.labels, squash=True)
    assert len(found)
    assert ((margins >= 0) & (margins < 0.1)).all()


def test_dlfuzz_flips_the_mutant_and_not_the_original(search, instances):
    found = search("dlfuzz").inputs
    assert not errors_of(instances["original", "guides"][:1], found).any()
    assert errors_of(instances["HNE-2", "guides"][:1], found).mean() == 1


@pytest.mark.parametrize("suite", ["guided", "deepmetis"])
def test_a_run_repeats_exactly_and_the_next_one_differs(search, suite):
    first, again, second = (search(suite, run).inputs for run in (1, 1, 2))
    assert torch.equal(first.images, again.images)
    assert set(first.rows) != set(second.rows)


def test_one_guide_or_one_seed_or_none_is_enough(search, instances):
    assert search("guided", guides=1).fitness.sum() > 1
    for count in (1, 0):
        pool = replace(search.pool, shortlist=search.pool.shortlist[:count])
        assert len(search("guided", pool=pool).inputs) == count


def test_the_pool_survives_its_file(search, tmp_path):
    search.pool.write(tmp_path / "pool.parquet")
    read = Pool.read(tmp_path / "pool.parquet")
    assert np.array_equal(read.shortlist, search.pool.shortlist)
    assert np.array_equal(read.rows, search.pool.rows)


def test_a_training_image_that_is_also_a_test_image_never_seeds(digits, instances, tmp_path):
    def subject_with(shared):
        for split, part in (("train", digits[:200]), ("test", digits[:shared])):
            np.savez(tmp_path / f"{split}.npz", images=part.images, labels=part.labels)
        data = {split: str(tmp_path / f"{split}.npz") for split in ("train", "test")}
        (tmp_path / "classes.txt").write_text("\n".join("0123456789"))
        data |= {"format": "numpy", "classes": str(tmp_path / "classes.txt")}
        return template({"data": data, "model": {"source": "builtin:small_cnn"}})

    assert pool_of(subject_with(150), instances["original", "guides"]).rows.min() >= 150
    with pytest.raises(MutamorphError, match=r"not also in data\.test"):
        pool_of(subject_with(200), instances["original", "guides"])


def test_photos_of_mixed_sizes_are_warped_at_one_size(real_data):
    folder = str(real_data / "caltech101")
    data = {"format": "caltech", "test": folder, "train": folder, "train_limit": 60, "limit": 10}
    model = {"source": "builtin:small_cnn"}
    subject = template({"data": data, "model": model, "preprocess": {"resize": 32, "crop": 32}})
    guides = [subject.untrained(0)]
    pool = pool_of(subject, guides)
    by_name = {"original": guides, "control": [], "other": [subject.untrained(1)]}
    searches = InputSearch(
        subject, pool, by_name.get, ANYTHING, EvolveConfig(guided=GUIDED), "guided"
    )
    found = searches.against("other").inputs
    assert (searches.genome, pool.shape[0], min(pool.shape[1:])) == ("warp", 3, 128)
    assert len(found) and found.images.shape[1:] == tuple(pool.shape)
    seeds = read_seeds(subject.dataset("train"), found.rows, pool.shape)
    assert (found.images / 255 - seeds.images / 255).abs().mean() < 0.1


def test_an_archive_keeps_each_seeds_best_and_no_twins():
    archive, images = Archive(capacity=2), np.arange(5, dtype=np.uint8).reshape(5, 1, 1, 1) * 51
    for seed, fitness, image in [(0, 3, 0), (0, 1, 0), (0, 2, 1), (0, 3, 2), (0, 1, 3), (7, 9, 4)]:
        archive.offer(seed, fitness, images[image])
    assert [(seed, fitness) for seed, fitness, _ in archive.members()] == [(0, 1), (0, 2), (7, 9)]
    assert archive.sparseness(images) == pytest.approx([0.2, 0.4, 0.2, 0.2, 0.2])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=30))
def test_no_survivor_is_dominated_by_a_row_that_was_dropped(objectives):
    values = np.array(objectives, float)
    kept = nsga.rows(nsga.survivors(*values.T, len(values) // 2))
    assert len(set(kept)) == len(values) // 2
    for dropped in np.delete(values, kept, 0):
        assert not ((dropped >= values[kept]).all(1) & (dropped > values[kept]).any(1)).any()


def test_diverse_seeds_take_the_farthest_of_each_class(digits):
    seeds = diverse_seeds(digits, digits.labels.numpy(), 20, np.random.default_rng(0))
    assert np.bincount(seeds.labels).tolist() == [2] * 10
    first, second = seeds.images[seeds.labels == 3].float()
    farthest = max((image - first).norm() for image in digits.images[digits.labels == 3].float())
    assert (second - first).norm() == farthest


def test_the_modules_that_only_run_networks_import_without_deap():
    modules = ", ".join(
        f"mutamorph.stages.evolve.{name}" for name in ("pool", "scoring", "dlfuzz", "warps")
    )
    code = f"import sys; sys.modules['deap'] = sys.modules['numba'] = None; import {modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
