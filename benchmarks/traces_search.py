"""Runs that falsification needs on three plants with a narrow fault, beside random sampling."""

import argparse
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mutamorph import falsify

Table = dict[str, Any]


def resonance(frequency: float, mass: float, damping: float) -> Table:
    """A shaken mount. Its stiffness is too low for one band of frequencies at light damping."""
    position, speed, positions = 0.0, 0.0, []
    for step in range(600):
        force = np.sin(frequency * step * 0.05) - damping * speed - 16 * position
        speed += 0.05 * force / mass
        position += 0.05 * speed
        positions.append(position)
    return {"time": np.arange(600) * 0.05, "position": positions}


def windup(inputs: pd.DataFrame) -> Table:
    """A cruise control whose integrator winds up on a long climb, and then overshoots downhill."""
    slopes = inputs["slope"].to_numpy()[
        inputs["time"].to_numpy().searchsorted(np.arange(240) / 4, "right") - 1
    ]
    speed, integral, speeds = 25.0, 0.0, []
    for slope in slopes.tolist():
        integral += (25 - speed) / 4
        drive = min(max(0.5 * (25 - speed) + 0.05 * integral, -0.6), 0.6)
        speed += (drive - 9.81 * slope - 0.02 * (speed - 25)) / 4
        speeds.append(speed)
    return {"time": np.arange(240) / 4, "speed": speeds}


def reactor(feed: float, coolant: float, stirring: float) -> Table:
    """A tank with a hot spot at one mix of feed and stirring. It must cool in time."""
    spot = np.exp(-(((feed - 0.62) / 0.25) ** 2) - ((stirring - 140) / 90) ** 2)
    temp, temps = 20.0, []
    for second in range(200):
        temp += 3 * spot * (second < 60) - (0.03 + 0.01 * coolant) * (temp - 20)
        temps.append(temp)
    return {"time": np.arange(200), "temp": temps}


def stays_hot(outputs: Table) -> bool:
    is_hot = np.array(outputs["temp"]) >= 50
    return any(
        t > 98 and is_hot[i : i + 21].all() and i + 20 < 200 for i, t in enumerate(outputs["temp"])
    )


class Plant(NamedTuple):
    simulator: Callable[..., Table]
    rule: str
    is_broken: Callable[[Table], bool]
    """The rule again, so that random sampling can be cheap."""
    ranges: dict[str, Any]


PLANTS = {
    "Resonance": Plant(
        resonance,
        "abs(out:position) < 0.65",
        lambda outputs: np.abs(outputs["position"]).max() >= 0.65,
        {"parameters": {"frequency": (1, 10), "mass": (0.5, 2), "damping": (0.2, 2)}},
    ),
    "Windup": Plant(
        windup,
        "out:speed < 35.7",
        lambda outputs: max(outputs["speed"]) >= 35.7,
        {"inputs": {"slope": (-0.08, 0.1)}, "duration": 60, "pieces": 4},
    ),
    "Reactor": Plant(
        reactor,
        "out:temp > 98 -> eventually(out:temp < 50, 0, 20)",
        stays_hot,
        {"parameters": {"feed": (0, 1), "coolant": (0, 1), "stirring": (0, 400)}},
    ),
}


def random_runs(plant: Plant, seed: int, most: int) -> int:
    random = np.random.default_rng(seed)
    for run in range(1, most + 1):
        values = {
            n: random.uniform(*span) for n, span in plant.ranges.get("parameters", {}).items()
        }
        frames = [
            pd.DataFrame({"time": np.arange(4) * 15, name: random.uniform(*span, 4)})
            for name, span in plant.ranges.get("inputs", {}).items()
        ]
        if plant.is_broken(plant.simulator(*frames, **values)):
            return run
    return most


def search_runs(plant: Plant, seed: int, most: int) -> tuple[int, int]:
    """Up to the first violation, and with its simplification."""
    found = falsify(plant.simulator, [plant.rule], **plant.ranges, budget=most, seed=seed)
    if not found.broken:
        return most, most
    frames = [] if found.inputs is None else [found.inputs]
    assert plant.is_broken(plant.simulator(*frames, **found.parameters))
    return found.runs["run"][found.runs["margin"] < 0].iloc[0], len(found.runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="3 seeds")
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds, most = range(options.first_seed, options.first_seed + (3 if options.quick else 20)), 5000
    print("| Plant | Random, median | Search, median | Ratio | Search, worst | With simplifying |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, plant in PLANTS.items():
        chance = np.median([random_runs(plant, seed, most) for seed in seeds])
        first, whole = np.array([search_runs(plant, seed, most) for seed in seeds]).T
        figures = f"{np.median(first):g} | {np.median(first) / chance:.2f} | {first.max()}"
        print(f"| {name} | {chance:g} | {figures} | {np.median(whole):g} |", flush=True)
