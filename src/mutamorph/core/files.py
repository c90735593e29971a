"""Outputs that appear whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yields a scratch path, for a file or a folder, that becomes `path` on success."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in target.parent.glob(f".partial-*-{target.name}"):
        remove(abandoned)
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield scratch
        if scratch.is_dir():
            remove(target)
        scratch.replace(target)
    finally:
        remove(scratch)


def write_text(path: StrPath, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: StrPath, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
