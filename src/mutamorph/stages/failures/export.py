"""Writes follow-ups as PNG files: one relation's in the study's layout, or the failing ones."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.class_names import folder_names
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import StrPath, atomic, write_text
from mutamorph.core.progress import progress
from mutamorph.core.words import count
from mutamorph.data.batches import each_input
from mutamorph.data.images import encode_image
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.followups import Followups
from mutamorph.relations.kinds import KINDS, builtin
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.failures.result import Failures
from mutamorph.tables import write_csv

logger = logging.getLogger(__name__)
STUDY_RELATIONS = MODALITIES["image"].default_relations
_WARNING = (
    "These images come from the test set. Do not train on them: the test would then no longer "
    "measure your model. To mend a weakness, change your training images with mutamorph.augment."
)
_README = f"""{_WARNING}

Each image is a changed test input on which the model changed its answer. Use them to check a later
model. They were chosen because this model fails on them, so any other model will look better.
manifest.csv has a row for each. Where `label_from` is "prediction", the input had no label, and
`label` follows from the model's own answer on the unchanged input, which may be wrong.
"""
_COLUMNS = ["source", "name", "relation", "source_prediction", "followup_prediction", "effect"]


def only(config: RelationsConfig, wanted: str) -> RelationsConfig:
    """The one composite that a name (`contrast+brightness`) or the study's code (`31`) asks for.

    It need not be under test: a built-in step outside `use` gets its default parameters.
    """
    steps = wanted.split("+")
    if wanted.isdecimal() and wanted not in config.names:
        if max(map(int, wanted)) >= len(STUDY_RELATIONS):
            codes = ", ".join(f"{code} {name}" for code, name in enumerate(STUDY_RELATIONS))
            raise MutamorphError(f"'{wanted}' is no relation's code. The digits are {codes}.")
        steps = [STUDY_RELATIONS[int(digit)] for digit in wanted]
    known = {name: builtin(name) for name in KINDS if KINDS[name].parameters.modality == "image"}
    known |= {relation.name: relation for relation in config.use or []}
    for step in steps:
        if step not in known:
            raise MutamorphError(f"'{step}' is no relation. {suggest(step, known)}")
    use = [known[step] for step in dict.fromkeys(steps)]
    return config.model_copy(update={"use": use, "composites": ["+".join(steps)]})


def export_followups(spec: DataSpec, config: RelationsConfig, wanted: str, folder: StrPath) -> None:
    """A file a source, named by its row in `sources.parquet`."""
    _require_images(spec.data.modality)
    relation = only(config, wanted)
    followups = Followups(read_split(spec, "test"), relation, spec.seed)
    sources = np.arange(len(followups.dataset))
    images = each_input(followups.pairs(sources, np.ones_like(sources)))
    with atomic(folder) as scratch:
        scratch.mkdir()
        for source, pixels in progress(images, "export", total=len(sources), unit="image"):
            (scratch / f"{source:05}.png").write_bytes(encode_image(pixels, compress_level=1))


def export_failures(followups: Followups, found: Failures, folder: Path) -> None:
    """Into a new or empty folder. Under `images`, a classifier's cases have a folder a class."""
    _require_images(followups.dataset.modality)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise MutamorphError(f"{folder} is in the way. Name a new or empty folder.")
    manifest = _manifest(found)
    write_text(folder / "README.txt", _README)
    nodes = np.array(list(map(followups.tree.node, manifest["relation"])), int)
    images = each_input(followups.pairs(manifest["source"].to_numpy(int), nodes))
    files = manifest["file"].tolist()
    for row, pixels in progress(images, "export", total=len(files), unit="image"):
        (folder / files[row]).parent.mkdir(parents=True, exist_ok=True)
        (folder / files[row]).write_bytes(encode_image(pixels, compress_level=1))
    # Last, so that a folder with a manifest is complete.
    write_csv(folder / "manifest.csv", manifest)
    logger.warning("%s holds %s. %s", folder, count(len(files), "failing case"), _WARNING)


def _manifest(found: Failures) -> pd.DataFrame:
    criteria, sources = found.criteria, found.sources.frame
    task, classes, names = criteria.task, criteria.classes or [], sources["name"].to_numpy()
    is_labelled = sources["label"].notna().to_numpy()
    truths = np.where(is_labelled, sources["label"], sources["prediction"])
    homes, rows = folder_names(classes) if task.is_exclusive else [], []
    for number, pair in enumerate(found.failures.frame.filter(_COLUMNS).to_dict("records")):
        source, relation = pair["source"], pair["relation"]
        label = truths[source]
        if not task.is_spatial:
            truth = task.restored(int(label) if homes else label, len(classes))
            label = task.stored(criteria.expected(truth[None], criteria.tree.node(relation))[0])
        file = Path("images", homes[label] if homes else "", f"{number:06}-{relation:.100}.png")
        cells: dict[str, Any] = {
            "file": file.as_posix(),
            "label": found.describe(label) if task.has_classes else ", ".join(map(str, label)),
            "label_from": "label" if is_labelled[source] else "prediction",
            "name": names[source],
        }
        answers = {key: found.describe(pair[key]) for key in pair if key.endswith("_prediction")}
        rows.append(pair | answers | cells | {"split": "test"})
    return pd.DataFrame(rows, columns=["file", "label", "label_from", "split", *_COLUMNS])


def _require_images(modality: str) -> None:
    if not MODALITIES[modality].has_pixels:
        raise MutamorphError(
            f"Only images can be written as PNG files, and these inputs are {modality}. "
            "The report's gallery shows their follow-ups."
        )
