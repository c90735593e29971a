"""Runs the real workflow in a scratch folder, as a user would."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import yaml

from mutamorph.report.blocks import Home
from mutamorph.runner.launcher import LAUNCHER
from mutamorph.stages.table import load_result, section_of

_WARM_RUN = str(Path(__file__).with_name("warm_run.py"))


def stored_section(stage, folder, *arguments):
    """A stage's part of the report, from its results in `folder`."""
    return section_of(stage, load_result(stage, folder, *arguments), Home(folder.name))


def run_warm(folder, arguments):
    """The command's status and output, without the seconds that its imports take."""
    with tempfile.NamedTemporaryFile("r") as printed:
        request = json.dumps([str(Path(folder).absolute()), printed.name, arguments])
        with patch.dict(os.environ, MUTAMORPH_TEST_RUN=request):
            wait = LAUNCHER.start(_WARM_RUN, 1)
        return wait(), printed.read()


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.results = self.folder / "results"
        LAUNCHER.preload(_WARM_RUN)  # Before a test changes the environment.

    def configure(self, config):
        (self.folder / "mutamorph.yaml").write_text(yaml.safe_dump(config))

    def command(self, *arguments):
        options = ["--configfile", "mutamorph.yaml"]
        if not {"--cores", "--profile"} & set(arguments):
            options += ["--cores", "1"]  # The test workers already fill the cores.
        return [sys.executable, "-m", "mutamorph", "run", *map(str, arguments), *options]

    def run(self, *arguments, succeeds=True, env=None):
        """Returns everything that the run printed. With its own `env`, it starts a new Python."""
        command = self.command(*arguments)
        if env is None:
            status, printed = run_warm(self.folder, command[3:])
        else:
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, env=env)
            status, printed = done.returncode, done.stdout + done.stderr
        assert (status == 0) == succeeds, printed
        return printed

    def would_run(self, *targets, **options):
        """The rules that a dry run lists."""
        printed = self.run(*targets, "--dry-run", "--quiet", "rules", **options)
        return set(re.findall(r"^(\w+) +\d+$", printed, re.MULTILINE)) - {"total"}

    def table(self, name):
        return pd.read_parquet(self.results / f"{name}.parquet")
