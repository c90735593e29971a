"""Loads the Python objects that a config names as `FILE.py:NAME` or `module:NAME`."""

import sys
import sysconfig
import time
import traceback
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    SourceFileLoader,
)
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Self

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.seeding import derive_seed
from mutamorph.core.settings import CodeRef

_NOT_USERS = ("<", f"{Path(__file__).parents[1]}/", f"{sysconfig.get_path('stdlib')}/")
_TICK = 0.02
_folders: list[str] = []
"""Those that users' code was loaded from."""
_callers: set[str] = set()
"""The modules that the caller had imported before."""
_looked: list[float] = []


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
        path = Path(home).resolve()
        _import_from([path.parent, Path.cwd()] if home.endswith(".py") else [Path.cwd()])
        return _run_file(path) if home.endswith(".py") else import_module(home)
    except Exception as error:
        raise MutamorphError(f"{home} could not be imported: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """One line on an exception from users' code, with the last place in that code."""
    places = [
        f" ({Path(frame.filename).name}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if is_users(frame.filename)
    ]
    text = " ".join(str(error).split())[:300]
    return f"{type(error).__name__}: {text}{places[-1] if places else ''}"


def is_users(file: str) -> bool:
    """Whether a file belongs neither to Python, nor to an installed package, nor to mutamorph."""
    return not (file.startswith(_NOT_USERS) or "/site-packages" in file or "/dist-packages" in file)


def users_modules() -> dict[str, str]:
    """The file of each such module that has been imported."""
    # `getattr` would wake the lazy modules of other packages.
    modules = [item for item in list(sys.modules.items()) if issubclass(type(item[1]), ModuleType)]
    files = {name: object.__getattribute__(m, "__dict__").get("__file__") for name, m in modules}
    return {
        name: file
        for name, file in files.items()
        if isinstance(file, str) and file.startswith("/") and is_users(file) and name[:2] != "__"
    }


class _FromSource(SourceFileLoader):
    """Cached bytecode is keyed by whole seconds and size, so it can hide an edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _run_file(path: Path) -> ModuleType:
    name = f"{path.stem}_{derive_seed(str(path)):x}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path, loader=_FromSource(name, str(path)))
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _import_from(folders: list[Path]) -> None:
    """Makes imports find what a new process would, whatever this one has loaded before."""
    now, modules = time.time(), users_modules()
    if not _folders:
        sys.path_hooks.insert(0, _source_finder)
        _callers.update(modules)
    for folder in map(str, reversed(folders)):
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
        if folder not in _folders:
            _folders.append(folder)
            sys.path_importer_cache.pop(folder, None)
    own = {name for name, file in modules.items() if _is_in_a_folder(file)}
    shadowed = {name for name, file in modules.items() if _means_another(name, file, folders)}
    wrong = {name for name in modules if name.partition(".")[0] in shadowed}
    wrong |= {name for name in own if _was_edited(Path(modules[name]))}
    if wrong:
        # Any module that we imported may hold on to a wrong one.
        for name in wrong | (own - _callers):
            del sys.modules[name]
        invalidate_caches()
    _looked[:] = [now]


def _means_another(name: str, file: str, folders: list[Path]) -> bool:
    places = (folder / end for folder in folders for end in (f"{name}/__init__.py", f"{name}.py"))
    meant = next(filter(Path.is_file, places), None)
    return meant is not None and meant.resolve() != Path(file).resolve()


def _was_edited(path: Path) -> bool:
    return not path.exists() or any(path.stat().st_ctime > then - _TICK for then in _looked)


def _is_in_a_folder(path: str) -> bool:
    return is_users(f"{path}/") and any(f"{path}/".startswith(f"{each}/") for each in _folders)


def _source_finder(folder: str) -> FileFinder:
    if not (_is_in_a_folder(folder) and Path(folder).is_dir()):
        raise ImportError(folder)
    return FileFinder(folder, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"]))
