import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from mutamorph.stages.evolve.outlines import Outlines
from mutamorph.stages.evolve.population import mutate
from mutamorph.stages.evolve.raster import bernstein, fill
from mutamorph.stages.evolve.tracing import trace
from mutamorph.stages.evolve.warps import Warps


def polygon(corners):
    """Straight edges as cubic segments."""
    corners = np.array(corners, np.float32)
    edges = np.roll(corners, -1, 0) - corners
    points = corners[:, None] + np.arange(3)[:, None] / 3 * edges[:, None]
    following = np.roll(np.arange(len(corners), dtype=np.int32), -1)
    return points.reshape(1, -1, 2).astype(np.float32), following[None]


@given(*[st.floats(-3, 11, width=32)] * 4)
def test_a_rectangle_covers_each_pixel_by_its_exact_area(a, b, c, d):
    (left, right), (top, bottom), edges = sorted((a, b)), sorted((c, d)), np.arange(9)
    corners = [(left, top), (left, bottom), (right, bottom), (right, top)]
    down, across = np.diff(edges.clip(top, bottom)), np.diff(edges.clip(left, right))
    assert np.abs(fill(*polygon(corners), 8, 8)[0]) == pytest.approx(
        np.outer(down, across), abs=1e-4
    )


def test_a_curved_outline_matches_matplotlibs_point_test(digits):
    points, following = trace(digits.images[digits.labels == 8][0, 0].numpy(), binarise=False)
    fine = (np.arange(28 * 12) + 0.5) / 12
    places = np.stack(np.meshgrid(fine, fine), -1).reshape(-1, 2)
    inside, loop = np.zeros(len(places), bool), []
    for segment, after in enumerate(following):
        controls = np.vstack([points[3 * segment : 3 * segment + 3], points[3 * after]])
        loop.append(bernstein(np.linspace(0, 1, 30)) @ controls)
        if after <= segment:
            inside, loop = inside ^ Path(np.vstack(loop)).contains_points(places), []
    expected = inside.reshape(28, 12, 28, 12).mean((1, 3))
    assert expected.sum() > 40
    assert fill(points[None], following[None], 28, 28)[0] == pytest.approx(expected, abs=0.08)


def test_tracing_keeps_holes_drops_specks_and_accepts_a_blank():
    images = torch.zeros(2, 1, 28, 28, dtype=torch.uint8)
    images[0, 0, 4:22, 4:22], images[0, 0, 9:17, 9:17], images[0, 0, 25, 25] = 255, 0, 255
    genome = Outlines(images)
    ring, blank = genome.pixels(genome.start, np.arange(2))[:, 0]
    assert (ring[6, 6], ring[13, 13], ring[25, 25], blank.max()) == (255, 0, 0, 0)


def test_traced_digits_stay_as_near_as_potraces(digits):
    images = digits.images[::50]
    genome = Outlines(images)
    drawn = genome.pixels(genome.start, np.arange(len(images)))
    assert (drawn / 255 - images / 255).flatten(1).norm(dim=1).mean() < 2.7
    assert 8 < genome.segments.mean() < 16


@pytest.mark.parametrize("knots", [6, 10])
def test_a_seeds_own_genes_give_the_seed(knots, digits):
    images = digits.images[::200]
    genome = Warps(images, knots)
    assert torch.equal(genome.pixels(genome.start, np.arange(len(images))), images)


@pytest.mark.parametrize("kind", [Outlines, Warps])
def test_a_mutation_changes_one_gene_and_the_picture(kind, digits):
    seeds, origin = digits.images[::200], np.arange(len(digits.images[::200]))
    genome = kind(seeds)
    genes, before = genome.start.copy(), genome.pixels(genome.start, origin).numpy()
    images = before.copy()
    mutate(genome, genes, images, origin, np.random.default_rng(0))
    assert ((genes != genome.start).reshape(len(genes), -1).sum(1) == 1).all()
    assert (images != before).any((1, 2, 3)).all()
    assert np.array_equal(images, genome.pixels(genes, origin))


def test_a_warp_shifts_a_colour_photo_by_a_28th_of_its_side():
    photo = torch.randint(256, (1, 3, 28, 56), generator=torch.Generator().manual_seed(0)).byte()
    genome = Warps(photo)
    genes = genome.start.copy()
    genes[0, 2] = 1
    assert torch.equal(genome.pixels(genes, np.arange(1))[..., :-2], photo[..., 2:])
