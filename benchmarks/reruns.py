"""What a run costs when there is little or nothing to do."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import print_table, real_data, run_workflow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    photos, repeats = (8, 1) if parser.parse_args().quick else (200, 3)
    data = {
        "format": "folder",
        "test": str(real_data() / "imagenet-sample/images"),
        "limit": photos,
    }
    resnet = {
        "subjects": {"photos": {"data": data, "model": {"source": "timm:resnet18.a1_in1k"}}},
        "relations": {"use": ["brightness"]},
    }
    few = {"subjects": {"photos": resnet["subjects"]["photos"] | {"data": data | {"limit": 10}}}}
    boiler = {"simulations": {"b": {"outputs": {"t": "../t.txt"}, "rules": ["out:t < 9"]}}}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "t.txt").write_text("00:00:01:000 3\n00:00:02:000 7\n")
        run_workflow(folder / "resnet", resnet)
        cases = {
            f"Nothing to do: ResNet-18, {photos} photos": lambda _: (folder / "resnet", resnet),
            "ResNet-18 on 10 photos in a new folder": lambda n: (folder / f"few{n}", few),
            "`check` of a short trace in a new folder": lambda n: (
                folder / f"{n}",
                boiler,
                "check",
            ),
        }
        rows = []
        for name, case in cases.items():
            costs = [run_workflow(*case(n)) for n in range(repeats)]
            wall, cpu, _ = map(median, zip(*costs, strict=True))
            rows.append([name, f"{wall:.1f}", f"{cpu:.1f}"])
    print_table(["Run", "Wall seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
