"""From what the user wrote to a checked config, or to a short error."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.settings import named_files

LOCAL_CONFIG = Path("mutamorph.yaml")
_THINGS_TO_TEST = ("subjects", "programs", "simulations")
_MOST_ERRORS = 3
_MOST_VALUES, _MOST_LEVELS = 100_000, 50


def load_config(written: Mapping[str, Any], bundle: Path, files: Sequence[Path] = ()) -> Config:
    """`written` is all that `files` and the command line say.

    Without `files` it adjusts `mutamorph.yaml`. If it names nothing to test, it adjusts the demo.
    """
    for file in files:
        read_yaml(file)  # Snakemake lets a repeated key pass.
    if not files and (local := local_config()):
        written = merge(read_yaml(local), written)
    if not any(key in written for key in _THINGS_TO_TEST):
        demo = _anchor(read_yaml(bundle / "config" / "config.yaml"), bundle)
        written = merge(demo, written)
    config = parse(Config, written)
    for key, path in named_files(config):
        if not path.exists() and not is_result(path, config):
            raise MutamorphError(
                f"{key}: '{path}' does not exist. Paths are relative to {Path.cwd()}."
            )
    return config


def local_config() -> Path | None:
    found = [path for path in (LOCAL_CONFIG, LOCAL_CONFIG.with_suffix(".yml")) if path.exists()]
    if len(found) > 1:
        raise MutamorphError(f"There are both {found[0]} and {found[1]}. Keep one.")
    return found[0] if found else None


def is_result(path: Path, config: Config) -> bool:
    """Whether a file lies in a subject's results, so that the run may have to make it first."""
    match Path(os.path.relpath(path)).parts:
        case ("results", name, "model.safetensors") if name in config.subjects:
            return config.subjects[name].is_trained_here
        case ("results", name, _, *_):
            return name in config.subjects
    return False


def parse[Parsed: BaseModel](section: type[Parsed], written: Mapping[str, Any]) -> Parsed:
    try:
        return section.model_validate(written)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so it goes first.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        lines = dict.fromkeys(_explain(detail, section, written) for detail in details)
        raise MutamorphError("\n".join(list(lines)[:_MOST_ERRORS])) from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            written = yaml.load(stream, _CarefulLoader) or {}
    except OSError as error:
        raise MutamorphError(f"{path}: {error.strerror}. Check the config file's path.") from None
    except yaml.YAMLError as error:
        raise MutamorphError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise MutamorphError(f"{path} is nested too deeply. Check its brackets.") from None
    if not isinstance(written, dict):
        raise MutamorphError(f"{path} must hold `key: value` lines. `mutamorph init` writes some.")
    return written


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if nested else value
    return merged


class _CarefulLoader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _measure(node, {})
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            kind, line = node.tag.rpartition(":")[2], node.start_mark.line + 1
            raise yaml.YAMLError(
                f"'{node.value:.40}' is no valid {kind} (line {line}). If it is text, quote it."
            ) from None


def _measure(node: yaml.Node, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The values and levels of a node with its aliases written out, which must be few."""
    if isinstance(node, yaml.ScalarNode):
        return 1, 0
    if id(node) not in known:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated([key for key, _ in children if isinstance(key, yaml.ScalarNode)])
            children = [child for pair in children for child in pair]
        sizes = [(1, 0), *(_measure(child, known) for child in children)]
        count, levels = sum(n for n, _ in sizes), 1 + max(n for _, n in sizes)
        if levels > _MOST_LEVELS:
            raise RecursionError
        if count > _MOST_VALUES:
            raise yaml.YAMLError(
                f"with its aliases written out it holds over {_MOST_VALUES:,} values "
                f"(line {node.start_mark.line + 1}). Shorten it."
            )
        known[id(node)] = count, levels
    return known[id(node)]


def _refuse_repeated(keys: list[yaml.ScalarNode]) -> None:
    """PyYAML keeps the last of two equal keys, which would silently drop a subject."""
    seen = set()
    for key in keys:
        if key.value in seen:
            raise yaml.YAMLError(
                f"'{key.value}' is used twice (line {key.start_mark.line + 1}). Keep one."
            )
        seen.add(key.value)


def _anchor(value: Any, bundle: Path) -> Any:
    """The demo's example files lie beside the Snakefile, wherever the user runs it."""
    if isinstance(value, dict):
        return {key: _anchor(item, bundle) for key, item in value.items()}
    if isinstance(value, list):
        return [_anchor(item, bundle) for item in value]
    if isinstance(value, str) and value.startswith("resources/examples/"):
        return f"{bundle}/{value}"
    return value


def _explain(detail: ErrorDetails, section: type[BaseModel], written: Any) -> str:
    key = _dotted(detail, written)
    if detail["type"] == "extra_forbidden":
        return (
            f"{key}: unknown key. {suggest(str(detail['loc'][-1]), _keys_beside(detail, section))}"
        )
    if detail["type"] == "missing":
        return f"{key}: this key is required. Add it."
    if detail["type"] == "value_error":
        return f"{key or 'config'}: {detail['msg'].removeprefix('Value error, ').rstrip('.')}."
    wanted = (
        "Input should be a mapping of keys" if detail["type"] == "model_type" else detail["msg"]
    )
    return f"{key}: {wanted.removeprefix('Input ')}, but is {detail['input']!r:.80}."


def _dotted(detail: ErrorDetails, written: Any) -> str:
    """The key as the user wrote it, without pydantic's names for the branches of a union."""
    key = ""
    for part in detail["loc"]:
        if isinstance(written, list) and isinstance(part, int):
            key, written = f"{key}[{part}]", written[part]
        elif isinstance(written, Mapping) and part in written:
            key, written = f"{key}.{part}", written[part]
    if detail["type"] == "missing":
        key += f".{detail['loc'][-1]}"
    return key.lstrip(".")


def _keys_beside(detail: ErrorDetails, section: type[BaseModel]) -> list[str]:
    schema = section.model_json_schema()

    def branches(node: Any) -> list[dict[str, Any]]:
        if not isinstance(node, dict):
            return []
        if "$ref" in node:
            return branches(schema["$defs"][node["$ref"].rpartition("/")[2]])
        options = node.get("anyOf") or node.get("oneOf")
        return [leaf for option in options for leaf in branches(option)] if options else [node]

    def child(node: dict[str, Any], part: str | int) -> Any:
        any_name = next(iter(node.get("patternProperties", {}).values()), None)
        named = node.get("properties", {}).get(part)
        return named or node.get("items") or any_name or node.get("additionalProperties")

    nodes = branches(schema)
    for part in detail["loc"][:-1]:
        # A part is a key, or else pydantic's name for a branch of a union.
        below = [leaf for node in nodes for leaf in branches(child(node, part))]
        nodes = below or [node for node in nodes if node.get("title") == part] or nodes
    return [key for node in nodes for key in node.get("properties", {})]
