"""Keeps `results/` to what is current, and never loses a file that is not ours to lose."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path

from mutamorph.core.editable import move_unedited
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import remove
from mutamorph.core.stamps import digest
from mutamorph.runner.ledger import Record

RESULTS = Path("results")
OUTDATED = RESULTS / ".outdated"
REPORT = RESULTS / "report.html"
_MARK, _MARK_WITHIN = b"mutamorph", 2**16
_MARKED = (".html", ".parquet", ".safetensors")


def is_cache(path: str) -> bool:
    return Path(path).parts[2:3] == ("work",)


def hide(path: str) -> None:
    place = _hidden(path)
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.exists():
        place.rename(_free_name(place, "older"))
    Path(path).rename(place)
    move_unedited(Path(path).with_suffix(".csv"), Path(path).parent, place.parent)


def hidden_outputs(record: Record) -> list[str]:
    return [
        path
        for path, then in record.outputs.items()
        if then and not Path(path).exists() and digest(_hidden(path)) == then
    ]


def bring_back(path: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    _hidden(path).rename(path)
    move_unedited(Path(path).with_suffix(".csv"), _hidden(path).parent, Path(path).parent)


def make_room(path: str, record: Record | None) -> Path | None:
    """Before a job replaces a result. Returns where it went, if a person had changed it."""
    if record and record.settings and digest(_hidden(path)) == record.outputs[path]:
        remove(_hidden(path))
    if is_cache(path) or not Path(path).exists():
        return None
    if record is None:
        hide(path)
    elif record.was_edited(path):
        return Path(path).rename(_free_name(Path(path), "edited"))
    return None


def outputs_in(folder: Path, is_output: Callable[[str], bool]) -> Iterator[str]:
    """What lies under the name of some rule's output, apart from the cache."""
    for path in sorted(folder.glob("[!.]*")):
        if is_output(str(path)):
            yield str(path)
        elif path.is_dir() and not is_cache(str(path)):
            yield from outputs_in(path, is_output)


def is_ours(path: Path) -> bool:
    """For a page, or a folder that lost its records: our pages, tables and weights name us."""
    if path.is_dir():
        return any(is_ours(file) for file in path.rglob("*") if file.is_file())
    if path.suffix not in _MARKED or not path.is_file():
        return False
    with path.open("rb") as stream:
        if path.suffix == ".parquet":
            stream.seek(max(0, path.stat().st_size - _MARK_WITHIN))
        return _MARK in stream.read(_MARK_WITHIN)


def is_our_log(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(re.match(rb"\w+: building |\Z", stream.read(200)))


def refuse_foreign(paths: Iterable[object]) -> None:
    for path in paths:
        raise MutamorphError(
            f"{path} was not written by mutamorph, and a run would replace it. Move it away, or "
            "run in another folder."
        )


def _hidden(path: str) -> Path:
    return OUTDATED / Path(path).relative_to(RESULTS)


def _free_name(path: Path, word: str) -> Path:
    names = (path.with_name(f"{path.stem}.{word}-{n}{path.suffix}") for n in count(1))
    return next(name for name in names if not name.exists())
