"""Progress of long steps."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(
    items: Iterable[Any] | None, label: str, *, total: int | None = None, unit: str = "it"
) -> tqdm:
    """A bar that stays hidden on short steps, and writes seldom when nobody is watching."""
    pause = 1 if sys.stderr.isatty() else 15
    return tqdm(
        items,
        desc=label,
        total=total,
        unit=unit,
        unit_scale=(total or 0) > 9999,
        delay=max(3, pause),
        mininterval=pause,
        leave=False,
    )
