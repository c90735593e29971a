"""Where a subject's model comes from, and what it expects of an image."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from mutamorph.core.errors import suggest
from mutamorph.core.predictor import CAPABILITIES, Capability
from mutamorph.core.settings import CodeRef, Settings, UserFile

HUBS = ("torchvision", "timm", "hf", "builtin")
BUILTINS = ("small_cnn", "lenet5", "deepcrime_cnn", "head", "text_bag", "text_lstm", "table_mlp")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


class ModelSource(UserFile):
    """A hub's name, a factory or an exported file."""

    @property
    def kind(self) -> str:
        prefix = self.partition(":")[0]
        if prefix in HUBS:
            return prefix
        return {".pt2": "export", ".onnx": "onnx"}.get(Path(self).suffix.lower(), "factory")

    @property
    def name(self) -> str:
        return self.partition(":")[2] if self.kind in HUBS else str(self)

    def path(self) -> Path | None:
        if self.kind in HUBS:
            is_local = self.kind == "hf" and Path(self.name).is_dir()
            return Path(self.name) if is_local else None
        return CodeRef(self).path() if self.kind == "factory" else Path(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        source = super().parse(text)
        if source.kind == "builtin" and source.name not in BUILTINS:
            raise ValueError(f"'{text}' is unknown. {suggest(source.name, BUILTINS)}")
        if source.kind == "factory" and ":" not in source:
            raise ValueError(
                f"'{text}' is no model source. Name a function that builds the network "
                "(net.py:build) and put its state dict under `weights`, or use torchvision:NAME, "
                "timm:NAME, hf:NAME, a .pt2 file from torch.export.save, or an .onnx file"
            )
        return source


class ModelConfig(Settings):
    source: ModelSource
    """`FILE.py:FACTORY`, `torchvision:NAME`, `timm:NAME`, `hf:NAME`, `builtin:NAME`, or a
    `.pt2` or `.onnx` file."""
    weights: UserFile | None = None
    """A safetensors file or a saved state dict."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the factory or the hub's constructor."""
    pretrained: bool = True
    """`false` starts a hub's network from random weights, for `training`."""
    backbone: ModelSource | None = None
    """`builtin:head`: the pretrained network whose frozen features the head learns from."""
    outputs: Literal["auto", "logits", "probabilities"] = "auto"
    """What a classifier returns. `auto` finds out by probing it."""

    @property
    def capabilities(self) -> frozenset[Capability]:
        """Known before the model is built. An exported file only predicts."""
        return frozenset(["scores"] if self.source.kind in ("onnx", "export") else CAPABILITIES)

    def is_another_hub_than(self, source: ModelSource | None) -> bool:
        """If so, it brings its own preprocessing, and that of `source` must not replace it."""
        return self.source.kind in ("torchvision", "timm", "hf") and self.source != source

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.source == "builtin:head") != (self.backbone is not None):
            raise ValueError("`builtin:head` and `backbone` go together. Give both or neither")
        if self.weights and "training" not in self.capabilities:
            raise ValueError(f"{self.source} holds its own weights. Remove `weights`")
        return self


Size = PositiveInt | tuple[PositiveInt, PositiveInt]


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
