"""Tells whether files have changed: by their content, which is read once for each change."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text

_SECOND = 10**9
_LARGE = 2**16
_known: dict[str, list[Any]] = {}
_unsaved: set[str] = set()


def stamp(paths: Iterable[Path]) -> str:
    """A digest of the names and the contents."""
    names = [str(path) for path in paths]
    return _hash(list(zip(names, _digests(names), strict=True)))


def digest(path: StrPath) -> str | None:
    """Of a file's content, or of all that a folder shows. None if there is no such thing."""
    path = Path(path)
    if not path.is_dir():
        return _digest(str(path)) if path.is_file() else None
    inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    names = sorted(str(file) for file in inside if not any(map(_is_hidden, file.parts)))
    return _hash(list(zip(names, _digests([f"{path}/{name}" for name in names]), strict=True)))


def remembered(path: StrPath, topic: str, read: Callable[[], Any]) -> Any:
    """What `read` finds in a file. As in Git, the change time and inode say when to read again.

    Unlike the modification time, no archive or backup can set them.
    """
    now, status, key = time.time_ns(), os.stat(path), f"{topic} {path}"  # noqa: PTH116
    version = f"{status.st_ino} {status.st_size} {status.st_ctime_ns} {status.st_mtime_ns}"
    if (entry := _known.get(key)) and entry[0] == version:
        return entry[1]
    value = read()
    # A second edit within one tick of the file system's clock would leave no trace.
    tick = _SECOND // 50 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    if now - status.st_ctime_ns > tick:
        _known[key] = [version, value]
        _unsaved.add(key)
    return value


def recall(store: Path) -> None:
    with suppress(OSError, ValueError):
        _known.update(json.loads(store.read_bytes()))


def remember(store: Path) -> None:
    if _unsaved:
        _unsaved.clear()
        write_text(store, json.dumps(_known))


def _digests(names: list[str]) -> list[str]:
    """Threads pay only for large files that must be read. On others they wait for each other."""
    large = [name for name in names if f"content {name}" not in _known and _is_large(name)]
    with ThreadPoolExecutor(4) as pool:
        done = dict(zip(large, pool.map(_digest, large), strict=True))
    return [done.get(name) or _digest(name) for name in names]


def _is_large(name: str) -> bool:
    try:
        return os.stat(name).st_size > _LARGE  # noqa: PTH116
    except OSError:
        return False


def _digest(name: str) -> str:
    def read() -> str:
        found = hashlib.sha256()
        with open(name, "rb", buffering=0) as stream:  # noqa: PTH123
            while piece := stream.read(_LARGE):
                found.update(piece)
        return found.hexdigest()[:32]

    try:
        return remembered(name, "content", read)
    except OSError as error:
        raise MutamorphError(f"{name}: {error.strerror}. Restore it, or unlist it.") from None


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"
