"""A record of what each result was made from, and the one test of whether it is still current."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutamorph.core.files import write_text
from mutamorph.core.stamps import digest
from mutamorph.runner import code
from mutamorph.runner.fingerprint import file_digest, settings_digest, version
from mutamorph.runner.probe import Fingerprint, Prober
from mutamorph.runner.usage import job_key, notes_file
from mutamorph.runner.workdir import RECORDS

_FOLDER = RECORDS / "jobs"
EDITABLE = (".csv", ".py", ".tex", ".txt", ".yaml")
"""Results that people type in, and that stay current when they do."""
_NEUTRAL = {"mutamorph", "psutil", "pydantic", "pydantic_core", "threadpoolctl", "tqdm", "yaml"}
"""Packages that compute nothing."""


@dataclass(eq=False)
class Record:
    rule: str
    wildcards: dict[str, str]
    outputs: dict[str, str | None]
    """This and the next two map a path to its digest."""
    inputs: dict[str, str | None] = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)
    """What users' code opened or imported."""
    settings: str | None = None
    """None until the job has succeeded."""
    packages: dict[str, str] = field(default_factory=dict)
    models: dict[str, Fingerprint] = field(default_factory=dict)
    written: float = 0.0

    def was_edited(self, output: str) -> bool:
        return self.settings is not None and digest(output) not in (None, self.outputs[output])


class Ledger:
    def __init__(self) -> None:
        self.prober = Prober()
        self.records: dict[str, Record] = {}
        """By output."""
        stored = []
        for file in _FOLDER.glob("[!.]*.json"):
            with suppress(ValueError, TypeError):  # A damaged record is none.
                stored.append(Record(**json.loads(file.read_bytes())))
        for record in sorted(stored, key=lambda record: record.written):
            self.records |= dict.fromkeys(record.outputs, record)

    def write(self, record: Record) -> None:
        write_text(_FOLDER / f"{job_key(record.outputs)}.json", json.dumps(vars(record)))
        self.records |= dict.fromkeys(record.outputs, record)

    def finish(self, record: Record, settings: dict[str, Any], inputs: Iterable[str]) -> None:
        record.settings = settings_digest(settings)
        record.outputs = {path: digest(path) for path in record.outputs}
        record.inputs = {path: digest(path) for path in inputs}
        _add_usage(record, settings)
        self.write(record)

    def change(self, record: Record, settings: dict[str, Any] | None) -> str | None:
        """Why a job would now give another result, if not for its model or the jobs before it."""
        if record.settings is None:
            return "an unfinished job"
        if settings is not None and settings_digest(settings) != record.settings:
            return "the settings, data or code"
        for path, then in record.inputs.items():
            maker = self.records.get(path)
            if (digest(path) or (maker and maker.outputs[path])) != then:
                return path
        changed = [
            *(path for path, then in record.files.items() if file_digest(Path(path)) != then),
            *(name for name, then in record.packages.items() if version(name) != then),
            *(o for o in record.outputs if not o.endswith(EDITABLE) and record.was_edited(o)),
        ]
        return changed[0] if changed else None

    def reason_to_run(self, outputs: list[str], settings: dict[str, Any]) -> str | None:
        record = self.records.get(outputs[0])
        if record is None or any(self.records.get(path) is not record for path in outputs):
            return "a result without a record"
        return self.change(record, settings) or (
            None if self.prober.agrees(record.models) else "the model"
        )


def _add_usage(record: Record, settings: dict[str, Any]) -> None:
    if "_script" not in settings:
        return
    notes: dict[str, dict[str, Any]] = defaultdict(dict)
    with suppress(FileNotFoundError):  # `--touch` runs no job.
        for line in notes_file(job_key(record.outputs)).read_text().splitlines():
            kind, name, value = json.loads(line)
            notes[kind].setdefault(name, value)
    record.models = notes["model"]
    named = {key: Path(path) for key, (path, _) in settings["_files"].items()}
    own = {key: code.users_files(path) for key, path in named.items() if path.suffix == ".py"}

    # A library in C, or a simulator's process, opens files unseen. A model is probed instead.
    unprobed = (file for key in own if ".model." not in key for file in own[key])
    started = notes["started"].get("", record.written)
    for path in (path for file in unprobed for path in _mentioned(file)):
        if path.stat().st_ctime < started and str(path) not in notes["written"]:
            record.files[str(path)] = file_digest(path)
    for name, opened in notes["read"].items():
        if name not in notes["written"] and name not in record.outputs:
            path = Path(name)
            was_edited_meanwhile = opened and path.exists() and path.stat().st_ctime > opened
            record.files[name] = "unknown" if was_edited_meanwhile else file_digest(path)

    files = [*code.script_files(settings["_script"]), *(f for each in own.values() for f in each)]
    used = code.packages(files).intersection(notes["imported"].get("", ())) - _NEUTRAL
    record.packages = {name: version(name) for name in sorted(used) if version(name)}


def _mentioned(file: Path) -> list[Path]:
    folders = {Path(), Path(os.path.relpath(file.parent))}
    paths = (folder / name for name in code.source(file).mentions for folder in folders)
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113
