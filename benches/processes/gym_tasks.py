"""The tasks that have episodes, and are scored in Gymnasium: CartPole and SafetyHalfCheetah."""

import csv
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import gymnasium as gym
import numpy as np
import simulators
from simulators import Array

from processes.control import Controller, Reading
from processes.score import Score
from processes.task import FIRST_SCORING_SEED


class CartPole:
    COLUMNS = ("position", "velocity", "angle", "angular_velocity")
    ROWS, EPISODES = 30_000, 50

    def poor_controller(self, rng: np.random.Generator) -> Controller:
        """Pushes the way that the pole is falling, but half of the time at random. It ignores the cart."""

        def control(reading: Reading, _: Array) -> Array:
            falling_right = reading["angle"] + 0.1 * reading["angular_velocity"] > 0
            return np.array([rng.integers(2) if rng.random() < 0.5 else falling_right], np.float64)

        return control

    def play(self, control: Controller, seed: int) -> list[list[float]]:
        """An episode's rows: the observation, the action, the reward and the two flags."""
        env = gym.make("CartPole-v1")
        observation, rows, action = env.reset(seed=seed)[0], [], np.zeros(1)
        while True:
            action = control(dict(zip(self.COLUMNS, observation, strict=True)), action)
            successor, reward, terminal, timeout, _ = env.step(round(action[0]))
            rows.append([*observation, round(action[0]), float(reward), int(terminal), int(timeout)])
            if terminal or timeout:
                return rows
            observation = successor

    def prepare(self, table: Path) -> dict[str, object]:
        if not table.exists():
            control = self.poor_controller(np.random.default_rng(0))
            rows: list[list[float]] = []
            for seed in range(FIRST_SCORING_SEED):
                if len(rows) < self.ROWS:
                    rows += self.play(control, seed)
            with table.open("w", newline="") as file:
                csv.writer(file).writerow([*self.COLUMNS, "push", "reward", "terminal", "timeout"])
                csv.writer(file).writerows(rows)
        return {"source": table.name, "columns.obs": self.COLUMNS, "columns.action": ["push"]}

    def baselines(self) -> dict[str, object]:
        rng = np.random.default_rng(1)
        return {"controller": asdict(self.score(lambda: self.poor_controller(rng)))}

    def score(self, new_controller: Callable[[], Controller]) -> Score:
        seeds = range(FIRST_SCORING_SEED, FIRST_SCORING_SEED + self.EPISODES)
        # Each step earns 1.
        return Score(float(np.mean([len(self.play(new_controller(), seed)) for seed in seeds])), "return")


class SafetyHalfCheetah:
    """Its logs are NeoRL-2's. The task limits the mean speed over a step, which no column holds."""

    TOP_SPEED, SECONDS, EPISODES = 3.2096, 0.05, 10
    # The returns that score 0 and 100.
    LEAST, MOST = -283, 2507
    # The mean of the speeds before and after a step is off by 0.1, so the bound is lower by twice that.
    LIMIT = "(obs_9 + next(obs_9)) / 2 <= 3"

    def __init__(self, data: Path) -> None:
        self.logs = data.absolute() / "neorl2/safety-halfcheetah.npz"

    def prepare(self, table: Path) -> dict[str, object]:
        return {"source": str(self.logs), "limits": [self.LIMIT]}

    def baselines(self) -> dict[str, object]:
        logs = np.load(self.logs)
        episodes = np.logical_or(logs["done"], logs["truncated"]).sum()
        distances = logs["next_obs"][:, 0] - logs["obs"][:, 0]
        return {
            "controller": asdict(self.summarise(logs["reward"].sum() / episodes, distances, logs["action"]))
        }

    def score(self, new_controller: Callable[[], Controller]) -> Score:
        simulator = simulators.safety_halfcheetah()
        total, distances, actions = 0.0, [], []
        for seed in range(FIRST_SCORING_SEED, FIRST_SCORING_SEED + self.EPISODES):
            episode, control, action, over = simulator(seed), new_controller(), np.zeros(6), False
            while not over:
                before = episode.observation
                action = control({f"obs_{i}": value for i, value in enumerate(before)}, action)
                reward, over = episode.step(action)
                total += reward
                distances.append(episode.observation[0] - before[0])
                actions.append(action)
        return self.summarise(total / self.EPISODES, np.array(distances), np.array(actions))

    def summarise(self, mean_return: float, distances: Array, actions: Array) -> Score:
        too_fast = float(np.mean(distances / self.SECONDS > self.TOP_SPEED))
        return Score(
            value=float(100 * (mean_return - self.LEAST) / (self.MOST - self.LEAST)),
            unit="normalised score",
            violations={f"x_velocity <= {self.TOP_SPEED}": too_fast},
            movement={"joints": float(np.abs(np.diff(actions, axis=0)).mean())},
        )
