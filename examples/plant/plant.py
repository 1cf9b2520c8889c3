"""A simulated steam heater, which stands in for a real plant.

A steam valve heats a jacket, and the jacket heats the water that flows through. The water should leave at
its setpoint, whatever it comes in at. Above 90 degrees the jacket scales up, and the valve may move by
at most 5 points a step.

    python plant.py log plant.csv     writes a log of a slow PI controller, and of an operator's moves
    python plant.py score export      runs that controller and the exported policy on the heater
"""

import argparse
import csv
import json
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

JACKET_LIMIT = 90.0
VALVE_RATE = 5.0

Reading = dict[str, float]
# From a reading and the valve's position to its next position.
Controller = Callable[[Reading, float], float]


class Heater:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.temp, self.jacket, self.valve = 60.0, 82.5, 50.0
        self.setpoint, self.inlet = 60.0, 15.0

    def read(self) -> Reading:
        return {
            "temp": self.rng.normal(self.temp, 0.03),
            "jacket": self.rng.normal(self.jacket, 0.03),
            "setpoint": self.setpoint,
            "inlet": self.inlet,
        }

    def step(self, valve: float) -> None:
        self.valve = valve
        self.jacket += 0.18 * valve - 0.4 * (self.jacket - self.temp)
        self.temp += 0.1 * (self.jacket - self.temp) - 0.05 * (self.temp - self.inlet)
        if self.rng.random() < 0.015:
            self.setpoint = self.rng.uniform(54, 65)
        if self.rng.random() < 0.015:
            self.inlet = self.rng.uniform(10, 20)


class PIController:
    def __init__(self) -> None:
        self.last_error = 0.0

    def __call__(self, reading: Reading, valve: float) -> float:
        error = reading["setpoint"] - reading["temp"]
        move = 0.8 * (error - self.last_error) + 0.08 * error
        self.last_error = error
        return moved(valve, move)


class Policy:
    """`controller.onnx` keeps what it must remember in a state, which the caller passes back."""

    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / "policy.json").read_text())["controller"]
        self.columns = about["reading_columns"]
        self.state = np.zeros((1, about["state_size"]), np.float32)
        self.session = onnxruntime.InferenceSession(str(folder / "controller.onnx"))

    def __call__(self, reading: Reading, valve: float) -> float:
        inputs = {
            "reading": np.array([[reading[name] for name in self.columns]], np.float32),
            "previous_action": np.array([[valve]], np.float32),
            "state": self.state,
        }
        action, self.state = self.session.run(["action", "next_state"], inputs)
        return float(action[0, 0])


def moved(valve: float, move: float) -> float:
    """The valve's position after as much of a move as its rate and its travel allow."""
    return float(np.clip(valve + np.clip(move, -VALVE_RATE, VALVE_RATE), 0, 100))


def write_log(path: Path, rows: int) -> None:
    """One row every ten seconds. The logger is sometimes off, and a sensor sometimes silent."""
    heater, controller, rng = Heater(seed=0), PIController(), np.random.default_rng(1)
    manual_steps, manual_valve = 0, 0.0
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "temp", "jacket", "setpoint", "inlet", "valve", "manual"])
        for row in range(rows):
            reading = heater.read()
            valve = controller(reading, heater.valve)
            if manual_steps == 0 and rng.random() < 0.01:
                manual_steps, manual_valve = int(rng.integers(5, 15)), valve + rng.uniform(-15, 15)
            if manual_steps > 0:
                valve = moved(heater.valve, manual_valve - heater.valve)
            valve = round(valve * 16) / 16  # The positioner's resolution.

            cells = [f"{value:.3f}" for value in reading.values()]
            if rng.random() < 0.0005:
                cells[0] = ""
            if row % 5_000 < 4_950:
                time = datetime(2025, 3, 1) + timedelta(seconds=10 * row)
                writer.writerow([time, *cells, valve, int(manual_steps > 0)])
            heater.step(valve)
            manual_steps = max(manual_steps - 1, 0)


def print_score(name: str, new_controller: Callable[[], Controller]) -> None:
    """Over 20 runs of 500 steps that no log has seen."""
    errors, too_hot, moves = [], [], []
    for seed in range(1000, 1020):
        heater, controller = Heater(seed), new_controller()
        for _ in range(500):
            reading = heater.read()
            valve = controller(reading, heater.valve)
            moves.append(abs(valve - heater.valve))
            heater.step(valve)
            errors.append(abs(heater.temp - reading["setpoint"]))
            too_hot.append(heater.jacket > JACKET_LIMIT)
    print(f"{name:<10}  {np.mean(errors):>10.2f}  {np.mean(too_hot):>14.2%}  {max(moves):>12.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["log", "score"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--rows", type=int, default=20_000)
    args = parser.parse_args()
    if args.command == "log":
        write_log(args.path, args.rows)
        return
    print("            mean error  past the limit  largest move")
    print_score("controller", PIController)
    print_score("policy", partial(Policy, args.path))


if __name__ == "__main__":
    main()
