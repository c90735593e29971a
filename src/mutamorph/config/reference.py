"""Writes the JSON schema and the page of keys from the config's definition (`make schema`)."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mutamorph.config.root import Config
from mutamorph.relations.kinds import KINDS, Custom, Relation
from mutamorph.relations.presets import PRESETS
from mutamorph.relations.settings import CLASSES

_INTRO = """# Config keys

Every key, generated from the config's definition by `make schema`.
[Configuration](configuration.md) says how they fit together.
"""


def generated_files() -> dict[Path, str]:
    schema = Config.model_json_schema()
    use = schema["$defs"]["RelationsConfig"]["properties"]["use"]["anyOf"][0]
    use["items"] = {"anyOf": [{"enum": [*PRESETS, *KINDS]}, *use["items"]["oneOf"]]}
    for name in CLASSES.keys() - {Custom.__name__}:
        fields = schema["$defs"][name]["properties"]
        for key in fields.keys() - Relation.model_fields.keys():
            fields[key] = {"anyOf": [fields[key], {"type": "array", "items": fields[key]}]}
    page = "\n".join([_INTRO, *_sections(schema, schema["$defs"], "", set()), *_relations()])
    return {
        Path("workflow/schemas/config.schema.json"): json.dumps(schema, indent=1) + "\n",
        Path("docs/keys.md"): page,
    }


def _sections(
    node: dict[str, Any], known: dict[str, Any], key: str, seen: set[str]
) -> Iterator[str]:
    rows = [_row(name, field, node) for name, field in node["properties"].items()]
    yield _table(f"`{key}`" if key else "Top level", rows)
    # A subject can replace these two, and they should stand under their own key.
    fields = sorted(
        node["properties"].items(), key=lambda pair: pair[0] not in ("relations", "validity")
    )
    for name, field in fields:
        for suffix, title in _nested(field):
            if title not in seen | CLASSES.keys() and "properties" in known[title]:
                seen.add(title)
                yield from _sections(known[title], known, f"{key}.{name}{suffix}".lstrip("."), seen)


def _nested(field: Any, suffix: str = "") -> Iterator[tuple[str, str]]:
    """The sections inside a field, each with what leads to it."""
    if not isinstance(field, dict):
        return
    if "$ref" in field:
        yield suffix, field["$ref"].rpartition("/")[2]
    for option in field.get("anyOf", []):
        yield from _nested(option, suffix)
    yield from _nested(field.get("items"), f"{suffix}[]")
    for named in (*field.get("patternProperties", {}).values(), field.get("additionalProperties")):
        yield from _nested(named, f"{suffix}.NAME")


def _relations() -> Iterator[str]:
    common = Relation.model_json_schema()
    custom = Custom.model_json_schema()
    rows = [_row(name, field, common) for name, field in custom["properties"].items()]
    yield _table("`relations.use[]`", rows)
    yield from _sections(common["$defs"]["Expectation"], {}, "relations.use[].expect", set())
    rows = [
        _row(f"{name}: {key}", field, {})
        for name, kind in KINDS.items()
        for key, field in kind.parameters.model_json_schema()["properties"].items()
        if key not in common["properties"]
    ]
    yield _table("Parameters of the built-in relations", rows)


def _row(name: str, field: dict[str, Any], parent: dict[str, Any]) -> str:
    default = field.get("default")
    shown = "" if default is None else f"`{json.dumps(default)}`"
    meaning = " ".join(field.get("description", "See its section.").split())
    options = [field, field.get("items", {}), *field.get("anyOf", [])]
    if choices := [choice for option in options for choice in option.get("enum", [])]:
        meaning += f" One of: {', '.join(f'`{choice}`' for choice in choices)}."
    cells = (f"`{name}`", "required" if name in parent.get("required", []) else shown, meaning)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(title: str, rows: list[str]) -> str:
    return "\n".join(
        [f"## {title}", "", "| Key | Default | Meaning |", "| --- | --- | --- |", *rows, ""]
    )


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
