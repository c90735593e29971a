"""What the jobs of mutation analysis depend on, so that nothing else makes them train again."""

import os

from mutamorph.config.data import Split
from mutamorph.config.root import Config
from mutamorph.config.subjects import SubjectSpec
from mutamorph.subjects.splits import locate


def instance_spec(config: Config, name: str) -> SubjectSpec:
    """The subject without its own weights, unless they must be told from the user's instances."""
    spec = config.subject_spec(name)
    if name in config.mutation.trained:
        return spec
    return spec.model_copy(update={"model": spec.model.model_copy(update={"weights": None})})


def training_spec(config: Config, name: str) -> SubjectSpec:
    """Also without the splits that training neither reads nor shares its data with."""
    spec = instance_spec(config, name)
    data = spec.data
    read: list[Split] = (
        ["train", "validation"] if config.subjects[name].recipe.patience else ["train"]
    )
    places = {split: locate(data, split).resolve() for split in data.splits}
    needed = [places.get(split) for split in read]
    changes: dict[str, object] = {"limit": None}
    if places["test"] not in needed:
        changes["test"] = os.devnull
    if "validation" not in read:
        changes["validation_limit"] = None
        if places.get("validation") not in needed:
            changes["validation"] = None
    return spec.model_copy(update={"data": data.model_copy(update=changes)})
