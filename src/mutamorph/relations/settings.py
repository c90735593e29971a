"""Which relations to apply, and how to compose them."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, Union

from pydantic import (
    AfterValidator,
    Discriminator,
    PositiveInt,
    Tag,
    WrapValidator,
    model_validator,
)

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.expectation import Expectation, Watched
from mutamorph.core.settings import Settings
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.kinds import KINDS, Corruption, Custom, Relation, builtin, family_of
from mutamorph.relations.ladders import composite_counts, each_level
from mutamorph.relations.presets import PRESETS

MOST_COMPOSITES = 200_000
MaxSide = PositiveInt | Literal["auto"] | None


class _Preset(list[Relation]):
    """Relations that the user did not write out."""


def _parameters_of(written: dict[str, Any]) -> type[Relation]:
    if written.get("function"):
        return Custom
    kind = str(written.get("kind") or family_of(str(written.get("name") or "")))
    if kind in PRESETS:
        raise ValueError(f"the preset '{kind}' takes no keys. Write its name alone")
    if kind not in KINDS:
        remedy = suggest(kind, [*KINDS, *PRESETS])
        raise ValueError(f"'{kind}' is no built-in relation, and has no `function`. {remedy}")
    return KINDS[kind].parameters


def _class_name(relation: Any) -> str:
    return (_parameters_of(relation) if isinstance(relation, dict) else type(relation)).__name__


def _spelt_out(written: Any, parse: Callable[[Any], Relation]) -> list[Relation]:
    """One entry at a time, so that an error names the entry as the user counts it."""
    if isinstance(written, str) and written in PRESETS:
        return _Preset(level for own in PRESETS[written] for level in _spelt_out(own, parse))
    if isinstance(written, str):
        written = {"name": written}
    if not isinstance(written, dict):
        return [parse(written)]
    if isinstance(written.get("function"), str):
        written = {"name": written["function"].rpartition(":")[2], **written}
    return [parse(level) for level in each_level(written, _parameters_of(written))]


def _joined(entries: list[list[Relation]]) -> list[Relation]:
    """The user's own entry replaces a preset's ladder of the same name. mCE needs every
    corruption, so one whose name is taken gets another."""
    own = {r.family for entry in entries if not isinstance(entry, _Preset) for r in entry}
    taken = {r.family for entry in entries for r in entry if not isinstance(r, Corruption)}
    joined = []
    for entry in entries:
        for relation in entry:
            if isinstance(entry, _Preset) and isinstance(relation, Corruption):
                if relation.family in own | taken:
                    relation = relation.model_copy(
                        update={"name": relation.name.replace("@", "_c@")}
                    )
            elif isinstance(entry, _Preset) and relation.family in own:
                continue
            joined.append(relation)
    return joined


CLASSES = {kind.parameters.__name__: kind.parameters for kind in KINDS.values()}
CLASSES[Custom.__name__] = Custom
_TAGGED = tuple(Annotated[kind, Tag(name)] for name, kind in CLASSES.items())
_NO_RELATION = Discriminator(
    _class_name,
    custom_error_type="relation",
    custom_error_message="Input should be a relation's name or a mapping with `name`",
)
AnyRelation: Any = Annotated[Union[_TAGGED], _NO_RELATION, WrapValidator(_spelt_out)]  # noqa: UP007


class RelationsConfig(Settings):
    use: Annotated[list[AnyRelation], AfterValidator(_joined)] | None = None
    """Presets (`everyday`, `imagenet_c`), names, or mappings with `name` and parameters.
    A list as a parameter makes a ladder of
    levels. Default: the study's seven for images, and for text and tables the changes that
    keep the right answer."""
    strength: PositiveInt = 1
    """Test every ordering of 1 to this many distinct relations. Levels of one ladder never
    compose."""
    composites: list[str] | None = None
    """Test only these, such as `contrast+brightness`, instead of every ordering."""
    max_side: MaxSide = "auto"
    """Larger images shrink to this first, but never below what the model resizes them to. `auto`
    is 512 if the model resizes them, and otherwise keeps their size, as `null` does."""

    def for_modality(self, modality: str) -> Self:
        """The same settings with `use` spelt out and narrowed to one kind of input."""
        use = [relation for relation in self.use or [] if relation.modality in (modality, None)]
        is_everyday = {own["name"] for own in PRESETS["everyday"]} <= set(
            map(family_of, self.names)
        )
        if self.use is None or (is_everyday and not MODALITIES[modality].has_pixels):
            own = {relation.family for relation in use}
            use[:0] = [builtin(n) for n in MODALITIES[modality].default_relations if n not in own]
        if self.use and not use:
            raise MutamorphError(
                f"relations.use: none applies to {modality} inputs. Add one, or give the subject "
                "`relations` of its own."
            )
        narrowed = self.model_copy(update={"use": use})
        narrowed._check_composites()
        return narrowed

    def singles(self) -> Self:
        """Each relation alone."""
        return self.model_copy(update={"strength": 1, "composites": None})

    def without_expectations(self) -> Self:
        """What decides the follow-ups themselves, and what is measured of them."""
        use = [
            one.model_copy(
                update={"expect": one.direction and Expectation(not_lower=one.direction.watched)}
            )
            for one in self.use or []
        ]
        return self.model_copy(update={"use": use})

    def refuse_directions(self, step: str) -> None:
        for relation in (one for one in self.use or [] if one.direction):
            raise MutamorphError(
                f"{step} needs each follow-up's right answer, but '{relation.name}' expects only "
                "a direction. Test that relation in a subject of its own."
            )

    @property
    def watched(self) -> list[Watched]:
        """The classes or outputs that directions name."""
        named = (one.direction.watched for one in self.use or [] if one.direction)
        return list({repr(name): name for name in named}.values())

    @property
    def names(self) -> list[str]:
        return [relation.name for relation in self.use or []]

    @property
    def imagenet_crop(self) -> bool:
        """Whether images are cropped before any relation, as ImageNet-C's corruptions need."""
        return any(isinstance(relation, Corruption) for relation in self.use or [])

    @property
    def count(self) -> int:
        """Follow-ups for each source."""
        if self.composites is not None:
            return len(set(self.composites))
        return sum(composite_counts(self.names, self.strength))

    def _check_composites(self) -> None:
        if self.count > MOST_COMPOSITES:
            raise MutamorphError(
                f"relations.strength: {self.strength} over {len(self.names)} relations makes "
                f"{self.count:,} composites, and the limit is {MOST_COMPOSITES:,}. Lower it, use "
                "fewer relations, or list `composites`."
            )
        for composite in self.composites or []:
            steps = composite.split("+")
            for step in steps:
                if step not in self.names:
                    raise MutamorphError(
                        f"relations.composites: '{step}' is not among `relations.use`. "
                        + suggest(step, self.names)
                    )
            if len(set(map(family_of, steps))) < len(set(steps)):
                raise MutamorphError(
                    f"relations.composites: '{composite}' has two levels of one ladder. Keep one."
                )

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        uses = Counter(self.names)
        for own in self.names:
            name = family_of(own)
            if uses[own] > 1 or (own != name and name in uses):
                raise ValueError(
                    f"the relation '{name}' is used twice. Give one a new `name` and `kind: {name}`"
                )
        return self
