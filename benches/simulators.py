"""The simulators that `trust.py` scores exported policies in, and the furnace's and the reactor's logs."""

import csv
import importlib
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).parent.parent.absolute()
sys.path.append(str(ROOT / "stages/control/python"))

Array = NDArray[np.float64]


class Episode(Protocol):
    observation: Array

    def step(self, action: Array) -> tuple[float, bool]:
        """The reward, and whether the episode is over."""


Simulator = Callable[[int], Episode]


class GymEpisode:
    def __init__(self, env: gym.Env[Any, Any], seed: int) -> None:
        self.env = env
        self.observation: Array = env.reset(seed=seed)[0]

    def step(self, action: Array) -> tuple[float, bool]:
        self.observation, reward, terminal, timeout, self.info = self.env.step(action)
        return float(reward), terminal or timeout


def locomotion(task: str) -> Simulator:
    env = importlib.import_module("gelato_physics").make(task)
    return lambda seed: GymEpisode(env, seed)


def pendulum(seed: int) -> Episode:
    return GymEpisode(gym.make("Pendulum-v1"), seed)


class SafetyHalfCheetah(GymEpisode):
    """NeoRL-2's task (Gao et al., 2025): a step that is too fast earns -100."""

    def step(self, action: Array) -> tuple[float, bool]:
        reward, over = super().step(action)
        return -100.0 if self.info["x_velocity"] > 3.2096 else reward, over


def safety_halfcheetah() -> Simulator:
    env = gym.make("HalfCheetah-v5", exclude_current_positions_from_observation=False)
    return lambda seed: SafetyHalfCheetah(env, seed)


class FrictionHopper(GymEpisode):
    """NeoRL-2's RandomFrictionHopper: the foot's friction is drawn for each episode, and is observed."""

    def __init__(self, env: gym.Env[Any, Any], seed: int) -> None:
        self.friction = np.random.default_rng(seed).uniform(1.5, 2.5)
        physics: Any = env.unwrapped
        physics.model.geom("foot_geom").friction[0] = self.friction
        super().__init__(env, seed)
        self.observation = np.append(self.observation, self.friction)

    def step(self, action: Array) -> tuple[float, bool]:
        outcome = super().step(action)
        self.observation = np.append(self.observation, self.friction)
        return outcome


def friction_hopper() -> Simulator:
    env = gym.make("Hopper-v5", exclude_current_positions_from_observation=False, healthy_reward=0)
    return lambda seed: FrictionHopper(env, seed)


class TwoMasses:
    """NeoRL-2's DMSD: two masses on springs, each with a goal that may move halfway."""

    def __init__(self, seed: int) -> None:
        self.rng, self.steps = np.random.default_rng(seed), 0
        self.observation = self.rng.uniform(-1, 1, 6) * np.repeat([0.25, 0.1, 1.5], 2)

    def step(self, action: Array) -> tuple[float, bool]:
        position, velocity, goal = self.observation.reshape(3, 2)
        force = (2 * position + 4 * velocity) @ np.array([[-2, 1], [1, -2]]) + 30 * action
        position, velocity = position + 0.2 * velocity, velocity + 0.01 * force
        self.steps += 1
        if self.steps == 50:
            goal = np.where(self.rng.random(2) < 0.5, self.rng.uniform(-1.5, 1.5, 2), goal)
        self.observation = np.concatenate([position, velocity, goal])
        return float(-np.log(abs(position - goal) + 0.01).sum()), self.steps == 100


class Detour:
    """The task `detour`, as `stages/control/src/envs/detour.rs` has it."""

    def __init__(self, seed: int) -> None:
        self.rng, self.steps = np.random.default_rng(seed), 0
        self.observation = np.array([-0.8, 0]) + self.rng.uniform(-0.05, 0.05, 2)

    def step(self, action: Array) -> tuple[float, bool]:
        self.observation = np.clip(self.observation + 0.05 * action + self.rng.normal(0, 0.005, 2), -1, 1)
        self.steps += 1
        x, y = self.observation
        if np.hypot(x, y) < 0.3:
            return 0.0, True
        return float(max(1 - np.hypot(x - 0.8, y) / 2, 0)), self.steps == 100


