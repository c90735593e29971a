"""Tells whether files have changed."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from mutamorph.core.errors import MutamorphError


def stamp(paths: Iterable[Path]) -> str:
    """A digest of names, sizes and times, for files too large or too many to read."""
    digest = sha256()
    for path in paths:
        try:
            status = path.stat()
        except OSError as error:
            raise MutamorphError(f"{path}: {error.strerror}. Restore it, or unlist it.") from None
        digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
