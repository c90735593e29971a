"""A regression subject through the whole workflow: steering angles from Udacity's simulator."""

import argparse

import pandas as pd

from benchmarks.harness import cache_folder, print_table, real_data, run_workflow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer instances, no DeepMetis")
    quick = parser.parse_args().quick
    frames = str(real_data() / "udacity-sim")
    config = {
        "subjects": {
            "steering": {
                "task": "regression",
                "data": {"format": "udacity", "test": frames, "train": frames},
                "model": {"source": "builtin:small_cnn"},
                "preprocess": {"resize": [24, 48], "mean": [0.5], "std": [0.25]},
                "training": {"epochs": 24, "batch_size": 32, "schedule": "linear"},
            }
        },
        "relations": {"max_side": 128},
        "mutation": {
            "operators": [{"name": "TRD", "values": [30]}, {"name": "HNE", "values": [12]}],
            **({"guides": 2, "judges": 3} if quick else {}),
        },
        "evolve": {
            "pool": "train",  # 250 frames are too few for a third split.
            "methods": ["seeds", "guided"] + ["deepmetis"] * (not quick),
            "deepmetis": {"population": 40, "generations": 50},
        },
    }
    cache = cache_folder()
    folder = cache / ("steering-quick" if quick else "steering")
    cost = run_workflow(folder, config, "results/steering/kills.parquet", "--cores", "1")
    kills = pd.read_parquet(folder / "results/steering/kills.parquet").iloc[:, :6].round(3)
    print_table(list(kills), list(kills.itertuples(index=False)))
    print(f"{cost.cpu:.0f} CPU-seconds, at most {cost.peak_mb:.0f} MB in one process.")


if __name__ == "__main__":
    main()
