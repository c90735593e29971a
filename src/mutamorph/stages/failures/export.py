"""Writes one relation's follow-ups as PNG files, in the study's layout."""

import numpy as np

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import StrPath, atomic
from mutamorph.core.progress import progress
from mutamorph.data.batches import each_input
from mutamorph.data.images import encode_image
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.followups import Followups
from mutamorph.relations.kinds import KINDS, builtin
from mutamorph.relations.settings import RelationsConfig

STUDY_RELATIONS = MODALITIES["image"].default_relations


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
    if not MODALITIES[spec.data.modality].has_pixels:
        raise MutamorphError(
            f"Only images can be written as PNG files, and these inputs are {spec.data.modality}. "
            "The report's gallery shows their follow-ups."
        )
    relation = only(config, wanted)
    followups = Followups(read_split(spec, "test"), relation, spec.seed)
    sources = np.arange(len(followups.dataset))
    images = each_input(followups.pairs(sources, np.ones_like(sources)))
    with atomic(folder) as scratch:
        scratch.mkdir()
        for source, pixels in progress(images, "export", total=len(sources), unit="image"):
            (scratch / f"{source:05}.png").write_bytes(encode_image(pixels, compress_level=1))
