"""The `mutamorph` command."""

import os
import sys

from mutamorph.runner.bundle import BUNDLE


def main() -> None:
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(BUNDLE / "Snakefile")]
    os.execv(
        sys.executable,
        [*command, "--cores", "all", *sys.argv[2:]],
    )
