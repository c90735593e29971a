import numpy as np

from mutamorph.core.dataset import Dataset, positions
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import distinct_cells
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.shards import (
    load_measurements,
    write_manifest,
    write_measurements,
)


def test_full_blocks_of_wide_predictions_come_back_whole(tmp_path):
    relations = RelationsConfig(strength=5).for_modality("image")
    followups = Followups(Dataset(positions(400), np.zeros((400, 1, 1, 1))), relations, 0)
    nodes = followups.tree.size
    same_as = np.arange(nodes) // 2 * 2
    blocks = [(part, np.tile(same_as, (len(part), 1))) for part in followups.blocks(np.arange(400))]
    grid = (np.random.default_rng(0).random((400, nodes, 7)) < 0.5)[:, same_as]
    write_manifest(tmp_path / "manifest", blocks, nodes)
    distinct = ({"prediction": grid[part][distinct_cells(repeats)]} for part, repeats in blocks)
    notes = {"task": "multilabel", "classes": None}
    write_measurements(tmp_path / "values", distinct, notes)
    files = {
        "manifests": [tmp_path / "manifest"],
        "predictions": [tmp_path / "values"],
        "scores": [],
    }
    blocks = list(load_measurements(files).blocks)
    sources, grids = [b.sources for b in blocks], [b.grids()["prediction"] for b in blocks]
    assert np.concatenate(sources).tolist() == list(range(400))
    assert np.array_equal(np.concatenate(grids), grid)
