"""Where a subject's model comes from, and what it expects of an image."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from mutamorph.core.errors import suggest
from mutamorph.core.predictor import Capability
from mutamorph.core.settings import CodeRef, Settings, UserFile
from mutamorph.models.kinds import BUILTINS, SOURCES


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


class ModelSource(UserFile):
    """A hub's name, a factory or an exported file."""

    @property
    def kind(self) -> str:
        """Its row in `SOURCES`."""
        named = (name for name, kind in SOURCES.items() if self.partition(":")[0] == kind.prefix)
        files = (name for name, kind in SOURCES.items() if Path(self).suffix.lower() == kind.suffix)
        return next(named, None) or next(files, "factory")

    @property
    def name(self) -> str:
        return self.partition(":")[2] if SOURCES[self.kind].prefix else str(self)

    def path(self) -> Path | None:
        if SOURCES[self.kind].prefix:
            is_local = self.kind == "hf" and Path(self.name).is_dir()
            return Path(self.name) if is_local else None
        return Path(self) if SOURCES[self.kind].suffix else CodeRef(self).path()

    @classmethod
    def parse(cls, text: str) -> Self:
        source = super().parse(text)
        if source.kind == "builtin" and source.name not in BUILTINS:
            raise ValueError(f"'{text}' is unknown. {suggest(source.name, BUILTINS)}")
        if source.kind == "factory" and ":" not in source:
            raise ValueError(
                f"'{text}' is no model source. Name a function that builds the network "
                "(net.py:build) and put its state dict under `weights`, or use torchvision:NAME, "
                "timm:NAME, hf:NAME, a .pt2 file from torch.export.save, an .onnx file, or "
                "XGBoost's .json. A factory may also load and return a pickled estimator"
            )
        return source


class ModelConfig(Settings):
    source: ModelSource
    """`FILE.py:FACTORY`, `torchvision:NAME`, `timm:NAME`, `hf:NAME`, `builtin:NAME`, a
    `.pt2` or `.onnx` file, or XGBoost's `.json` or `.ubj`."""
    weights: UserFile | None = None
    """A safetensors file or a saved state dict."""
    weights_key: str | None = Field(default=None, min_length=1)
    """Where `weights` holds several sets, such as plain and EMA ones: the key or prefix of one."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the factory or the hub's constructor."""
    pretrained: bool = True
    """`false` starts a hub's network from random weights, for `training`."""
    backbone: ModelSource | None = None
    """`builtin:head`: the pretrained network whose frozen features the head learns from."""
    output: NonNegativeInt | str | None = None
    """Where the model returns several things: the position, from 0, or the name of its scores."""
    outputs: Literal["auto", "logits", "probabilities"] = "auto"
    """What a classifier returns. `auto` finds out by probing it."""
    precision: Literal["float32", "bfloat16", "float16"] | None = None
    """What a float32 network computes in when it is tested, by `torch.autocast`. By default it
    runs as it was loaded, and float32 is then exact."""

    @property
    def capabilities(self) -> frozenset[Capability]:
        """Known before the model is built."""
        return SOURCES[self.source.kind].capabilities

    @property
    def brings_preprocessing(self) -> bool:
        return SOURCES[(self.backbone or self.source).kind].is_hub

    def is_another_hub_than(self, source: ModelSource | None) -> bool:
        """If so, it brings its own preprocessing, and that of `source` must not replace it."""
        return SOURCES[self.source.kind].is_hub and self.source != source

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.source == "builtin:head") != (self.backbone is not None):
            raise ValueError("`builtin:head` and `backbone` go together. Give both or neither")
        if self.weights and "training" not in self.capabilities:
            raise ValueError(f"{self.source} holds its own weights. Remove `weights`")
        if self.weights_key and not self.weights:
            raise ValueError("`weights_key` picks from `weights`. Add that file, or remove the key")
        return self


Size = PositiveInt | tuple[PositiveInt, PositiveInt]


class InputSize(NamedTuple):
    resized: int | None
    """The shorter side that an image needs for its resizing, or None if it is not resized."""
    taken: int
    """The longer side of what the model then gets, or 0 if that is the image as it is."""


class PreprocessConfig(Settings):
    """A key that is left out keeps a hub model's own value, but `resize` drops its crop."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "string"]})

    function: CodeRef | None = None
    """`FILE.py:NAME`: your function or `Compose`, from one image to the model's input. It replaces
    the keys below. `preprocess: FILE.py:NAME` says the same."""
    resize: Size | None = None
    """The shorter side, or `[height, width]`."""
    crop: Size | None = None
    """The side, or `[height, width]`, of a centre crop."""
    interpolation: Literal["bilinear", "bicubic", "nearest"] | None = None
    """How to resize. Default: bilinear."""
    mean: Annotated[list[float], BeforeValidator(_as_list), Field(min_length=1)] | None = None
    """Subtracted from values in [0, 1]: one number, or one a channel."""
    std: Annotated[list[PositiveFloat], BeforeValidator(_as_list), Field(min_length=1)] | None = (
        None
    )
    """Divides the result."""
    channels: Literal[1, 3] | None = None
    """The channels that the model takes, where its first convolution does not tell."""

    @property
    def written(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None}

    @property
    def input_size(self) -> InputSize:
        resized, cropped = (
            max(size) if isinstance(size, tuple) else size for size in (self.resize, self.crop)
        )
        return InputSize(resized, cropped or resized or 0)

    @staticmethod
    def halve(margin: int) -> int:
        """What a centre crop leaves before it, as in torchvision."""
        return round(margin / 2)

    def over(self, defaults: "PreprocessConfig") -> "PreprocessConfig":
        own_geometry = {"crop": None} if self.resize else {}
        return defaults.model_copy(update=own_geometry | self.written)

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, written: Any) -> Any:
        return {"function": written} if isinstance(written, str) else written

    @model_validator(mode="after")
    def _function_stands_alone(self) -> Self:
        if self.function and (others := sorted(self.written.keys() - {"function", "channels"})):
            raise ValueError(f"`function` does all the preprocessing. Remove `{others[0]}`")
        return self


class ProcessorSteps(PreprocessConfig):
    """Those of a Hugging Face processor, which rounds a crop's odd margin down."""

    @staticmethod
    def halve(margin: int) -> int:
        return margin // 2
