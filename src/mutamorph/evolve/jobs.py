"""What the judging steps of the workflow read from their input files."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from mutamorph.config.mutation import KillingConfig
from mutamorph.evolve.verdicts import Tribunal
from mutamorph.files import StrPath
from mutamorph.mutation.instances import load_instances
from mutamorph.mutation.scoring import stored_analysis
from mutamorph.mutation.search import Plan
from mutamorph.subjects.model import Model
from mutamorph.subjects.subject import Subject


def stored_tribunal(
    files: Sequence[StrPath],
    killing: KillingConfig,
    *,
    weak: StrPath,
    plan: StrPath,
    targets: StrPath,
) -> Tribunal:
    names = json.loads(Path(targets).read_bytes())
    analysis = stored_analysis(files, weak, killing)
    return Tribunal(analysis, Plan.read(plan), names["targets"], names["tried"])


def stored_judges(subject: Subject, files: Sequence[StrPath]) -> Callable[[str], list[Model]]:
    """A configuration's judges lie in a folder of its name."""
    paths = {
        path.parent.name: path for path in map(Path, files) if path.name == "judges.safetensors"
    }
    return lambda name: load_instances(subject, paths[name])
