import numpy as np

from mutamorph.config.relations import RelationsConfig
from mutamorph.failures.shards import distinct_cells, read_grids, write_manifest, write_measurements
from mutamorph.relations.followups import Followups
from mutamorph.subjects.dataset import Dataset, positions


def test_full_blocks_of_wide_predictions_come_back_whole(tmp_path):
    relations = RelationsConfig(strength=5).for_modality("image")
    followups = Followups(Dataset(positions(400), np.zeros((400, 1, 1, 1))), relations, 0)
    nodes = followups.tree.size
    same_as = np.arange(nodes) // 2 * 2
    blocks = [(part, np.tile(same_as, (len(part), 1))) for part in followups.blocks(np.arange(400))]
    grid = (np.random.default_rng(0).random((400, nodes, 7)) < 0.5)[:, same_as]
    write_manifest(tmp_path / "manifest", blocks, nodes)
    distinct = (grid[part][distinct_cells(repeats)] for part, repeats in blocks)
    write_measurements(tmp_path / "values", "prediction", distinct, {})
    sources, grids = zip(*read_grids(tmp_path / "manifest", tmp_path / "values"), strict=True)
    assert np.concatenate(sources).tolist() == list(range(400))
    assert np.array_equal(np.concatenate(grids), grid)
