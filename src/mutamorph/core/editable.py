"""Files that people type into. One is replaced only while it holds exactly what was written.

Such a file must be no rule's output, because Snakemake deletes outputs. A hidden record beside it
lists what was written under which name, and without that record the file counts as edited.
"""

import logging
import os
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.core.hashing import content_hash

logger = logging.getLogger(__name__)


def write_editable(path: Path, write: Callable[[Path], object]) -> None:
    """If `path` was edited, the content goes to NAME.2.SUFFIX, or to the next such name."""
    scratch = path.with_name(f".new-{path.name}")
    write(scratch)
    written, new = _written(path), _digest(scratch)
    ours = {new, *(digest for digest, _ in written)}

    def is_free(file: Path) -> bool:
        return not os.path.lexists(file) or (file.is_file() and _digest(file) in ours)

    names = (path.with_suffix(f".{n}{path.suffix}") if n > 1 else path for n in count(1))
    target = next(filter(is_free, names))
    # The record comes first, so that after a kill either content is known to be unedited.
    lines = [*(entry for entry in written if entry != (new, target.name)), (new, target.name)]
    write_text(_record(path), "".join(f"{digest} {name}\n" for digest, name in lines))
    scratch.replace(target)
    for earlier in {path.with_name(name) for _, name in written} - {target}:
        if is_free(earlier):
            earlier.unlink(missing_ok=True)
    if target != path:
        logger.warning("%s may hold your edits, and is kept. The new one is %s.", path, target.name)


def current_version(path: Path) -> Path:
    """Where the latest content for `path` was written."""
    written = _written(path)
    return path.with_name(written[-1][1]) if written else path


def edited_versions(path: Path) -> list[Path]:
    """Of `path` and its numbered successors, those that hold anything but what was written."""
    names = re.compile(rf"{re.escape(path.stem)}(\.\d+)?{re.escape(path.suffix)}")
    files = (file for file in path.parent.glob("*") if names.fullmatch(file.name))
    ours = {digest for digest, _ in _written(path)}
    return sorted(file for file in files if file.is_file() and _digest(file) not in ours)


def move_unedited(path: Path, source: Path, target: Path) -> None:
    """Moves the latest content for `path` between folders, unless an edit would be lost."""
    written = _written(path)
    for digest, name in written[-1:]:
        file, place = source / name, target / name
        is_free = not place.exists() or (_digest(place), name) in written
        if is_free and file.is_file() and _digest(file) == digest:
            file.replace(place)


def _record(path: Path) -> Path:
    return path.with_name(f".{path.name}.written")


def _written(path: Path) -> list[tuple[str, str]]:
    lines = _record(path).read_text("utf-8").splitlines() if _record(path).exists() else []
    return [(digest, name) for digest, _, name in (line.partition(" ") for line in lines) if name]


def _digest(file: Path) -> str:
    return content_hash(file.read_bytes()).hex()
