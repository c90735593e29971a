"""The relations to apply, and their parameters."""

from math import perm
from typing import Annotated, Any, ClassVar, Literal, Self, Union

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from mutamorph.config.base import CodeRef, Section
from mutamorph.config.data import Modality
from mutamorph.errors import MutamorphError, suggest

MOST_COMPOSITES = 200_000
Share = Annotated[float, Field(gt=0, le=1)]
Factor = Annotated[float, Field(ge=0, le=100)]
OddSize = Literal[3, 5, 7]


class Expectation(Section):
    scale: float | list[float] = 1
    """Regression: the source's output is multiplied by this, or by one number an output."""
    offset: float | list[float] = 0
    """Regression: and then this is added."""
    swap: list[tuple[str | int, str | int]] = Field(default_factory=list)
    """Pairs of classes, by name or index, that trade places."""


class Relation(Section):
    modality: ClassVar[Modality | None] = "image"
    name: str = Field(pattern=r"^\w[\w.-]*$")
    """Its name in tables. With `kind`, any name."""
    kind: str | None = None
    """The built-in relation, to use one twice with other parameters."""
    expect: Expectation | None = None
    """How the output should change. Default: not at all."""


class Plain(Relation):
    pass


class Rotation(Relation):
    degrees: float = 3
    """Anticlockwise, about the centre."""


class Enhancement(Relation):
    factor: Factor = 0.8
    """1 changes nothing."""


class Window(Relation):
    size: OddSize = 3
    """The side of the window in pixels."""


class Shear(Relation):
    factor: float = 0.1
    """Pixels to the left for each row down."""


class Translation(Relation):
    x: int = 1
    """Pixels to the left."""
    y: int = 1
    """Pixels up."""


class Scale(Relation):
    factor: float = Field(default=0.9, ge=0.01, le=100)
    """Zoom about the centre; below 1 leaves a black border."""


class Crop(Relation):
    share: Share = 0.9
    """The share of each side that is kept, at a random place, and enlarged again."""


class Noise(Relation):
    sigma: PositiveFloat = 0.02
    """The Gaussian noise's deviation, as a share of the full range."""


class BitDepth(Relation):
    bits: int = Field(default=5, ge=1, le=8)
    """The bits that each value keeps."""


class Jpeg(Relation):
    quality: int = Field(default=75, ge=1, le=100)
    """Pillow's quality setting."""


class Fog(Relation):
    density: Share = 0.3
    """How far the thickest patch moves towards white."""


class TextRule(Relation):
    modality = "text"
    share: Share = 0.05
    """The share of the characters that changes."""


class TableRule(Relation):
    modality = "table"
    share: Share = 0.05
    """The share of the columns that changes."""


class Custom(Relation):
    modality = None
    function: CodeRef
    """Maps a uint8 NCHW tensor (or a list of texts, or a tensor of rows) to another."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the function."""
    batched: bool = False
    """`true` promises that the function is not random and treats each input alone, so that it
    may get whole batches. Otherwise it gets one input at a time, under that source's seed."""


KINDS: dict[str, type[Relation]] = {
    "rotation": Rotation,
    "brightness": Enhancement,
    "sharpness": Enhancement,
    "contrast": Enhancement,
    "blur": Window,
    "shear": Shear,
    "translation": Translation,
    "hflip": Plain,
    "vflip": Plain,
    "scale": Scale,
    "crop": Crop,
    "noise": Noise,
    "saturation": Enhancement,
    "bit_depth": BitDepth,
    "jpeg": Jpeg,
    "erosion": Window,
    "dilation": Window,
    "fog": Fog,
    "identity": Plain,
    "character_shuffle": TextRule,
    "character_replace": TextRule,
    "character_repeat": TextRule,
    "discrete_replace": TableRule,
    "continuous_modify": TableRule,
}
STUDY_RELATIONS = list(KINDS)[:7]


def _spelt_out(written: Any) -> Any:
    if isinstance(written, str):
        written = {"name": written}
    if isinstance(written, dict) and not written.get("function"):
        kind = str(written.get("kind") or written.get("name") or "")
        if kind not in KINDS:
            remedy = suggest(kind, KINDS)
            raise ValueError(f"'{kind}' is no built-in relation, and has no `function`. {remedy}")
    return written


def _class_name(relation: Any) -> str | None:
    if not isinstance(relation, dict):
        return type(relation).__name__
    if relation.get("function"):
        return Custom.__name__
    return KINDS[relation.get("kind") or relation["name"]].__name__


CLASSES: dict[str, type[Relation]] = {kind.__name__: kind for kind in KINDS.values()}
CLASSES["Custom"] = Custom
_TAGGED = tuple(Annotated[kind, Tag(name)] for name, kind in CLASSES.items())
_NO_RELATION = Discriminator(
    _class_name,
    custom_error_type="relation",
    custom_error_message="Input should be a relation's name or a mapping with `name`",
)
AnyRelation: Any = Annotated[Union[_TAGGED], _NO_RELATION, BeforeValidator(_spelt_out)]  # noqa: UP007


class RelationsConfig(Section):
    use: list[AnyRelation] | None = None
    """Names, or mappings with `name` and parameters. Default: the study's seven for images, and
    every rule for text or tables."""
    strength: PositiveInt = 1
    """Test every ordering of 1 to this many distinct relations."""
    composites: list[str] | None = None
    """Test only these, such as `contrast+brightness`, instead of every ordering."""
    max_side: PositiveInt | None = 512
    """Larger images shrink to this first. `null` keeps their size."""

    def for_modality(self, modality: Modality) -> Self:
        """The same settings with `use` spelt out and narrowed to one kind of input."""
        if self.use is None:
            own = [name for name, kind in KINDS.items() if kind.modality == modality]
            names = STUDY_RELATIONS if modality == "image" else own
            use = [KINDS[name](name=name) for name in names]
        else:
            use = [relation for relation in self.use if relation.modality in (modality, None)]
        if self.use and not use:
            raise MutamorphError(
                f"relations.use: none applies to {modality} inputs. Add one, or give the subject "
                "`relations` of its own."
            )
        narrowed = self.model_copy(update={"use": use})
        narrowed._check_composites()
        return narrowed

    def without_expectations(self) -> Self:
        """What decides the follow-ups themselves."""
        use = [relation.model_copy(update={"expect": None}) for relation in self.use or []]
        return self.model_copy(update={"use": use})

    @property
    def names(self) -> list[str]:
        return [relation.name for relation in self.use or []]

    @property
    def count(self) -> int:
        """Follow-ups for each source."""
        if self.composites is not None:
            return len(set(self.composites))
        singles = len(self.names)
        return sum(perm(singles, k) for k in range(1, min(self.strength, singles) + 1))

    def _check_composites(self) -> None:
        if self.count > MOST_COMPOSITES:
            raise MutamorphError(
                f"relations.strength: {self.strength} over {len(self.names)} relations makes "
                f"{self.count:,} composites, and the limit is {MOST_COMPOSITES:,}. Lower it, use "
                "fewer relations, or list `composites`."
            )
        for composite in self.composites or []:
            for step in composite.split("+"):
                if step not in self.names:
                    raise MutamorphError(
                        f"relations.composites: '{step}' is not among `relations.use`. "
                        + suggest(step, self.names)
                    )

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        for name in self.names:
            if self.names.count(name) > 1:
                raise ValueError(
                    f"the relation '{name}' is used twice. Give one a new `name` and `kind: {name}`"
                )
        return self
