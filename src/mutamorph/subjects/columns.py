"""The table columns that weights trained here carry. Importing this loads no torch."""

import json
from collections.abc import Sequence
from itertools import zip_longest

from pydantic import TypeAdapter

from mutamorph.core.dataset import Column
from mutamorph.core.errors import MutamorphError


def trained_columns(weights: str | None) -> tuple[Column, ...]:
    if not weights or not weights.lower().endswith(".safetensors"):
        return ()
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(weights, "numpy") as file:
            blueprint = json.loads((file.metadata() or {}).get("blueprint", "{}"))
    except (OSError, SafetensorError):
        return ()  # Loading the weights reports it.
    return TypeAdapter(tuple[Column, ...]).validate_python(blueprint.get("columns", ()))


def check_columns(trained: Sequence[Column], found: Sequence[Column], weights: str) -> None:
    """A baseline gets the subject's rows, and so must read their codes as the subject does."""
    for own, other in zip_longest(trained, found, fillvalue=Column("")):
        if (own.name.casefold(), own.categories) != (other.name.casefold(), other.categories):
            raise MutamorphError(
                f"{weights} was trained with other columns or category codes than the rows have, "
                f"from '{own.name or other.name}' on. Train it again with the same data.columns "
                "and data.categories, or test it as a subject of its own."
            )
