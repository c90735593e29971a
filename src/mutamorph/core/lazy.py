"""Lets a table name code that is slow to import, such as anything that needs torch."""

from importlib import import_module
from typing import Any


def resolve(reference: str) -> Any:
    """The object at `mutamorph.module:name`. A job's digest follows such text as an import."""
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)