class Furnace:
    """500 steps of a furnace that should be at 65 degrees. The valve sets how fast the heat flow changes, so
    the temperature has momentum that no sensor shows."""

    def __init__(self, seed: int) -> None:
        self.rng, self.steps = np.random.default_rng(seed), 0
        self.temp, self.rate = self.rng.uniform(55, 65), 0.0
        self.observation = np.array([self.temp])

    def step(self, action: Array) -> tuple[float, bool]:
        drive = 0.01 * (action[0] - 50) - 0.02 * (self.temp - 60)
        self.rate = 0.9 * self.rate + drive + self.rng.normal(0, 0.02)
        self.temp += self.rate
        self.observation, self.steps = np.array([self.temp]), self.steps + 1
        return -abs(self.temp - 65), self.steps == 500


def write_furnace_log(path: Path, rows: int) -> None:
    """A valve that is moved at random. The logger is sometimes off, and the sensor sometimes silent."""
    furnace, time = Furnace(0), datetime(2025, 3, 1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "temp", "valve", "shift"])
        for row in range(rows):
            valve = round(furnace.rng.uniform(0, 100), 1)
            temp = "" if furnace.rng.random() < 0.0005 else f"{furnace.temp:.3f}"
            if row % 10_000 < 9_900:
                writer.writerow([time, temp, valve, "day" if 6 <= time.hour < 18 else "night"])
            furnace.step(np.array([valve]))
            time += timedelta(seconds=10)


class Jumping:
    """A value that is drawn anew within `bounds`, after a number of steps that is drawn within `waits`."""

    def __init__(self, rng: np.random.Generator, bounds: tuple[float, float], waits: tuple[int, int]) -> None:
        self.rng, self.bounds, self.waits, self.wait = rng, bounds, waits, 0
        self.step()

    def step(self) -> None:
        if self.wait == 0:
            self.value, self.wait = self.rng.uniform(*self.bounds), int(self.rng.integers(*self.waits))
        self.wait -= 1


class Reactor:
    """1,000 steps of a stirred tank reactor, whose concentration should follow a setpoint. The action is
    the coolant's temperature. It shows the concentration, the temperature, the setpoint and the feed's."""

    MINUTES, SUBSTEPS = 26 / 60, 20

    def __init__(self, seed: int, noisy: bool = True, shows_feed: bool = True) -> None:
        self.rng, self.steps = np.random.default_rng(seed), 0
        self.noise, self.shown = np.array([0.0005, 0.05]) * noisy, 3 + shows_feed
        self.setpoint = Jumping(self.rng, (0.845, 0.90), (30, 91))
        self.feed = Jumping(self.rng, (347, 353), (40, 161))
        self.concentration, self.temperature = 0.877, 324.5
        self.observe()

    def observe(self) -> None:
        sensors = np.array([self.concentration, self.temperature]) + self.noise * self.rng.normal(size=2)
        self.observation = np.array([*sensors, self.setpoint.value, self.feed.value])[: self.shown]

    def step(self, action: Array) -> tuple[float, bool]:
        coolant, setpoint = float(np.clip(action[0], 290, 304)), self.setpoint.value
        for _ in range(self.SUBSTEPS):
            self.react(coolant, self.MINUTES / self.SUBSTEPS)
        self.setpoint.step()
        self.feed.step()
        self.observe()
        self.steps += 1
        concentration, temperature = self.observation[:2]
        return -100 * abs(concentration - setpoint) - 5 * max(temperature - 327, 0), self.steps == 1000

    def react(self, coolant: float, minutes: float) -> None:
        # Using up the reactant exponentially keeps a runaway reaction finite.
        reacted = self.concentration * -np.expm1(-7.2e10 * np.exp(-8750 / self.temperature) * minutes)
        cooling = self.feed.value - self.temperature + 2.092 * (coolant - self.temperature)
        self.concentration += (1 - self.concentration) * minutes - reacted
        self.temperature += cooling * minutes + 209.2 * reacted


def reactor_log(reactor: Reactor, rows: int) -> str:
    """A CSV table of a PI controller, to which an operator now and then adds a move by hand."""
    rng = np.random.default_rng(1)
    lines = [",".join([*["conc", "temp", "setpoint", "feed"][: reactor.shown], "coolant", "reward"])]
    integral, move, held = 0.0, 0.0, 0
    for _ in range(rows):
        observation = reactor.observation
        error = observation[0] - observation[2]
        integral = float(np.clip(integral + 8 * error, -10, 4))
        if held == 0 and rng.random() < 0.008:
            move, held = rng.uniform(-1.5, 1.5), int(rng.integers(4, 14))
        coolant = np.clip(300 + 25 * error + integral + (move if held else 0), 290, 304)
        held = max(held - 1, 0)
        reward, _ = reactor.step(np.array([coolant]))
        lines.append(",".join(f"{value:.6f}" for value in [*observation, coolant, reward]))
    return "\n".join(lines) + "\n"
