"""What every part of the config is made of."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, core_schema

NAME_PATTERN = r"\w[\w.-]*"
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$")]
"""Safe as a file name and as a wildcard."""
Share = Annotated[float, Field(gt=0, le=1)]


def one_of(names: Iterable[str]) -> GetPydanticSchema:
    """Limits a text to the rows of a table: `Annotated[str, one_of(TASKS)]`."""
    return GetPydanticSchema(lambda _type, _handler: core_schema.literal_schema(list(names)))


class Settings(BaseModel):
    """A mapping of the config. The docstring under a field becomes its line in the schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="wrap")
    @classmethod
    def _takes_no_bool_for_a_number(cls, written: Any, parse: Callable[[Any], Self]) -> Self:
        """YAML reads `yes` and `on` as true, which pydantic would take for 1."""
        parsed = parse(written)
        if isinstance(written, dict) and (slips := list(_bools_as_numbers(written, vars(parsed)))):
            raise ValidationError.from_exception_data(cls.__name__, slips)
        return parsed


def _bools_as_numbers(written: Any, parsed: Any, key: tuple = ()) -> Iterator[InitErrorDetails]:
    if isinstance(written, bool):
        inner = list(parsed.values()) if isinstance(parsed, dict) else parsed
        values = inner if isinstance(inner, list | tuple) else [inner]
        if any(type(value) in (int, float) for value in values):
            yield InitErrorDetails(type="float_type", loc=key, input=written)
    elif isinstance(written, dict) and isinstance(parsed, dict):
        for name in (name for name in written if name in parsed):
            yield from _bools_as_numbers(written[name], parsed[name], (*key, name))
    elif isinstance(written, list | tuple) and isinstance(parsed, list | tuple):
        for index, pair in enumerate(zip(written, parsed, strict=False)):
            yield from _bools_as_numbers(*pair, (*key, index))


class UserFile(str):
    """A file or folder that must exist before any job, and whose edits rerun its rules."""

    def path(self) -> Path | None:
        return Path(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(Path(text).expanduser() if text.startswith("~") else text)

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> core_schema.CoreSchema:
        text = core_schema.str_schema(min_length=1)

        def parsed(value: Any, as_text: Callable[[Any], str]) -> UserFile:
            return value if isinstance(value, cls) else cls.parse(as_text(value))

        return core_schema.no_info_wrap_validator_function(parsed, text)


class CodeRef(UserFile):
    """`FILE.py:NAME` or `module:NAME`. Local modules that it imports are followed too."""

    def path(self) -> Path | None:
        home = self.rpartition(":")[0]
        if home.endswith(".py"):
            return Path(home)
        local = Path(*home.split("."))
        candidates = (Path(f"{local}.py"), local / "__init__.py")
        return next((path for path in candidates if path.is_file()), None)

    @classmethod
    def parse(cls, text: str) -> Self:
        home, _, name = text.rpartition(":")
        if not home or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"'{text}' names no function. Write FILE.py:NAME or module:NAME")
        return super().parse(text)


def named_files(value: Any, key: str = "") -> Iterator[tuple[str, Path]]:
    """Every file that a part of the config names, with its dotted key."""
    if isinstance(value, UserFile):
        if path := value.path():
            yield key, path
    elif isinstance(value, BaseModel | dict):
        for name, item in dict(value).items():
            yield from named_files(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from named_files(item, f"{key}[{index}]")
