"""What a run does around its jobs so that every result in sight is current."""

import re
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mutamorph.core.errors import some
from mutamorph.core.stamps import remember
from mutamorph.runner import leftovers, terminal
from mutamorph.runner.ledger import EDITABLE, Ledger, Record
from mutamorph.runner.leftovers import OUTDATED, REPORT, RESULTS, is_cache, is_ours
from mutamorph.runner.rules import OWNERS
from mutamorph.runner.workdir import DIGESTS

_KEPT_BESIDE = re.compile(r".*\.edited-\d+(\.\w+)?")


class Job(NamedTuple):
    rule: str
    wildcards: dict[str, str]
    outputs: list[str]
    """Those under `results/`."""
    log: str | None


class Rules(NamedTuple):
    settings: Callable[[str, dict[str, str]], dict[str, Any] | None]
    """Today's, for a rule and wildcards. Empty if there is no such job, None if not yet known."""
    is_output: Callable[[str], bool]


class Upkeep:
    def __init__(self, owners: Iterable[str], named: Iterable[Path]) -> None:
        """`owners` are the config's subjects, programs and simulations, and `named` its files."""
        self.owners, self.named = set(owners), {path.resolve() for path in named}
        self.ledger = Ledger()
        if any(r.models and self._is_named(r) for r in self.ledger.records.values()):
            self.ledger.prober.start()

    def bring_back(self, rules: Rules) -> None:
        """Undoing an edit makes the results that it outdated current again."""
        self._bring_back(self._judge(rules, set(), self.owners))

    def _bring_back(self, is_current: Callable[[Record], bool]) -> None:
        if not OUTDATED.exists():
            return
        for record in sorted(set(self.ledger.records.values()), key=lambda each: each.written):
            hidden = leftovers.hidden_outputs(record)
            for path in hidden if hidden and self._is_named(record) and is_current(record) else ():
                leftovers.bring_back(path)

    def check_folder(self, planned: list[Job], rules: Rules) -> None:
        """Refuses to replace what somebody else wrote."""
        logs = (Path(job.log) for job in planned if job.log and Path(job.log).exists())
        for job in planned:
            if job.outputs and not _owner(job.wildcards) and not is_ours(REPORT):
                leftovers.refuse_foreign(
                    path for path in job.outputs if Path(path).exists() and not self._wrote(path)
                )
        for owner in _owners(planned):
            if not self._has_results(owner):
                leftovers.refuse_foreign(leftovers.outputs_in(RESULTS / owner, rules.is_output))
        leftovers.refuse_foreign(log for log in logs if not leftovers.is_our_log(log))

    def rest(self) -> None:
        """Frees the memory of the probed models, and stores the digests for cluster jobs."""
        self.ledger.prober.stop()
        remember(DIGESTS)

    def start(self, job: Job, kept: Iterable[str]) -> None:
        """`kept` are outputs that the job updates in place."""
        self.make_room(set(job.outputs).difference(kept))
        self.ledger.write(_new_record(job))

    def make_room(self, outputs: Iterable[str]) -> None:
        """Saves what a person has changed from being replaced or deleted."""
        for path in sorted(outputs):
            if place := leftovers.make_room(path, self.ledger.records.get(path)):
                terminal.close_with(
                    f"{path} was changed after it was made. That version is now {place}."
                )

    def finish(self, job: Job, settings: dict[str, Any], inputs: Iterable[str]) -> None:
        self.ledger.finish(_new_record(job), settings, inputs)

    def sweep(self, jobs: list[Job], done: list[Job], rules: Rules) -> None:
        """Hides what is outdated. `done` are those of the run's `jobs` that are up to date."""
        records, involved = self.ledger.records, _owners(jobs)
        spared = {path for job in done for path in job.outputs}
        is_current = self._judge(rules, spared, set() if terminal.STOPPED_BY else involved)
        self._bring_back(is_current)
        outdated = [
            path
            for path, record in records.items()
            if not is_cache(path) and Path(path).exists() and self._is_named(record)
            if not is_current(record) and not _is_typed_in(path, record)
        ]
        found = [str(REPORT), str(RESULTS / "findings.txt")] if is_ours(REPORT) else []
        for owner in filter(self._has_results, involved):
            found += leftovers.outputs_in(RESULTS / owner, rules.is_output)
        # Weights take long to train, and mislead nobody.
        unknown = (path for path in found if path not in records and path not in spared)
        outdated += [p for p in unknown if not p.endswith(".safetensors") and Path(p).exists()]
        hidden = [path for path in outdated if not self._must_stay(path)]
        for path in hidden:
            leftovers.hide(path)
        if hidden:
            terminal.close_with(f"Moved to {OUTDATED}, as no longer current: {some(hidden, 3)}.")

    def _judge(self, rules: Rules, spared: set[str], probed: set[str]) -> Callable[[Record], bool]:
        """Only the models of `probed` are built, so that a run pays for its own subjects alone."""

        @cache
        def is_current(record: Record) -> bool:
            if spared.issuperset(record.outputs):
                return True
            makers = (self.ledger.records.get(path) for path in record.inputs)
            return (
                not self.ledger.change(record, rules.settings(record.rule, record.wildcards))
                and all(is_current(maker) for maker in makers if maker)
                and (
                    _owner(record.wildcards) not in probed
                    or self.ledger.prober.agrees(record.models)
                )
            )

        return is_current

    def _must_stay(self, path: str) -> bool:
        place = Path(path).resolve()
        is_named = any(file.is_relative_to(place) for file in self.named)
        return is_named or bool(_KEPT_BESIDE.fullmatch(path))

    def _wrote(self, path: str) -> bool:
        return path in self.ledger.records and not self.ledger.records[path].was_edited(path)

    def _is_named(self, record: Record) -> bool:
        return _owner(record.wildcards) in {None, *self.owners}

    def _has_results(self, owner: str) -> bool:
        is_recorded = any(path.startswith(f"{RESULTS}/{owner}/") for path in self.ledger.records)
        return is_recorded or is_ours(RESULTS / owner)


def _is_typed_in(path: str, record: Record) -> bool:
    is_foreign = path.endswith(".html") and not is_ours(Path(path))
    return is_foreign or (path.endswith(EDITABLE) and record.was_edited(path))


def _new_record(job: Job) -> Record:
    return Record(job.rule, job.wildcards, dict.fromkeys(job.outputs), written=time.time())


def _owner(wildcards: dict[str, str]) -> str | None:
    return next((wildcards[key] for key in OWNERS if key in wildcards), None)


def _owners(jobs: list[Job]) -> set[str]:
    return {owner for job in jobs if (owner := _owner(job.wildcards))}
