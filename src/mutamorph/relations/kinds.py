"""The table of relations: each one's parameters, and the function that applies it."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    StrictBool,
    StrictInt,
    StringConstraints,
    model_validator,
)

from mutamorph.core.expectation import Direction, Expectation
from mutamorph.core.settings import NAME_PATTERN, CodeRef, Settings, Share, one_of
from mutamorph.relations.presets import ALEXNET_ERRORS

Factor = Annotated[float, Field(ge=0, le=100)]
OddSize = Literal[3, 5, 7]


def family_of(name: str) -> str:
    return name.partition("@")[0]


class Relation(Settings):
    modality: ClassVar[str | None] = "image"
    name: Annotated[str, StringConstraints(pattern=rf"^{NAME_PATTERN}(@[1-9][0-9]*)?$")]
    """Its name in tables. With `kind`, any name."""
    kind: str | None = None
    """The built-in relation, to use one twice with other parameters."""
    expect: Expectation | None = None
    """How the output should change. Default: not at all."""
    levels: dict[str, list[JsonValue]] | None = Field(default=None, exclude=True)
    """Makes a ladder: the values of an argument, mildest first. A built-in relation also takes
    the list in place of the parameter's value."""
    varies: str | None = None
    """For one level of a ladder, such as `rotation@2`: the parameter that the ladder varies."""
    optional: bool = False
    """`true` says that it may not apply, as a change of colour does not to grey images. It is then
    skipped, where any other relation that changes too few inputs fails the gate."""

    @property
    def family(self) -> str:
        """Its ladder's name, or else its own."""
        return family_of(self.name)

    @property
    def level(self) -> int:
        return int(self.name.partition("@")[2] or 1)

    @property
    def direction(self) -> Direction | None:
        return self.expect.direction if self.expect else None

    @property
    def in_ladder(self) -> bool:
        return self.varies is not None

    @property
    def value(self) -> Any:
        """Of the parameter that its ladder varies. None outside a ladder."""
        return None if self.varies is None else self.parameters[self.varies]

    @property
    def parameters(self) -> dict[str, Any]:
        return {key: value for key, value in self if key not in Relation.model_fields}

    @model_validator(mode="after")
    def _level_is_whole(self) -> Self:
        if ("@" in self.name) != self.in_ladder:
            raise ValueError(
                f"'{self.name}': a ladder names its own levels. Write `name: {self.family}`, and "
                "give a parameter a list of values"
            )
        if self.in_ladder and self.varies not in self.parameters:
            raise ValueError(f"'{self.name}' has no parameter '{self.varies}' to vary")
        return self


class Plain(Relation):
    pass


class Rotation(Relation):
    degrees: float = 3
    """Anticlockwise, about the centre."""
    smooth: bool = False
    """Interpolates in images of up to 64 pixels a side, in which a small turn moves no pixel."""


class Perspective(Relation):
    tilt: float = Field(default=0.15, ge=0, le=0.9)
    """The share of its height that the right edge loses as it turns away."""


class Gamma(Relation):
    exponent: float = Field(default=0.8, ge=0.01, le=100)
    """Of values in [0, 1]. Below 1 brightens the shadows, and above 1 darkens them."""


class Hue(Relation):
    degrees: float = 20
    """Around the colour wheel: 120 turns red into green."""


class Defocus(Relation):
    radius: float = Field(default=2, gt=0, le=112)
    """Of the disc that a point becomes, in pixels at a shorter side of 224."""


class Motion(Relation):
    length: float = Field(default=6, gt=0, le=224)
    """Of the streak that a point becomes, in pixels at a shorter side of 224."""
    degrees: float = 0
    """The streak's direction, anticlockwise from the horizontal."""


class Pixelate(Relation):
    size: float = Field(default=2, ge=1)
    """Of a block, in pixels at a shorter side of 224."""


class Occlusion(Relation):
    share: Share = 0.05
    """The share of the area that a grey rectangle covers, at a random place."""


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


class Corruption(Relation):
    corruption: Annotated[str, one_of(ALEXNET_ERRORS)] = "gaussian_noise"
    """One of ImageNet-C's. With any of them, every image is first cropped to 224 pixels."""
    severity: int = Field(default=1, ge=1, le=5)
    """From 1 to 5."""


class TextRule(Relation):
    modality = "text"
    share: Share = 0.05
    """The share of the characters that changes."""


class TableRule(Relation):
    modality = "table"
    share: Share = 0.05
    """The share of the columns that changes."""


class Measurement(Relation):
    modality = "table"
    optional: bool = True
    size: PositiveFloat = 0.005
    """The largest change, or for `rounding` the largest step, as a share of a column's spread."""
    only: list[str] | None = None
    """The columns that it changes. Default: those that hold fractions."""


class ColumnChange(Relation):
    modality = "table"
    column: str
    """The one that changes. Without `times`, `add` or `set`, it takes another of its values."""
    times: float | None = None
    """Multiplies it."""
    add: float | None = None
    """Is added to it, after `times`."""
    set: StrictBool | StrictInt | float | str | None = None
    """Replaces it."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.set is not None and (self.times, self.add) != (None, None):
            raise ValueError("`set` replaces the value. Remove it, or `times` and `add`")
        return self


class TextEdit(Relation):
    modality = "text"
    optional: bool = True


class Slip(TextEdit):
    words: PositiveInt = 1
    """How many words of five letters or more get one slip each."""


class Phrase(TextEdit):
    phrase: str | None = Field(default=None, min_length=1)
    """Follows each text. Default: `(Sent from my phone)`, after English texts only."""


class Custom(Relation):
    modality = None
    function: CodeRef
    """Maps a uint8 NCHW tensor (or a list of texts, or a tensor of rows) to another. It may also
    be a transform of torchvision or albumentations, or the class of one."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the function or the class."""
    batched: bool = False
    """`true` promises that the function is not random and treats each input alone, so that it
    may get whole batches. Otherwise it gets one input at a time, under that source's seed."""
    map: CodeRef | None = None
    """For boxes and masks, if it moves pixels: a function of `height`, `width` and the `arguments`
    that returns the 2 x 3 or 3 x 3 matrix from a source's `(x, y, 1)` to the follow-up's."""

    @property
    def parameters(self) -> dict[str, Any]:
        return self.arguments


