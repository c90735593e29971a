"""Exports follow-ups for a person to judge, and sets the answers beside the validator's.

The sample's folder is no output of any rule, so no rerun, forced or failed, can remove it.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mutamorph.core.files import atomic, write_text
from mutamorph.core.hashing import content_hash
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import each_input
from mutamorph.data.images import to_pillow
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import Measurements
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.human_check.sheet import KEY, PICTURES, SHEET, read_sheet
from mutamorph.tables import ResultTable, read_table, write_csv, write_table

_SMALLEST_SIDE, _GAP = 224, 12


def export_sample(
    followups: Followups,
    found: Failures,
    measured: Measurements,
    size: int,
    seed: int,
    folder: Path,
) -> str:
    """Writes `folder` unless it holds anything, and returns what to tell the user."""
    if folder.exists() and any(folder.iterdir()):
        return f"{folder} is left as it is. To draw a new sample, move that folder away."
    sources = found.sources.frame
    key = draw_sample(found.criteria, measured, size, derive_seed(seed, "human check"))
    # The digest in each name keeps the sheet of an earlier sample from passing for this one's.
    key["digest"] = ""
    key["picture"] = ""
    nodes = key.pop("node").to_numpy()
    with atomic(folder) as scratch:
        (scratch / PICTURES).mkdir(parents=True)
        for row, source, followup in _pairs(followups, key["source"].to_numpy(), nodes):
            digest = _digest(source, followup)
            name = f"{row + 1:0{len(str(len(key)))}}-{digest[:6]}.png"
            key.loc[row, ["digest", "picture"]] = digest, name
            _side_by_side(source, followup).save(scratch / PICTURES / name)
        key["relation"] = [followups.tree.names[node] for node in nodes]
        key["name"] = sources["name"].to_numpy()[key["source"]]
        labels = [found.describe(sources["label"][source]) for source in key["source"]]
        sheet = {"picture": key["picture"], "label": labels, "valid": "", "comment": ""}
        write_csv(scratch / SHEET, pd.DataFrame(sheet))
        write_table(scratch / KEY, key.drop(columns="source"))
        write_text(scratch / "README.txt", _INSTRUCTIONS)
    return f"{len(key)} pictures are in {folder}. Fill in {folder / SHEET}, and run again."


def draw_sample(criteria: Criteria, measured: Measurements, size: int, seed: int) -> pd.DataFrame:
    """Up to `size` pairs for each strength and verdict, shuffled, with their stratum's size."""
    random = np.random.default_rng(seed)
    depths = criteria.tree.depths[1 : criteria.tree.size]
    kept = pd.DataFrame()
    population = np.zeros(2 * depths.max() + 2, np.int64)
    for outcomes in criteria.outcomes(measured.blocks):
        strata = (2 * depths + outcomes.valid[:, 1:]).ravel()
        draws = random.random(len(strata))
        population += np.bincount(strata, minlength=len(population))
        cells = np.concatenate(
            [_lowest(np.flatnonzero(strata == s), draws, size) for s in np.flatnonzero(population)]
        )
        rows, nodes = np.divmod(cells, len(depths))
        found = {"source": outcomes.sources[rows], "node": nodes + 1, "stratum": strata[cells]}
        kept = pd.concat([kept, pd.DataFrame(found | {"draw": draws[cells]})])
        kept = kept.sort_values("draw").groupby("stratum").head(size)
    # In the order of their draws, the pairs of the rarer verdict would all come last.
    kept = kept.iloc[random.permutation(len(kept))].reset_index(drop=True)
    return kept.drop(columns="draw").assign(population=population[kept["stratum"]])


def read_back(
    followups: Followups, found: Failures, measured: Measurements, folder: Path
) -> ResultTable:
    """A row for each answered pair, with today's verdict of the validator.

    An answer holds for as long as the pair's pixels do, whatever else has changed.
    """
    key = read_table(folder / KEY)
    key["valid"] = read_sheet(folder / SHEET, key["picture"].tolist())
    answered = key.dropna(subset="valid")
    source_of = {name: row for row, name in enumerate(followups.dataset.names)}
    node_of = {name: node for node, name in enumerate(followups.tree.names)}
    pairs = answered.assign(
        source=answered["name"].map(source_of), node=answered["relation"].map(node_of)
    )
    pairs = pairs.dropna(subset=["source", "node"]).astype(
        {"source": int, "node": int, "valid": bool}
    )
    digests = np.full(len(pairs), "", object)
    for row, *sides in _pairs(followups, pairs["source"].to_numpy(), pairs["node"].to_numpy()):
        digests[row] = _digest(*sides)
    pairs = pairs[digests == pairs["digest"].to_numpy()]
    sources, nodes = pairs["source"].to_numpy(), pairs["node"].to_numpy()
    accepted, failed = np.zeros((2, len(pairs)), bool)
    for outcomes in found.criteria.outcomes(measured.blocks):
        here = np.isin(sources, outcomes.sources)
        cells = np.searchsorted(outcomes.sources, sources[here]), nodes[here]
        accepted[here], failed[here] = outcomes.valid[cells], outcomes.failed[cells]
    table = pairs[["picture", "source", "relation"]].assign(
        strength=followups.tree.depths[nodes],
        valid=pairs["valid"],
        accepted=accepted,
        failed=failed,
        weight=pairs["population"] / pairs.groupby("stratum")["stratum"].transform("size"),
    )
    notes = {"sheet": str(folder / SHEET), "sampled": len(key), "stale": len(answered) - len(pairs)}
    return ResultTable.of(table, notes)


_INSTRUCTIONS = f"""\
Each file in {PICTURES}/ shows an input on the left and a changed copy on the right.

For each row of {SHEET}, write in the column `valid`:
  yes   if the copy still shows what the input shows, so that it deserves the same answer
  no    if it does not
Leave the cell empty if you cannot tell. Save the sheet as CSV, under the same name.

The next run of mutamorph reads the sheet. It never changes this folder.
"""


def _lowest(cells: np.ndarray, draws: np.ndarray, size: int) -> np.ndarray:
    return cells[np.argpartition(draws[cells], size)[:size]] if len(cells) > size else cells


def _pairs(
    followups: Followups, sources: np.ndarray, nodes: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yields `(row, source, followup)`, as soon as both are built."""
    waiting: dict[int, np.ndarray] = {}
    stream = followups.pairs(sources.repeat(2), np.stack([0 * nodes, nodes], 1).ravel())
    for place, pixels in each_input(stream):
        waiting[place] = pixels
        if place ^ 1 in waiting:
            yield place // 2, waiting.pop(place & ~1), waiting.pop(place | 1)


def _digest(*images: np.ndarray) -> str:
    return content_hash(*(image.tobytes() for image in images)).hex()


def _side_by_side(*sides: np.ndarray) -> Image.Image:
    zoom = max(1, _SMALLEST_SIDE // max(sides[0].shape[1:]))
    left, right = (to_pillow(side.repeat(zoom, 1).repeat(zoom, 2)) for side in sides)
    size = left.width + _GAP + right.width, max(left.height, right.height)
    picture = Image.new("RGB", size, "grey")
    picture.paste(left)
    picture.paste(right, (left.width + _GAP, 0))
    return picture
