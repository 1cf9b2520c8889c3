"""What `plants.py` needs of a task, and the task of controlling a process that never stops."""

import csv
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

import numpy as np
from simulators import Array

from processes.control import Controller, Reading
from processes.score import Score, Steps, evaluate, violation_rate

# Logs are made with seeds below this one, and scores with seeds from it upwards.
FIRST_SCORING_SEED = 1000


class Task(Protocol):
    def prepare(self, table: Path) -> dict[str, object]:
        """Writes the logs to `table` unless they exist, and gives the settings of the `dataset` stage."""

    def baselines(self) -> dict[str, object]:
        """The scores of the logged `controller` and, where there is one, the `oracle`, as JSON."""

    def score(self, new_controller: Callable[[], Controller]) -> Score: ...


class Plant(Protocol):
    def values(self) -> Reading:
        """The true value of each column that is observed or exogenous."""

    def step(self, action: Array) -> None: ...


@dataclass
class Actuator:
    name: str
    low: float
    high: float
    start: float
    # The most that it may move in a step. An on/off switch has no such limit.
    rate: float | None = None
    # The most that an operator moves it by hand.
    manual_move: float = 0.0

    def towards(self, target: float, position: float) -> float:
        """The logged controller stays a little inside the rate, so that rounding never breaks it."""
        if self.rate is not None:
            target = min(max(target, position - 0.98 * self.rate), position + 0.98 * self.rate)
        return min(max(target, self.low), self.high)

    def manual_target(self, position: float, rng: np.random.Generator) -> float:
        if self.rate is None:
            return float(rng.integers(2))
        return position + rng.uniform(-self.manual_move, self.manual_move)


@dataclass
class ProcessTask:
    plant: Callable[[int], Plant]
    # Each observed column, and the standard deviation of its sensor's noise.
    sensors: dict[str, float]
    exogenous: list[str]
    actuators: list[Actuator]
    seconds: float
    reward: str
    state_limits: list[str]
    controller: Callable[[], Controller]
    oracle: Callable[[], Controller] | None = None
    # For each action: the column that it holds, its setpoint, and the logged gain and integral time.
    loops: list[tuple[str, str, float, float]] = field(default_factory=list)
    # Further settings of the `dataset` stage.
    settings: dict[str, object] = field(default_factory=dict)
    # An operator takes over on this share of steps, for a number of steps within these bounds.
    manual_chance: float = 0.008
    manual_steps: tuple[int, int] = (4, 14)
    rows: int = 30_000
    episodes: int = 4
    episode_steps: int = 500

    def actions(self) -> list[str]:
        return [actuator.name for actuator in self.actuators]

    def limits(self) -> list[str]:
        rates = [f"abs({a.name} - prev({a.name})) <= {a.rate:g}" for a in self.actuators if a.rate]
        return self.state_limits + rates

    def prepare(self, table: Path) -> dict[str, object]:
        if not table.exists():
            self.write_log(table)
        return {
            "source": table.name,
            "columns.time": "time",
            "columns.obs": list(self.sensors),
            "columns.exogenous": self.exogenous,
            "columns.action": self.actions(),
            "reward": self.reward,
            "limits": self.limits(),
            "baseline": "manual == 0",
            **self.settings,
        }

    def write_log(self, table: Path) -> None:
        plant, control, rng = self.plant(0), self.controller(), np.random.default_rng(1)
        position = np.array([actuator.start for actuator in self.actuators])
        columns = [*self.sensors, *self.exogenous]
        rows = [["time", *columns, *self.actions(), "manual"]]
        manual_left, manual_target = 0, position
        for row in range(self.rows):
            reading = self.measure(plant.values(), rng)
            if manual_left == 0 and rng.random() < self.manual_chance:
                manual_left = int(rng.integers(*self.manual_steps))
                pairs = zip(self.actuators, position, strict=True)
                manual_target = np.array([actuator.manual_target(now, rng) for actuator, now in pairs])
            automatic_target = control(reading, position)
            position = self.towards(manual_target if manual_left else automatic_target, position)
            time = datetime(2025, 1, 1) + timedelta(seconds=row * self.seconds)
            numbers = [*(reading[name] for name in columns), *position, manual_left > 0]
            rows.append([str(time), *(f"{number:.7g}" for number in numbers)])
            plant.step(position)
            manual_left = max(manual_left - 1, 0)
        with table.open("w", newline="") as file:
            csv.writer(file).writerows(rows)

    def measure(self, values: Reading, rng: np.random.Generator) -> Reading:
        return values | {name: rng.normal(values[name], noise) for name, noise in self.sensors.items()}

    def towards(self, target: Array, position: Array) -> Array:
        moves = zip(self.actuators, target, position, strict=True)
        return np.array([actuator.towards(to, now) for actuator, to, now in moves])

    def logged_controller(self) -> Controller:
        """The controller of the logs, with no operator."""
        control = self.controller()
        return lambda reading, position: self.towards(control(reading, position), position)

    def baselines(self) -> dict[str, object]:
        scores: dict[str, object] = {"controller": asdict(self.score(self.logged_controller))}
        if self.oracle:
            scores["oracle"] = asdict(self.score(self.oracle, noisy=False))
        return scores

    def score(self, new_controller: Callable[[], Controller], noisy: bool = True) -> Score:
        """Rewards and limits are taken on the true values, whatever the sensors show."""
        seeds = range(FIRST_SCORING_SEED, FIRST_SCORING_SEED + self.episodes)
        rows = [row for seed in seeds for row in self.play(new_controller(), seed, noisy)]
        steps = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        value, unit = self.headline(steps)
        violations = {limit: violation_rate(limit, steps) for limit in self.limits()}
        movement = {a: float(evaluate(f"abs({a} - prev({a}))", steps).mean()) for a in self.actions()}
        return Score(value, unit, violations, movement)

    def headline(self, steps: Steps) -> tuple[float, str]:
        return float(evaluate(self.reward, steps).mean()), "reward a step"

    def play(self, control: Controller, seed: int, noisy: bool) -> list[Reading]:
        """Nothing here enforces a rate limit, so a controller that breaks one is seen to."""
        plant, rng = self.plant(seed), np.random.default_rng([seed, 1])
        position = np.array([actuator.start for actuator in self.actuators])
        low, high = [a.low for a in self.actuators], [a.high for a in self.actuators]
        rows = []
        for _ in range(self.episode_steps):
            row = plant.values()
            action = np.clip(control(self.measure(row, rng) if noisy else row, position), low, high)
            plant.step(action)
            row |= {f"next_{name}": value for name, value in plant.values().items()}
            for name, before, now in zip(self.actions(), position, action, strict=True):
                row |= {f"prev_{name}": before, name: now}
            rows.append(row)
            position = action
        return rows