class Kind(NamedTuple):
    parameters: type[Relation]
    function: str
    """It takes a batch, then `seeds` if it is random, and the parameters by name."""
    map: str | None = None
    """If it moves or covers pixels, its function in `maps`."""


KINDS = {
    "rotation": Kind(
        Rotation, "mutamorph.relations.warps:rotation", "mutamorph.relations.maps:rotation"
    ),
    "brightness": Kind(Enhancement, "mutamorph.relations.pixels:brightness"),
    "sharpness": Kind(Enhancement, "mutamorph.relations.pixels:sharpness"),
    "contrast": Kind(Enhancement, "mutamorph.relations.pixels:contrast"),
    "blur": Kind(Window, "mutamorph.relations.pixels:blur"),
    "shear": Kind(Shear, "mutamorph.relations.warps:shear", "mutamorph.relations.maps:shear"),
    "translation": Kind(
        Translation, "mutamorph.relations.warps:translation", "mutamorph.relations.maps:translation"
    ),
    "hflip": Kind(Plain, "mutamorph.relations.warps:hflip", "mutamorph.relations.maps:hflip"),
    "vflip": Kind(Plain, "mutamorph.relations.warps:vflip", "mutamorph.relations.maps:vflip"),
    "scale": Kind(Scale, "mutamorph.relations.warps:scale", "mutamorph.relations.maps:scale"),
    "crop": Kind(Crop, "mutamorph.relations.warps:crop", "mutamorph.relations.maps:crop"),
    "noise": Kind(Noise, "mutamorph.relations.pixels:noise"),
    "saturation": Kind(Enhancement, "mutamorph.relations.pixels:saturation"),
    "bit_depth": Kind(BitDepth, "mutamorph.relations.pixels:bit_depth"),
    "jpeg": Kind(Jpeg, "mutamorph.relations.pixels:jpeg"),
    "erosion": Kind(Window, "mutamorph.relations.pixels:erosion"),
    "dilation": Kind(Window, "mutamorph.relations.pixels:dilation"),
    "fog": Kind(Fog, "mutamorph.relations.pixels:fog"),
    "perspective": Kind(
        Perspective, "mutamorph.relations.warps:perspective", "mutamorph.relations.maps:perspective"
    ),
    "gamma": Kind(Gamma, "mutamorph.relations.pixels:gamma"),
    "hue": Kind(Hue, "mutamorph.relations.pixels:hue"),
    "occlusion": Kind(
        Occlusion, "mutamorph.relations.pixels:occlusion", "mutamorph.relations.maps:occlusion"
    ),
    "defocus_blur": Kind(Defocus, "mutamorph.relations.optics:defocus_blur"),
    "motion_blur": Kind(Motion, "mutamorph.relations.optics:motion_blur"),
    "pixelate": Kind(Pixelate, "mutamorph.relations.optics:pixelate"),
    "corruption": Kind(Corruption, "mutamorph.relations.corruptions:corruption"),
    "identity": Kind(Plain, "mutamorph.relations.pixels:identity"),
    "keyboard_typo": Kind(Slip, "mutamorph.relations.spelling:keyboard_typo"),
    "swapped_letters": Kind(Slip, "mutamorph.relations.spelling:swapped_letters"),
    "case": Kind(TextEdit, "mutamorph.relations.spelling:case"),
    "punctuation": Kind(TextEdit, "mutamorph.relations.spelling:punctuation"),
    "spacing": Kind(TextEdit, "mutamorph.relations.spelling:spacing"),
    "unicode_forms": Kind(TextEdit, "mutamorph.relations.spelling:unicode_forms"),
    "contractions": Kind(TextEdit, "mutamorph.relations.wording:contractions"),
    "other_names": Kind(TextEdit, "mutamorph.relations.wording:other_names"),
    "other_places": Kind(TextEdit, "mutamorph.relations.wording:other_places"),
    "other_numbers": Kind(TextEdit, "mutamorph.relations.wording:other_numbers"),
    "appended_phrase": Kind(Phrase, "mutamorph.relations.wording:appended_phrase"),
    "measurement_noise": Kind(Measurement, "mutamorph.relations.table:measurement_noise"),
    "rounding": Kind(Measurement, "mutamorph.relations.table:rounding"),
    "column": Kind(ColumnChange, "mutamorph.relations.table:change_column"),
    "character_shuffle": Kind(TextRule, "mutamorph.relations.text:character_shuffle"),
    "character_replace": Kind(TextRule, "mutamorph.relations.text:character_replace"),
    "character_repeat": Kind(TextRule, "mutamorph.relations.text:character_repeat"),
    "discrete_replace": Kind(TableRule, "mutamorph.relations.table:discrete_replace"),
    "continuous_modify": Kind(TableRule, "mutamorph.relations.table:continuous_modify"),
}


def builtin(name: str) -> Relation:
    """A relation with its default parameters."""
    return KINDS[name].parameters(name=name)
