"""A boiler with a thermostat: `boiler.py INPUT_FOLDER OUTPUT_FOLDER`.

It has one planted fault: the burner ignores the water level while it is already lit.
"""

import sys
from pathlib import Path

ROOM, SETPOINT, BAND, LOW_WATER = 20.0, 60.0, 3.0, 30.0


def read(path: Path) -> dict[int, float]:
    records = (line.split() for line in path.read_text().splitlines())
    return {int(time): float(value) for time, value in records}


def simulate(demands: dict[int, float], levels: dict[int, float]) -> dict[str, list[str]]:
    records: dict[str, list[str]] = {"temp": [], "burner": [], "alarm": []}
    temp, burner, demand, level, dry_seconds = ROOM, False, 0.0, 100.0, 0
    for time in range(min(demands | levels), max(demands | levels) + 1):
        demand, level = demands.get(time, demand), levels.get(time, level)
        dry_seconds = dry_seconds + 1 if level < LOW_WATER else 0
        if burner:
            # The planted fault: this line lacks `and level >= LOW_WATER`.
            burner = demand == 1 and temp < SETPOINT + BAND
        else:
            burner = demand == 1 and temp < SETPOINT - BAND and level >= LOW_WATER
        records["temp"].append(f"{time} {temp:.2f}\n")
        records["burner"].append(f"{time} {burner:d}\n")
        records["alarm"].append(f"{time} {dry_seconds > 1:d}\n")
        temp += 1.2 * burner - 0.015 * (temp - ROOM)
    return records


if __name__ == "__main__":
    inputs, outputs = map(Path, sys.argv[1:])
    for port, lines in simulate(read(inputs / "demand.txt"), read(inputs / "level.txt")).items():
        (outputs / f"{port}.txt").write_text("".join(lines))
