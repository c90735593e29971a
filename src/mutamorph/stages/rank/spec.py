"""What is measured of each input, with every `auto` settled. It is saved beside the ranker."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.rank.settings import FeatureConfig, Group

# Multiplications of one pass. Up to these, PRIMA takes about 50 ms an input on one CPU core.
_MOST_PRODUCTS = {"full": 10**6, "light": 10**7}
_MODEL_FILES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".pt2", ".onnx")


class FeatureSpec(BaseModel):
    seed: int
    groups: list[Group]
    prima: Literal["full", "light"] | None
    """`None`: PRIMA's own rules are not run."""
    model_mutants: int
    input_mutants: int
    patch_size: int | None
    own_mutants: list[str]
    weights: str | None = None
    """A hash of the model that it is for. Version 0.1 stored none."""
    matching: dict[str, Any] = {}
    """The user's `thresholds` and `min_iou`, for boxes and masks."""


def make_spec(
    config: FeatureConfig, modality: str, products: int | None, mutants: list[str], seed: int
) -> FeatureSpec:
    """`products` is the cost of one pass, or `None` for a model whose layers are hidden."""
    prima = config.prima
    setting: str | None = prima.setting
    if "prima" not in config.features:
        setting = None
    elif setting == "auto":
        affordable = (
            name for name, most in _MOST_PRODUCTS.items() if products and products <= most
        )
        is_needed = config.features == ["prima"] or prima != type(prima)()
        setting = next(affordable, "light" if is_needed else None)
        setting = "full" if prima.patch_size else setting
    per_rule = prima.model_mutants
    if per_rule is None:
        per_rule = 100 if setting == "full" else 25
    return FeatureSpec(
        seed=seed,
        groups=[group for group in config.features if group != "prima" or setting or mutants],
        prima=setting,
        model_mutants=per_rule if setting and products else 0,
        input_mutants=prima.input_mutants or (40 if modality == "image" else 50),
        patch_size=prima.patch_size,
        own_mutants=[str(file) for path in mutants for file in _model_files(Path(path))],
    )


def _model_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in _MODEL_FILES]
    if not files:
        raise MutamorphError(
            f"ranking.subjects: the folder of mutants '{path}' holds no weights file. "
            f"Add some ({', '.join(_MODEL_FILES)}), or remove it from the config."
        )
    return files
