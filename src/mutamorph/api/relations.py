"""From what a Python call takes as `relations` and `validity` to their settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from mutamorph.config.load import parse
from mutamorph.core.usercode import InMemory
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.subject import Subject
from mutamorph.validity.settings import ValidityConfig
from mutamorph.validity.validity import Validity


def relations_from(
    relations: Sequence[Any] | None, modality: str, **settings: Any
) -> RelationsConfig:
    """`relations` takes what `relations.use` takes, and functions."""
    if isinstance(relations, str | Mapping) or callable(relations):
        relations = [relations]
    use = None if relations is None else [_named(*entry) for entry in enumerate(relations)]
    return parse(RelationsConfig, {"use": use, **settings}).for_modality(modality)


def validity_from(validity: str | Mapping[str, Any], subject: Subject) -> Validity:
    """Fitted, as in the workflow, on the training inputs if there are any."""
    config = parse(ValidityConfig, {"method": validity} if isinstance(validity, str) else validity)
    if not MODALITIES[subject.modality].has_pixels:
        return Validity()
    clean = subject.inputs("train" if "train" in subject.splits else "test")
    return Validity.fit(clean, config, subject.seed)


def _named(position: int, entry: Any) -> Any:
    if callable(entry):
        name = getattr(entry, "__name__", "")
        entry = {"name": name if name.isidentifier() else f"custom{position}", "function": entry}
    if isinstance(entry, Mapping) and callable(entry.get("function")):
        return {**entry, "function": InMemory.of(entry["function"])}
    return entry
