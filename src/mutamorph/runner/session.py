"""One run, as the Snakefile sees it."""

import os
import sys
import time
from pathlib import Path
from typing import Any

from mutamorph.config.load import is_result, load_config
from mutamorph.config.plans import Plans
from mutamorph.core import stamps
from mutamorph.core.errors import MutamorphError
from mutamorph.core.settings import named_files
from mutamorph.runner import cards, fingerprint, terminal, workdir
from mutamorph.runner.bundle import BUNDLE
from mutamorph.runner.internals import Workflow
from mutamorph.runner.launcher import LAUNCHER, SPINNING
from mutamorph.runner.leftovers import REPORT
from mutamorph.runner.probe import import_torch_meanwhile
from mutamorph.runner.upkeep import Upkeep


class Session:
    def __init__(self, workflow: Any, written: dict[str, Any], checkpoints: Any) -> None:
        self._started, self._workflow = time.time(), Workflow(workflow)
        self._checkpoints = checkpoints
        self.may_write = self._workflow.is_main and not self._workflow.is_dry
        try:
            self.config = load_config(written, BUNDLE, self._workflow.config_files)
            self._set_environment()
            self.gpu = int(os.environ.get("MUTAMORPH_GPU", 1))
            cores = int(os.environ.get("MUTAMORPH_CORES", 1))
            self.plans = Plans(self.config, cores, self._finished)
            self._open_folder()
        except MutamorphError as error:
            sys.exit(f"{terminal.ERROR_MARK}{error}")

    def on_start(self) -> None:
        workdir.stop_on_signals()
        planned = self._workflow.planned()
        for name in sorted({job.wildcards["subject"] for job in planned if job.rule == "predict"}):
            print(self.plans.subjects.cost(name), file=sys.stderr, flush=True)

    def on_success(self) -> None:
        findings = Path("results/findings.txt")
        if any(job.rule == "report" for job in self._workflow.done()) and (
            findings.exists() and findings.stat().st_mtime >= self._started
        ):
            lines = findings.read_text("utf-8").rstrip()
            terminal.close_with(f"{lines}\n\nReport: {REPORT.resolve()}")

    def on_error(self) -> None:
        logs = [job.log for job in self._workflow.jobs() if job.log]
        terminal.close_with_errors(logs, self._started)

    def _finished(self, name: str, **wildcards: str) -> Any:
        return getattr(self._checkpoints, name).get(**wildcards).output

    def _set_environment(self) -> None:
        os.environ.update(MUTAMORPH_JOB="1")
        os.environ.update(SPINNING | os.environ)
        # A cluster job reads the Snakefile with other options, and must get what it was sent with.
        if not self._workflow.is_main:
            cards.withdraw_cards()
            return
        gpus = self._workflow.gpus
        if gpus == 0:
            cards.hide_cards()
        elif self.config.subjects and (count := cards.offer_cards()) and gpus is None:
            self._workflow.limit_gpus(count)
        os.environ.update(MUTAMORPH_GPU=f"{gpus != 0:d}", MUTAMORPH_CORES=str(self._workflow.cores))

    def _open_folder(self) -> None:
        config, upkeep = self.config, None
        named = [path for _, path in named_files(config)]
        fingerprint.NAMED_RESULTS.update(path for path in named if is_result(path, config))
        stamps.recall(workdir.DIGESTS)
        if self._workflow.is_main:
            if self.may_write:
                workdir.enter()
                workdir.drop_old_links()
            for data in (subject.data for subject in config.subjects.values()):
                named += [Path(getattr(data, split)) for split in data.splits]
            self._workflow.start_jobs_with(LAUNCHER)
            owners = [*config.subjects, *config.programs, *config.simulations]
            upkeep = Upkeep(owners, named)
            if self.may_write and config.subjects and not upkeep.ledger.records:
                import_torch_meanwhile()
            self.plans.check()
        self._workflow.keep_records(upkeep)
