"""Makes reruns exact. Snakemake sees neither imported modules nor edits inside a folder."""

import json
import mmap
import os
import re
import sys
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from mutamorph.core.settings import named_files
from mutamorph.core.stamps import digest, remembered
from mutamorph.runner.code import behaviour, script_files, users_files

NAMED_RESULTS: set[Path] = set()
"""Results that the config names. Each is an input of the jobs that use it, and compared as one."""
# How an ONNX file names each file of external weights: a key, and a value with its length.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")


def fingerprinted(script: str, values: dict[str, Any]) -> dict[str, Any]:
    """A rule's one param: `values` as plain data, and digests of its code and the files named."""
    named = [(key, path) for key, path in named_files(values) if path not in NAMED_RESULTS]
    files = {key: [str(path), _named_digest(path)] for key, path in sorted(named)}
    return {**plain(values), "_script": script, "_code": _script_digest(script), "_files": files}


def plain(values: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(to_jsonable_python(values), sort_keys=True))


def named_results(values: dict[str, Any]) -> list[str]:
    return [os.path.relpath(path) for _, path in named_files(values) if path in NAMED_RESULTS]


def settings_digest(settings: dict[str, Any]) -> str:
    return sha256(json.dumps(settings).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str | None:
    """Of code by what it does, and of anything else by its content."""
    return behaviour([path]) if path.suffix == ".py" and path.is_file() else digest(path)


@cache
def version(package: str) -> str:
    """Of all that is installed under an importable name, but not of the build: 2.9, not 2.9+cpu."""
    listed = (folder for folder, names in _installed() if package in names)
    return " ".join(sorted({folder.stem.partition("+")[0].lower() for folder in listed}))


@cache
def _installed() -> list[tuple[Path, list[str]]]:
    """`importlib.metadata.packages_distributions` takes a second."""

    def names(record: Path) -> list[str]:
        found = re.findall(rb"\n(\w+)[/.]", b"\n" + record.read_bytes())
        return sorted(name.decode() for name in set(found))

    records = (file for folder in sys.path for file in Path(folder).glob("*.dist-info/RECORD"))
    return [(file.parent, remembered(file, "names", partial(names, file))) for file in records]


@cache
def _script_digest(script: str) -> str:
    return behaviour(script_files(script))


@cache
def _named_digest(path: Path) -> str | None:
    if path.suffix == ".py":
        return behaviour(users_files(path))
    if path.suffix.lower() == ".onnx" and path.stat().st_size:
        names = remembered(path, "external", lambda: _external_data(path))
        return " ".join(str(digest(file)) for file in [path, *map(path.parent.joinpath, names)])
    return digest(path)


def _external_data(path: Path) -> list[str]:
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = set()
        for end, length in [(found.end(), found[1]) for found in _EXTERNAL_DATA.finditer(data)]:
            size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(length))
            names.add(data[end : end + size].decode(errors="replace"))
    return sorted(names)
