"""Digests of what code does, whatever its comments, docstrings and layout."""

import ast
import re
import sys
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from mutamorph.core.stamps import digest, remembered
from mutamorph.runner.bundle import BUNDLE, PACKAGE

_LAZY = re.compile(r"(mutamorph[\w.*]+):\w+")
_FILE_NAME = re.compile(r"[^\0\n]{1,200}\.[A-Za-z]\w{0,11}")
_LAYOUT = ("ctx", "kind", "type_comment", "type_ignores")


class Source(NamedTuple):
    behaviour: str
    imports: list[tuple[int, str]]
    """The dots before a name, and the name. A star in it stands for any module."""
    mentions: list[str]
    """Texts that look like the name of a file."""


def source(path: Path) -> Source:
    return Source(*remembered(path, _topic(), lambda: _analyse(path.read_bytes())))


def behaviour(files: Iterable[Path]) -> str:
    parts = [source(file).behaviour if file.suffix == ".py" else digest(file) for file in files]
    return sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def script_files(script: str) -> tuple[Path, ...]:
    """A script with all of mutamorph that it can reach. How a job is launched changes no result."""
    files = _with_imports(BUNDLE / "scripts" / f"{script}.py", (PACKAGE.parent,), "mutamorph")
    folders = dict.fromkeys(file.parent for file in files if "jinja2" in packages([file]))
    return (*files, *(file for folder in folders for file in sorted(folder.glob("templates/*"))))


@cache
def users_files(path: Path) -> tuple[Path, ...]:
    """A user's file with the modules that it imports from beside it or the working directory."""
    return _with_imports(path, (path.parent, Path()), "")


def packages(files: Iterable[Path]) -> set[str]:
    imports = (each for file in files if file.suffix == ".py" for each in source(file).imports)
    return {name.partition(".")[0] for dots, name in imports if not dots}


def _with_imports(start: Path, roots: tuple[Path, ...], prefix: str) -> tuple[Path, ...]:
    found = [start.resolve()]
    for path in found:
        new = set(_imported(path, roots, prefix)).difference(found)
        found += sorted(file for file in new if file.parent != PACKAGE / "runner")
    return tuple(found)


@cache
def _imported(path: Path, roots: tuple[Path, ...], prefix: str) -> list[Path]:
    return [
        file
        for dots, name in source(path).imports
        if name.startswith(prefix) and dots <= len(path.parents)
        for root in ([path.parents[dots - 1]] if dots else roots)
        for file in _modules(root, name.strip("."))
    ]


@cache
def _modules(root: Path, name: str) -> list[Path]:
    """The files that importing a dotted name runs."""
    if not name:
        return []
    place = name.replace(".", "/")
    places = (f"{place}.py", f"{place}/__init__.py")
    files = (file for p in places for file in (root.glob(p) if "*" in p else [root / p]))
    # A star stands for the modules that have the last part, and not for their neighbours.
    above = name.partition("*")[0].rpartition(".")[0]
    return [*_modules(root, above), *(file.resolve() for file in files if file.is_file())]


@cache
def _topic() -> str:
    return f"code {sys.implementation.cache_tag} {digest(__file__)!s:.8}"


def _analyse(text: bytes) -> Source:
    try:
        pending: list[Any] = [ast.parse(text)]
    except (SyntaxError, ValueError):
        return Source(sha256(text).hexdigest(), [], [])  # The job that imports it says why.
    tokens: list[object] = []
    imports, texts = [], []
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind is list:
            kept = [item for item in node if not _is_docstring(item)]
            tokens.append(len(kept))
            pending += kept
        elif isinstance(node, ast.AST):
            tokens.append(kind.__name__)
            pending += [getattr(node, name, None) for name in kind._fields if name not in _LAYOUT]
            if kind is ast.Import or kind is ast.ImportFrom:
                imports += _imports(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts.append(node.value)
            elif isinstance(node, ast.JoinedStr):
                parts = (p.value if isinstance(p, ast.Constant) else "*" for p in node.values)
                texts.append("".join(map(str, parts)))
        else:
            tokens.append(node)
    imports += [(0, lazy[1]) for lazy in map(_LAZY.fullmatch, texts) if lazy]
    mentions = sorted(set(filter(_FILE_NAME.fullmatch, texts)))
    return Source(sha256(repr(tokens).encode()).hexdigest()[:32], sorted(set(imports)), mentions)


def _is_docstring(node: Any) -> bool:
    return type(node) is ast.Pass or (type(node) is ast.Expr and type(node.value) is ast.Constant)


def _imports(node: Any) -> list[tuple[int, str]]:
    if isinstance(node, ast.Import):
        return [(0, alias.name) for alias in node.names]
    names = (alias.name.replace("*", "__init__") for alias in node.names)
    return [(node.level, f"{node.module or ''}.{name}") for name in names]
