"""A simulated furnace, which stands in for a real plant.

The valve sets how fast the heat flow changes, so the temperature has momentum that no sensor shows.

    python plant.py log plant.csv     writes a log of a valve that is moved at random
    python plant.py score export      runs the exported policy on the furnace
"""

import argparse
import csv
import json
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import onnxruntime

TARGET = 65.0
Controller = Callable[[list[float], list[float]], float]


class Furnace:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.temp = self.rng.uniform(55, 65)
        self.rate = 0.0

    def step(self, valve: float) -> None:
        drive = 0.01 * (valve - 50) - 0.02 * (self.temp - 60)
        self.rate = 0.9 * self.rate + drive + self.rng.normal(0, 0.02)
        self.temp += self.rate


def write_log(path: Path, rows: int, seed: int) -> None:
    """One row every ten seconds. The logger is sometimes off, and the sensor sometimes silent."""
    furnace, time = Furnace(seed), datetime(2025, 3, 1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "temp", "valve", "shift"])
        for row in range(rows):
            valve = round(furnace.rng.uniform(0, 100), 1)
            temp = "" if furnace.rng.random() < 0.0005 else f"{furnace.temp:.3f}"
            if row % 10_000 < 9_900:
                writer.writerow([time, temp, valve, "day" if 6 <= time.hour < 18 else "night"])
            furnace.step(valve)
            time += timedelta(seconds=10)


def exported(folder: Path) -> Controller:
    """Builds the input that `obs_columns` describes: now, and then each earlier step."""
    about = json.loads((folder / "policy.json").read_text())
    session = onnxruntime.InferenceSession(str(folder / "policy.onnx"))
    middle = (about["action_low"][0] + about["action_high"][0]) / 2

    def control(temps: list[float], valves: list[float]) -> float:
        row = [temps[-1]]
        for lag in range(1, about["history"] + 1):
            row += [temps[-1 - lag], valves[-lag]] if lag <= len(valves) else [temps[0], middle]
        return float(session.run(None, {"observation": np.array([row], np.float32)})[0][0, 0])

    return control


def mean_error(control: Controller) -> float:
    """The mean distance from the target, over 20 runs of 500 steps that no log has seen."""
    errors = []
    for seed in range(1000, 1020):
        furnace = Furnace(seed)
        temps, valves = [furnace.temp], list[float]()
        for _ in range(500):
            valves.append(control(temps, valves))
            furnace.step(valves[-1])
            temps.append(furnace.temp)
        errors += [abs(temp - TARGET) for temp in temps[1:]]
    return float(np.mean(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["log", "score"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--rows", type=int, default=50_000)
    args = parser.parse_args()
    if args.command == "log":
        write_log(args.path, args.rows, seed=0)
        return
    rng = np.random.default_rng(0)
    print(f"mean distance from {TARGET} degrees")
    print(f"  as logged: {mean_error(lambda *_: rng.uniform(0, 100)):.3f}")
    print(f"  policy:    {mean_error(exported(args.path)):.3f}")


if __name__ == "__main__":
    main()
