"""Runs the real workflow in a scratch folder, as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from mutamorph.report.blocks import Home
from mutamorph.stages.table import load_result, section_of


def stored_section(stage, folder, *arguments):
    """A stage's part of the report, from its results in `folder`."""
    return section_of(stage, load_result(stage, folder, *arguments), Home(folder.name))


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.results = self.folder / "results"

    def configure(self, config):
        (self.folder / "mutamorph.yaml").write_text(yaml.safe_dump(config))

    def command(self, *arguments):
        options = ["--configfile", "mutamorph.yaml"]
        if not {"--cores", "--profile"} & set(arguments):
            options += ["--cores", "1"]  # The test workers already fill the cores.
        return [sys.executable, "-m", "mutamorph", "run", *map(str, arguments), *options]

    def run(self, *arguments, succeeds=True, env=None):
        """Returns everything that the run printed."""
        done = subprocess.run(
            self.command(*arguments), cwd=self.folder, capture_output=True, text=True, env=env
        )
        printed = done.stdout + done.stderr
        assert (done.returncode == 0) == succeeds, printed
        return printed

    def would_run(self, *targets, **options):
        """The rules that a dry run lists."""
        printed = self.run(*targets, "--dry-run", "--quiet", "rules", **options)
        return set(re.findall(r"^(\w+) +\d+$", printed, re.MULTILINE)) - {"total"}

    def table(self, name):
        return pd.read_parquet(self.results / f"{name}.parquet")
