"""What the judging steps of the workflow read from their input files."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from mutamorph.core.files import StrPath
from mutamorph.models.model import Model
from mutamorph.stages.evolve.verdicts import Tribunal
from mutamorph.stages.mutation.instances import load_instances
from mutamorph.stages.mutation.scoring import stored_analysis
from mutamorph.stages.mutation.search import Plan
from mutamorph.stages.mutation.settings import KillingConfig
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
