"""The 24 operators of DeepCrime, and the names of their mutants. Imports nothing heavy."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Self

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.models.recipe import LOSSES

ORIGINAL = "original"
CONTROL = "control"

Value = str | float | None
Number = Literal["percent", "count", "positive", "rate"]

ACTIVATIONS = (
    *("sigmoid", "elu", "softmax", "selu", "softplus", "softsign", "relu", "tanh"),
    *("hard_sigmoid", "exponential", "linear"),
)
PENALTIES = ("l1_l2", "l1", "l2")
INITIALISERS = (
    *("ones", "zeros", "random_normal", "truncated_normal", "random_uniform", "orthogonal"),
    *(f"{who}_{form}" for who in ("lecun", "glorot", "he") for form in ("normal", "uniform")),
)
OPTIMIZERS = ("sgd", "rmsprop", "adagrad", "adam", "adamax", "nadam")


@dataclass(frozen=True)
class Operator:
    fault: str
    """In plain words, with places for the layer and the value."""
    values: tuple[str | float, ...] = ()
    """What an exhaustive search tries. A single search takes the first that is a change."""
    number: Number | None = None

    @property
    def per_layer(self) -> bool:
        return "{layer}" in self.fault

    @property
    def takes_value(self) -> bool:
        return "{value}" in self.fault


OPERATORS = {
    "TCL": Operator("{value}% of the most frequent class has a wrong label", number="percent"),
    "TRD": Operator("{value}% of the training data is missing", number="percent"),
    "TUD": Operator("{value}% of each rare class is missing", number="percent"),
    "TAN": Operator("{value}% of the training inputs are noisy", number="percent"),
    "TCO": Operator(
        "{value}% of the most frequent class appears again under another label", number="percent"
    ),
    "HBS": Operator("the batch size is {value}", (512, 256, 64, 32), "count"),
    "HLR": Operator("the learning rate is only {value}", number="positive"),
    "HNE": Operator("the number of epochs is only {value}", number="count"),
    "HDB": Operator("the whole training set is one batch"),
    "ACH": Operator("the activation of {layer} is {value}", ACTIVATIONS),
    "ARM": Operator("{layer} has lost its activation"),
    "AAL": Operator("{layer} has gained the activation {value}", ACTIVATIONS[:-1]),
    "RAW": Operator("{layer} has gained the weight penalty {value}", PENALTIES),
    "RCW": Operator("{layer} has another weight penalty"),
    "RRW": Operator("{layer} has lost its weight penalty"),
    "RCD": Operator("the dropout rate of {layer} is {value}", (0.75, 0.125, 0.25, 1.0), "rate"),
    "RCP": Operator("the patience of early stopping is only {value}", number="count"),
    "WCI": Operator("{layer} is initialised with {value}", INITIALISERS),
    "WAB": Operator("{layer} has gained a bias"),
    "WRB": Operator("{layer} has lost its bias"),
    "LCH": Operator("the loss is {value}", LOSSES),
    "OCH": Operator("the optimiser is {value}, at its default settings", OPTIMIZERS),
    "OCG": Operator("gradients are clipped at {value}", number="positive"),
    "VRM": Operator("validation data is withheld, so training never stops early"),
}

_NUMBERS = {
    "percent": ("a percentage above 0 and up to 100", lambda x: 0 < x <= 100),
    "count": ("a whole number of at least 1", lambda x: x >= 1 and x == int(x)),
    "positive": ("a number above 0", lambda x: x > 0),
    "rate": ("a rate from 0 to 1", lambda x: 0 <= x <= 1),
}


def checked_value(operator: str, value: str | float) -> str | float:
    """`value` as the operator takes it, or an error that says what it takes."""
    kind = OPERATORS[operator]
    if not kind.takes_value:
        raise MutamorphError(f"{operator} takes no value. Remove `values`")
    if kind.number is None:
        name = str(value).lower()
        if name not in kind.values:
            choices = map(str, kind.values)
            raise MutamorphError(f"{operator} has no value '{value}'. {suggest(name, choices)}")
        return name
    wanted, allows = _NUMBERS[kind.number]
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and allows(number)):
        raise MutamorphError(f"{operator} takes {wanted}, not '{value}'")
    if operator == "TRD" and number == 100:
        raise MutamorphError("TRD at 100 leaves no training data. Use 99 or less")
    return number


@dataclass(frozen=True)
class Mutant:
    """A training recipe with one fault. Without a known operator, it injects none."""

    operator: str
    layer: str | None = None
    value: Value = None

    @classmethod
    def parse(cls, name: str) -> Self:
        """Reads `OPERATOR[-layer][-value]`. Any other name stands for itself."""
        operator, _, rest = name.partition("-")
        if operator not in OPERATORS:
            return cls(name)
        kind = OPERATORS[operator]
        layer, _, value = rest.rpartition("-") if kind.takes_value else (rest, "", "")
        if bool(layer) != kind.per_layer or bool(value) != kind.takes_value:
            form = operator + "-LAYER" * kind.per_layer + "-VALUE" * kind.takes_value
            raise MutamorphError(f"'{name}' names no mutant. Write {form}.")
        return cls(operator, layer or None, checked_value(operator, value) if value else None)

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.operator, self.layer, self.value_text]))

    @property
    def value_text(self) -> str | None:
        if self.value is None or isinstance(self.value, str):
            return self.value
        # An exponent would put a hyphen in the name.
        return f"{Decimal(repr(float(self.value))).normalize():f}"

    def describe(self) -> str:
        if self.operator in OPERATORS:
            return OPERATORS[self.operator].fault.format(layer=self.layer, value=self.value_text)
        fault_free = {ORIGINAL: "no fault", CONTROL: "no fault: the original, trained again"}
        return fault_free.get(self.operator, self.operator)
