"""Progress of long steps."""

import sys
from collections.abc import Iterable
from threading import RLock
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    _lock = RLock()
    """tqdm's own is shared between processes, and starts one more to track it."""


class _Lines(_Bar):
    """For a pipe or a log, which cannot redraw a bar."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:
            print(self, file=self.fp, flush=True)
        return False


def progress(
    items: Iterable[Any] | None, label: str, *, total: int | None = None, unit: str = "it"
) -> tqdm:
    """A bar that stays hidden on short steps. In a pipe it is a line now and then."""
    shared: dict[str, Any] = {"desc": label, "total": total, "unit": unit, "leave": False}
    shared["unit_scale"] = (total or 0) > 9999
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        return _Bar(items, delay=3, mininterval=1, **shared)
    line = "{desc}: {n_fmt} of {total_fmt} done after {elapsed}"
    return _Lines(items, delay=30, mininterval=30, miniters=1, bar_format=line, **shared)
