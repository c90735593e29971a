"""All use of Snakemake's private and undocumented parts. pyproject.toml bounds its version."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import snakemake.cli
import snakemake.workflow
from snakemake.dag import DAG
from snakemake.io import is_flagged
from snakemake.iocontainers import Snakemake
from snakemake.jobs import Job as SnakemakeJob
from snakemake.logging import logger
from snakemake.persistence import NO_PARAMS_CHANGE, ParamsChange, PersistenceBase
from snakemake.persistence.file import FilePersistence
from snakemake.script import PythonScript

from mutamorph.core.errors import MutamorphError
from mutamorph.runner import terminal
from mutamorph.runner.fingerprint import NAMED_RESULTS, named_results
from mutamorph.runner.launcher import Launcher
from mutamorph.runner.rules import RuleSettings
from mutamorph.runner.terminal import ERROR_MARK
from mutamorph.runner.upkeep import Job, Rules, Upkeep
from mutamorph.runner.workdir import LOCKS, RECORDS

_CHATTER = (
    *("Using shell", "Provided ", "Rules claiming", "Conda environments: ignored", "Group jobs"),
    *("Select jobs", "Execute ", "Finished jobid", "Updating checkpoint", "DAG of jobs will be"),
    *("Complete log", "Elapsed time", "Removing temporary", "Activating conda", "Building DAG"),
    *("Assuming unrestricted", "Shutting down", "Exiting because", "Terminating processes"),
)
_ECHOES = ("CalledProcessError", "Exiting because", "At least one job did not complete")
_EXECUTE = PythonScript.execute_script


def run_snakemake(arguments: list[str], is_brief: bool) -> None:
    if is_brief:
        logger.addFilter(_Brief())
    Snakemake._safely_store_params = _store_plain_params
    try:
        snakemake.cli.main(arguments)
    finally:
        # The scheduler leaves a timer behind, which would delay the exit by a second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()


def _store_plain_params(script: Any, params: Any) -> None:
    """Snakemake's own version imports pandas to look for tables, and our params hold none."""
    script._params_store, script._params_types = params._clone(), {}


class Workflow:
    """What the Snakefile's `workflow` object knows."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.config_files: list[Path] = workflow.configfiles
        self.is_main: bool = workflow.is_main_process
        """A cluster job reads the Snakefile again, and is not."""
        self.is_dry: bool = self.is_main and workflow.output_settings.dryrun

    @property
    def cores(self) -> int:
        return self._workflow.resource_settings.cores or 1

    @property
    def gpus(self) -> int | None:
        return self._workflow.global_resources.get("gpu").value

    def limit_gpus(self, count: int) -> None:
        self._workflow.register_resource("gpu", count)

    def jobs(self) -> list[Job]:
        return list(map(_job, self._workflow.dag.jobs))

    def planned(self) -> list[Job]:
        return list(map(_job, self._workflow.dag.needrun_jobs()))

    def done(self) -> list[Job]:
        dag = self._workflow.dag
        return [_job(job) for job in dag.jobs if dag.finished(job) or not dag.needrun(job)]

    def start_jobs_with(self, launcher: Launcher) -> None:
        """All but those that need another Python, or Snakemake's measure of their cost."""

        def execute(script: Any, file: str, edit: bool = False) -> None:
            elsewhere = script.conda_env or script.container_img or script.env_modules
            if elsewhere or script.bench_record:
                _EXECUTE(script, file, edit)
            elif status := launcher.start(file, script.threads, script.resources.get("tmpdir"))():
                raise CalledProcessError(status, file)

        PythonScript.execute_script = execute

    def keep_records(self, upkeep: Upkeep | None) -> None:
        """Puts Snakemake's records with the results, and lets `upkeep` say which are current."""

        def records(**options: Any) -> _Records:
            options.pop("db_url", None)
            if NAMED_RESULTS:
                self._follow_named_results()
            return _Records(self, upkeep, options)

        vars(snakemake.workflow).update(FilePersistence=records, DbPersistence=records)

    def _follow_named_results(self) -> None:
        """A result that a job's settings name, such as another subject's weights, is its input."""
        for rule in self._workflow.rules:
            if isinstance(settings := rule.params.get("settings"), RuleSettings):
                rule.set_input(_as_input(settings))

    def rules(self) -> Rules:
        rules = {rule.name: rule for rule in self._workflow.rules}

        def settings(rule: str, wildcards: dict[str, str]) -> dict[str, Any] | None:
            try:
                return rules[rule].params.get("settings", lambda _: None)(wildcards)
            except snakemake.exceptions.IncompleteCheckpointException:
                return None
            except (SystemExit, Exception):
                return {}  # The config no longer has such a job.

        return Rules(settings, lambda path: any(r.is_producer(path) for r in rules.values()))


