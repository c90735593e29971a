"""Settings of mutation analysis."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import Name, Settings, UserFile
from mutamorph.models.recipe import LayerName
from mutamorph.stages.mutation.mutants import OPERATORS, ORIGINAL, Mutant, checked_value

_DEFAULT_OPERATORS = ("TCL", "TRD", "TUD", "HLR", "HNE", "ARM")


class OperatorConfig(Settings):
    name: str
    """One of the 24 operators, such as TCL. The name alone may stand for the whole entry."""
    layers: list[LayerName] | None = Field(default=None, min_length=1)
    """The layers to mutate, as `named_modules()` names them. Left out, `search` decides."""
    values: list[str | float] | None = Field(default=None, min_length=1)
    """The values to try. Left out, `search` decides."""
    subjects: list[str] | None = None
    """The subjects that this entry is for. Left out, all of them."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, written: Any) -> Any:
        return {"name": written} if isinstance(written, str) else written

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name.upper() not in OPERATORS:
            raise ValueError(f"'{name}' is no operator. Choose from {', '.join(OPERATORS)}")
        return name.upper()

    @field_validator("layers")
    @classmethod
    def _layers_apply(cls, layers: Any, info: ValidationInfo) -> Any:
        if layers and "name" in info.data and not OPERATORS[info.data["name"]].per_layer:
            raise ValueError(f"{info.data['name']} concerns no layer. Remove `layers`")
        return layers

    @field_validator("values")
    @classmethod
    def _values_apply(cls, values: list[str | float] | None, info: ValidationInfo) -> Any:
        if values is None or "name" not in info.data:
            return values
        return [checked_value(info.data["name"], value) for value in values]


class KillingConfig(Settings):
    test: Literal["glm", "wilcoxon"] = "glm"
    """The test between original and mutant instances. Wilcoxon's pairs them by number."""
    alpha: float = Field(default=0.05, gt=0, lt=1)
    """A kill needs a two-sided p-value below this."""
    effect_size: float = Field(default=0.5, gt=0)
    """A kill needs the mutant to be worse by this many standard deviations (Cohen's d)."""


class WeakConfig(Settings):
    share: float = Field(default=0.5, gt=0, le=1)
    """The weak set is this share of the test set: the inputs that the guides find easiest."""
    confidence: float | None = Field(default=None, gt=0, le=1)
    """Replaces `share` for a classifier: the inputs on which every guide is this confident."""


class TrainedConfig(Settings):
    original: UserFile
    """A folder with one weights file for each instance trained without a fault."""
    control: UserFile | None = None
    """Further fault-free instances. Left out, a third of `original` is set aside."""
    mutants: dict[Name, UserFile] = Field(min_length=1)
    """A folder per fault, under any name. One such as ARM-conv2 also changes the layer."""

    @field_validator("mutants")
    @classmethod
    def _names_are_free(cls, mutants: dict[str, UserFile]) -> dict[str, UserFile]:
        for name in mutants:
            if name.lower() in (ORIGINAL, "control"):
                raise ValueError(f"'{name}' is no mutant. Move it out of `mutants`")
            Mutant.parse(name)
        return mutants


class MutationConfig(Settings):
    operators: list[OperatorConfig] = Field(
        default_factory=lambda: [OperatorConfig(name=name) for name in _DEFAULT_OPERATORS],
        min_length=1,
    )
    """The faults to inject, or `all` for all 24. Default: TCL, TRD, TUD, HLR, HNE and ARM."""
    search: Literal["single", "full"] = "single"
    """One typical mutant per operator, or every layer and value, with ranges bisected."""
    judges: int = Field(default=10, ge=3, le=1000)
    """Instances of each configuration that decide whether it is killed."""
    guides: int = Field(default=20, ge=1, le=1000)
    """Further instances, which pick the weak set and guide searches, and never judge."""
    killing: KillingConfig = Field(default_factory=KillingConfig)
    """When a mutant counts as killed."""
    weak: WeakConfig = Field(default_factory=WeakConfig)
    """The part of the test set that evolved inputs are added to."""
    drop_unstable: bool = False
    """Leaves an operator out of the score if a kill that it rests on has a power below 0.8."""
    trained: dict[str, TrainedConfig] = Field(default_factory=dict)
    """By subject, instances that you trained yourself. Nothing is then trained for it."""

    @field_validator("operators", mode="before")
    @classmethod
    def _all_operators(cls, written: Any) -> Any:
        return list(OPERATORS) if written in ("all", ["all"]) else written

    @model_validator(mode="after")
    def _a_kill_is_possible(self) -> Self:
        if self.killing.test == "wilcoxon" and self.judges < 5:
            raise ValueError("the Wilcoxon test needs 5 judges or more. Raise `judges`")
        return self

    def check_subjects(self, subjects: list[str]) -> None:
        named = [name for entry in self.operators for name in entry.subjects or []]
        for name in [*self.trained, *named]:
            if name not in subjects:
                raise ValueError(f"mutation: '{name}' is no subject. {suggest(name, subjects)}")
