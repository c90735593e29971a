"""From what a Python call takes as `relations` and `validity` to their settings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mutamorph.config.load import parse
from mutamorph.core.usercode import InMemory
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.libraries import library_of
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.subject import Subject
from mutamorph.validity.settings import ValidityConfig
from mutamorph.validity.validity import Validity

_CODE = ("function", "map")


def relations_from(
    relations: Sequence[Any] | None, modality: str, **settings: Any
) -> RelationsConfig:
    """`relations` takes what `relations.use` takes, functions and libraries' transforms."""
    if isinstance(relations, str | Mapping) or callable(relations):
        relations = [relations]
    use = None if relations is None else list(_named(relations))
    return parse(RelationsConfig, {"use": use, **settings}).for_modality(modality)


def validity_from(validity: str | Mapping[str, Any], subject: Subject) -> Validity:
    """Fitted, as in the workflow, on the training inputs if there are any."""
    config = parse(ValidityConfig, {"method": validity} if isinstance(validity, str) else validity)
    if not MODALITIES[subject.modality].has_pixels:
        return Validity()
    clean = subject.inputs("train" if "train" in subject.splits else "test")
    return Validity.fit(clean, config, subject.seed)


def _named(entries: Sequence[Any]) -> Iterator[Any]:
    """A function or a library's transform keeps its own name, with a number from its second use."""
    uses: Counter[str] = Counter()
    for position, entry in enumerate(entries):
        written = {"function": entry} if callable(entry) else entry
        if not isinstance(written, Mapping) or not callable(function := written.get("function")):
            yield entry
            continue
        name = getattr(
            function, "__name__", type(function).__name__ if library_of(function) else ""
        )
        name = written.get("name") or (name if name.isidentifier() else f"custom{position}")
        uses[name] += 1
        name = f"{name}_{uses[name]}" if uses[name] > 1 else name
        own = {key: InMemory.of(written[key]) for key in _CODE if callable(written.get(key))}
        yield {"name": name, **written, **own}