class _Records(FilePersistence):
    """Leaves `.snakemake/metadata` and `.snakemake/locks` to the user's own workflows."""

    def __init__(self, workflow: Workflow, upkeep: Upkeep | None, options: dict[str, Any]) -> None:
        PersistenceBase.__init__(self, **options)
        self._max_len = self._incomplete_cache = None
        self._lockfile: dict[str, str] = {}
        self._lockdir = str(LOCKS.absolute())
        self._metadata_path = str(RECORDS.absolute() / "metadata")
        self._incomplete_path = str(RECORDS.absolute() / "incomplete")
        for folder in (self._lockdir, self._metadata_path, self._incomplete_path):
            Path(folder).mkdir(parents=True, exist_ok=True)
        self._upkeep = upkeep
        if upkeep and not workflow.is_dry:
            upkeep.bring_back(workflow.rules())
            self.lock = _tidying(self.lock, workflow, upkeep)  # type: ignore[has-type]
            _announce_starts(upkeep)
            _guard_deletion(workflow, upkeep)

    @property
    def _serialize_param(self) -> Any:
        return self._serialize_param_builtin  # The other one imports pandas.

    def has_metadata(self, job: Any) -> bool:
        return True  # Snakemake takes a result without a record for current.

    def params_changed(self, job: Any, file: Any = None) -> Any:
        outputs = _job(job).outputs
        if self._upkeep and outputs:
            reason = self._upkeep.ledger.reason_to_run(outputs, job.params.get("settings", {}))
            if reason:
                return ParamsChange(only_new={reason}, files=set(job.output))
        return NO_PARAMS_CHANGE

    async def finished(self, job: Any) -> None:
        if self._upkeep and _job(job).outputs:
            inputs = (str(file) for file in job.input if not file.is_ancient)
            results = [path for path in inputs if path.startswith("results/")]
            self._upkeep.finish(_job(job), job.params.get("settings", {}), results)
        await super().finished(job)


def _tidying(lock: Any, workflow: Workflow, upkeep: Upkeep) -> Any:
    """The lock spans a run however it ends. No handler is called if there is nothing to do."""

    @contextmanager
    def tidying() -> Iterator[None]:
        with lock():
            _check_folder(upkeep, workflow.planned(), workflow.rules())
            if workflow.planned():
                upkeep.rest()
            try:
                yield
            finally:
                upkeep.sweep(workflow.jobs(), workflow.done(), workflow.rules())
                upkeep.rest()

    return tidying


def _check_folder(upkeep: Upkeep, jobs: list[Job], rules: Rules) -> None:
    try:
        upkeep.check_folder(jobs, rules)
    except MutamorphError as error:
        sys.exit(f"{ERROR_MARK}{error}")


def _guard_deletion(workflow: Workflow, upkeep: Upkeep, clean: Any = DAG.clean) -> None:
    """`--delete-all-output` removes only what a job wrote."""

    async def guarded(dag: Any, only_temp: bool = False, dryrun: bool = False) -> None:
        if not only_temp:
            _check_folder(upkeep, workflow.jobs(), workflow.rules())
            upkeep.make_room(path for job in workflow.jobs() for path in job.outputs)
        await clean(dag, only_temp, dryrun)

    DAG.clean = guarded


def _announce_starts(upkeep: Upkeep, remove: Any = SnakemakeJob.remove_existing_output) -> None:
    async def remove_existing_output(job: Any) -> None:
        if _job(job).outputs:
            upkeep.start(_job(job), [str(f) for f in job.output if is_flagged(f, "update")])
        await remove(job)

    SnakemakeJob.remove_existing_output = remove_existing_output


def _as_input(settings: RuleSettings) -> Any:
    return lambda wildcards: named_results(settings.values(wildcards))


def _job(job: Any) -> Job:
    outputs = [str(file) for file in job.output if file.startswith("results/")]
    return Job(job.rule.name, dict(job.wildcards_dict), outputs, next(map(str, job.log), None))


class _Brief(logging.Filter):
    """Cuts Snakemake's messages down to a line a job. `--verbose` leaves them whole."""

    def __init__(self) -> None:
        super().__init__()
        self.progress = self.last_echo = ""

    def filter(self, record: logging.LogRecord) -> bool:
        event, facts = str(getattr(record, "event", "")), vars(record)
        if event == "progress":
            self.progress = f"[{facts['done']}/{facts['total']} done] "
        elif event == "job_info" and facts["rule_msg"]:
            print(self.progress + facts["rule_msg"], file=sys.stderr, flush=True)
        elif event == "job_error":
            if not facts["log"]:
                return True
            said = f"{self.last_echo} {record.msg or ''}"
            terminal.job_failed(facts["rule_name"], facts["log"][0], said)
        elif record.levelno >= logging.ERROR:
            # A script's exit status adds nothing to what the script has printed.
            self.last_echo = record.getMessage()
            return not any(words in self.last_echo for words in _ECHOES)
        elif event != "workflow_started":
            return not record.getMessage().startswith(_CHATTER)
        return False
