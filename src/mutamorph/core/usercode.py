"""Loads the Python objects that a config names as `FILE.py:NAME` or `module:NAME`."""

import sys
import traceback
from functools import cache, reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.seeding import derive_seed
from mutamorph.core.settings import CodeRef


class InMemory(CodeRef):
    """Stands in a setting for an object that a Python call was given."""

    target: Any

    @classmethod
    def of(cls, target: Any) -> Self:
        name = getattr(target, "__name__", "")
        reference = cls(f"memory:{name if name.isidentifier() else 'function'}")
        reference.target = target
        return reference

    def path(self) -> None:
        return None


def load_object(reference: str) -> Any:
    if isinstance(reference, InMemory):
        return reference.target
    home, _, name = reference.rpartition(":")
    module = load_module(home)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key in vars(module) if not key.startswith("_")]
        raise MutamorphError(f"{home} defines no '{name}'. {suggest(name, public)}") from None


def load_module(home: str) -> ModuleType:
    try:
        if home.endswith(".py"):
            return _run_file(Path(home).resolve(), Path(home).stat().st_mtime_ns)
        _allow_imports_from(Path.cwd())
        return import_module(home)
    except Exception as error:
        raise MutamorphError(f"{home} could not be imported: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """One line on an exception from users' code, with the last place in that code."""
    ours = str(Path(__file__).parent)
    places = [
        f" ({Path(frame.filename).name}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((ours, "<", sys.prefix, sys.base_prefix))
    ]
    text = " ".join(str(error).split())[:300]
    return f"{type(error).__name__}: {text}{places[-1] if places else ''}"


@cache
def _run_file(path: Path, _edited: int) -> ModuleType:
    spec = spec_from_file_location(f"{path.stem}_{derive_seed(str(path)):x}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    _allow_imports_from(Path.cwd())
    _allow_imports_from(path.parent)
    # Cached bytecode is keyed by whole seconds and size, so it can hide a quick edit.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
