"""Runs every benchmark, each in a process of its own on one thread."""

import argparse
import os
import subprocess
import sys

import torch

BENCHMARKS = {
    "digits": [["digits"]],
    "everyday": [["everyday"]],
    "photos": [["photos"]],
    "relations": [["relations"]],
    "spatial": [["spatial"], ["spatial_memory"]],
    "scale": [["scale"]],
    "study": [["validity"], ["study"], ["study_budget"]],
    "repair": [["repair"]],
    "ranking": [["ranking"], ["ranking_cost"], ["ranking_spatial"]],
    "mutation": [["mutation"]],
    "evolve": [["evolve", "mnist"], ["evolve", "fashion"], ["evolve_steering"]],
    "discovery": [["discovery"]],
    "traces": [["traces"], ["traces_monitors"], ["traces_search"]],
    "report": [["report"]],
    "tables_and_text": [["tables_and_text"]],
    "reruns": [["reruns"]],
    "gpu": [["gpu"]] * torch.cuda.is_available(),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"from {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="small inputs")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    failed = []
    for name in options.names or BENCHMARKS:
        for module, *arguments in BENCHMARKS[name]:
            print(f"\n## {' '.join([module, *arguments])}\n", flush=True)
            command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
            if subprocess.call(command + ["--quick"] * options.quick, env=environment):
                failed.append(module)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
