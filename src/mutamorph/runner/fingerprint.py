"""Makes reruns exact. Snakemake sees neither imported modules nor edits inside a folder."""

import ast
import json
import re
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from mutamorph.core.settings import named_files
from mutamorph.core.stamps import stamp
from mutamorph.runner.bundle import BUNDLE, PACKAGE


def fingerprinted(script: str, values: dict[str, Any]) -> dict[str, Any]:
    """A rule's one param: `values` as plain data, and digests of its code and the files named."""
    imported = _with_imports(BUNDLE / "scripts" / f"{script}.py", (PACKAGE.parent,), "mutamorph")
    # How a job is launched and logged does not change its result.
    code = tuple(path for path in imported if path.parent != PACKAGE / "runner")
    if PACKAGE / "stages" / "table.py" in code:
        # The table imports any stage by name, and the page reads its templates.
        code += tuple(sorted(PACKAGE.glob("report/templates/*")))
        for part in sorted(PACKAGE.glob("stages/*/section.py")):
            code += _with_imports(part, (PACKAGE.parent,), "mutamorph")
    plain = json.loads(json.dumps(to_jsonable_python(values), sort_keys=True))
    files = [_named_digest(path) for _, path in named_files(values)]
    return {**plain, "_code": _content_digest(code), "_files": files}


@cache
def _named_digest(path: Path) -> str:
    if path.suffix == ".py":
        return _content_digest(_with_imports(path, (path.parent, Path()), ""))
    if path.is_dir():
        return stamp(sorted(file for file in path.rglob("*") if file.is_file()))
    return _content_digest((path,)) if path.stat().st_size < 2**20 else stamp([path])


@cache
def _content_digest(paths: tuple[Path, ...]) -> str:
    return sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _with_imports(start: Path, roots: tuple[Path, ...], prefix: str) -> tuple[Path, ...]:
    """`start` and the files under `roots` that it imports, directly or not."""
    found = [start]
    for path in found:
        found += [file for file in _imported_files(path, roots, prefix) if file not in found]
    return tuple(found)


@cache
def _imported_files(path: Path, roots: tuple[Path, ...], prefix: str) -> list[Path]:
    files = []
    for level, name in _imports(path):
        if not name.startswith(prefix):
            continue
        for folder in [path.resolve().parents[level - 1]] if level else roots:
            for part in filter(None, name.split(".")):
                files += [folder / f"{part}.py", folder / part / "__init__.py"]
                folder = folder / part
    return [file.resolve() for file in dict.fromkeys(files) if file.is_file()]


def _imports(path: Path) -> Iterator[tuple[int, str]]:
    text = path.read_bytes()
    yield from ((0, name.decode()) for name in re.findall(rb'"(mutamorph[\w.]+):\w+"', text))
    try:
        statements: list[Any] = list(ast.parse(text).body)
    except SyntaxError:
        return  # The job that imports the file reports it.
    for node in statements:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            statements += getattr(node, block, [])
