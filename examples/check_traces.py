"""Checks a heater's log against its rules, then searches for the settings that break one."""

import numpy as np
import pandas as pd

import mutamorph

RULES = [
    "out:temp < 68",
    "rose(in:demand) -> eventually(always(out:temp > 50, 0, 20), 0, 90 s)",
    "out:burner -> once(in:demand, 0, 10)",
]


def heater(power: float = 1.0, lag: int = 3) -> pd.DataFrame:
    """A thermostat whose sensor lags by some seconds."""
    demand = np.arange(300) % 250 >= 20
    temps, burner = [20.0] * lag, []
    for is_wanted in demand:
        burner.append(is_wanted and temps[-lag] < 60)
        temps.append(temps[-1] + power * burner[-1] - 0.01 * (temps[-1] - 20))
    columns = {"in:demand": demand, "out:burner": burner, "out:temp": temps[lag:]}
    return pd.DataFrame({"time": np.arange(300), **columns})


def main() -> None:
    checked = mutamorph.check_traces(heater(), RULES)
    print(checked.rules[["relation", "verdict", "margin", "margin_time"]].to_string(index=False))

    found = mutamorph.falsify(heater, RULES[:1], parameters={"power": (0.9, 1.5), "lag": (1, 9, 1)})
    print(f"\n{found}")


if __name__ == "__main__":
    main()
