"""AutoMR's 29 NumPy subjects, with the relations that each is known to obey."""

from typing import Any, NamedTuple

from mutamorph.config.programs import ProgramConfig


class Subject(NamedTuple):
    domain: list[list[float]]
    options: dict[str, Any] = {}  # noqa: RUF012


_WIDE, _POSITIVE, _SMALL, _UNIT = [[-10, 10]], [[0, 20]], [[-5, 5]], [[-1, 1]]
SUBJECTS = {
    **dict.fromkeys(
        ["sin", "cos", "tan", "exp", "log", "log10", "log1p", "sqrt"], Subject(_POSITIVE)
    ),
    **dict.fromkeys(["abs", "arctan", "arcsinh", "floor", "ceil", "round"], Subject(_WIDE)),
    **dict.fromkeys(["sinh", "cosh", "tanh"], Subject(_SMALL)),
    **dict.fromkeys(["arcsin", "arccos", "arctanh"], Subject(_UNIT)),
    "arccosh": Subject([[1, 20]]),
    **dict.fromkeys(["amax", "amin", "hypot"], Subject(_WIDE * 2)),
    "arctan2": Subject([[1, 20]] * 2),
    "power": Subject([[1, 5]] * 2),
    "sort": Subject(_POSITIVE * 3),
    "dot": Subject(_POSITIVE * 4, {"arguments": [2, 2]}),
    "array_equal": Subject(_POSITIVE * 4, {"arguments": [2, 2]}),
}


def config_of(name: str, **changes: Any) -> ProgramConfig:
    domain, options = SUBJECTS[name]
    return ProgramConfig(function=f"numpy:{name}", domain=domain, **options | changes)
