"""Sorts the instances that a user trained into guides and judges."""

import filecmp
import logging
import re
from pathlib import Path

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.models.model import Model
from mutamorph.models.networks.weights import read_weights
from mutamorph.stages.mutation.instances import instance_with
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL, Mutant
from mutamorph.stages.mutation.settings import TrainedConfig
from mutamorph.subjects.configured import ConfiguredSubject

logger = logging.getLogger(__name__)
_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
_FEWEST = 4


def given_instances(
    subject: ConfiguredSubject, trained: TrainedConfig, name: str, role: str, guides: int
) -> list[Model]:
    files = given_files(trained, name, guides, subject.spec.model.weights)[role]
    logger.info("%s of %s: %s", role, name, ", ".join(map(str, files)))
    return [instance_with(subject, Mutant.parse(name), read_weights(f), f) for f in files]


def given_files(
    trained: TrainedConfig, name: str, guides: int, own: str | None
) -> dict[str, list[Path]]:
    """By role. The first third guides, up to `guides`. `own` is the subject's model's file."""
    folders = {ORIGINAL: trained.original, CONTROL: trained.control or trained.original}
    folders |= trained.mutants
    if name not in folders:
        raise MutamorphError(f"mutation.trained has no mutant '{name}'. {suggest(name, folders)}")
    files = _weight_files(Path(folders[name]), own)
    shares_folder = name in (ORIGINAL, CONTROL) and Path(folders[ORIGINAL]).samefile(
        folders[CONTROL]
    )
    needed = _FEWEST * (2 if shares_folder else 1)
    if len(files) < needed:
        raise MutamorphError(
            f"mutation.trained: '{folders[name]}' holds {len(files)} different files of weights "
            f"({', '.join(_SUFFIXES)}) besides the subject's own. Give at least {needed}."
        )
    if shares_folder:
        kept = len(files) - max(_FEWEST, len(files) // 3)
        files = files[:kept] if name == ORIGINAL else files[kept:]
    guides = min(guides, len(files) // 3)
    return {"guides": files[:guides], "judges": files[guides:]}


def _weight_files(folder: Path, own: str | None) -> list[Path]:
    """In natural order. A copy would count one instance twice, or let a guide judge."""
    found = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in _SUFFIXES and file.is_file() and not file.name.startswith(".")
    ]
    seen = [Path(own)] if own else []
    for file in sorted(found, key=_natural):
        if not any(filecmp.cmp(file, other, shallow=False) for other in seen):
            seen.append(file)
    return seen[bool(own) :]


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))
