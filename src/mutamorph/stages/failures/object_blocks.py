"""The report on boxes and masks: what happens to which objects, and mAP or mIoU by level."""

import pandas as pd

from mutamorph.core.intervals import Rate
from mutamorph.core.spatial.changes import KINDS, SIZES
from mutamorph.core.words import count, listed
from mutamorph.report.blocks import Bars, Block, Table
from mutamorph.report.wording import amount, families
from mutamorph.stages.failures.objects import KIND_COLUMNS
from mutamorph.stages.failures.result import Failures

_MOST_CLASSES, _FEWEST_IMAGES = 8, 5
_CAPTION = "Share of objects that change, with 95% intervals."
_WORDS = ("lost", "phantoms", "in another class", "displaced")


def object_findings(found: Failures) -> list[str]:
    sizes = _overall(found, "size")
    if not (failures := sizes["failures"].sum()):
        return []
    kinds = [
        f"{n:,} {words}" for words, n in zip(_WORDS, sizes[KIND_COLUMNS].sum(), strict=True) if n
    ]
    checked = count(sizes["tested"].sum(), "object")
    return [f"Of {checked} checked in those copies, {failures:,} change: {listed(kinds)}."]


def object_weaknesses(found: Failures) -> list[Block]:
    sizes = _overall(found, "size").set_index("group", drop=False)
    classes = _overall(found, "class").query(f"images >= {_FEWEST_IMAGES} and failures > 0")
    sizes = sizes.loc[[size for size in SIZES if size in sizes.index]]
    bounds = " Small is under 32 x 32 pixels, and large over 96 x 96."
    blocks: list[Block] = [Bars("By object size", _rates(sizes), _CAPTION + bounds)]
    if len(classes):
        caption = f"{_CAPTION} A class needs {_FEWEST_IMAGES} images to be shown."
        worst = classes.nlargest(_MOST_CLASSES, "low").sort_values("rate", ascending=False)
        blocks.append(Bars("The classes that change most", _rates(worst), caption))
    return blocks


def quality_table(found: Failures) -> list[Block]:
    rows, metric = found.relations.frame.set_index("relation"), found.criteria.task.metric
    cells = {
        family: {
            f"Level {level.level}": (f"{amount(level, level.varies)}: " if level.varies else "")
            + f"{rows['accuracy'][level.name]:.3f} ({rows['kept'][level.name]:.0%})"
            for level in levels
            if pd.notna(rows["kept"].get(level.name))
        }
        for family, levels in families(found.criteria.relations.use or []).items()
    }
    table = pd.DataFrame.from_dict({key: own for key, own in cells.items() if own}, orient="index")
    caption = f"{metric} against the moved labels, and the share of the originals' that is kept."
    return [Table(table.fillna("").reset_index(names="Change"), caption)] if len(table) else []


def failure_rule(found: Failures) -> str:
    notes, kinds = found.notes, f"{KINDS[0]}, a {KINDS[1]}, in another class or {KINDS[3]}"
    rule = f"an object is {kinds}, that is, overlaps its moved original by less than "
    rule += f"{notes['min_iou']:g} (IoU). What is covered or leaves the frame is excused"
    if "thresholds" in notes:
        low, high = notes["thresholds"]
        rule += f", and so is a score that does not cross both {low:g} and {high:g}"
    return rule


def _overall(found: Failures, column: str) -> pd.DataFrame:
    assert found.groups_table
    rows = found.groups_table.frame
    return rows[(rows["relation"] == "") & (rows["column"] == column)]


def _rates(rows: pd.DataFrame) -> list[tuple[str, Rate]]:
    return [
        (f"{row.group} ({count(row.images, 'image')})", Rate(row.rate, row.low, row.high))
        for row in rows.itertuples()
    ]
