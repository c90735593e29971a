"""The tables of model sources and of built-in networks. Importing this loads no torch."""

from typing import NamedTuple

from mutamorph.core.predictor import CAPABILITIES, Capability


class SourceKind(NamedTuple):
    build: str
    """A function from a `Request` to a `Built`."""
    prefix: str | None = None
    """A source of this kind is written `PREFIX:NAME`."""
    suffix: str | None = None
    """Or it is a file with this suffix."""
    capabilities: frozenset[Capability] = frozenset(CAPABILITIES)
    is_hub: bool = False
    """A hub's model brings its own weights, class names and preprocessing."""


_PREDICTS: frozenset[Capability] = frozenset(["scores"])

SOURCES = {
    "factory": SourceKind("mutamorph.models.networks.sources:from_factory"),
    "builtin": SourceKind("mutamorph.models.networks.sources:from_builtin", "builtin"),
    "torchvision": SourceKind(
        "mutamorph.models.networks.hubs:from_torchvision", "torchvision", is_hub=True
    ),
    "timm": SourceKind("mutamorph.models.networks.hubs:from_timm", "timm", is_hub=True),
    "hf": SourceKind("mutamorph.models.networks.huggingface:from_hf", "hf", is_hub=True),
    "export": SourceKind(
        "mutamorph.models.networks.exported:from_export", suffix=".pt2", capabilities=_PREDICTS
    ),
    "onnx": SourceKind(
        "mutamorph.models.networks.exported:from_onnx", suffix=".onnx", capabilities=_PREDICTS
    ),
    **{
        f"xgboost{suffix}": SourceKind(
            "mutamorph.models.networks.sources:from_xgboost", suffix=suffix, capabilities=_PREDICTS
        )
        for suffix in (".json", ".ubj")
    },
}


class Builtin(NamedTuple):
    build: str
    """A function from a `Blueprint` and `model.arguments` to a module."""
    modality: str = "image"


BUILTINS = {
    "small_cnn": Builtin("mutamorph.models.networks.builtin:small_cnn"),
    "lenet5": Builtin("mutamorph.models.networks.builtin:lenet5"),
    "deepcrime_cnn": Builtin("mutamorph.models.networks.builtin:deepcrime_cnn"),
    "head": Builtin("mutamorph.models.networks.head:Headed"),
    "text_bag": Builtin("mutamorph.models.networks.builtin:TextBag", "text"),
    "text_lstm": Builtin("mutamorph.models.networks.builtin:TextLstm", "text"),
    "table_mlp": Builtin("mutamorph.models.networks.builtin:table_mlp", "table"),
}
