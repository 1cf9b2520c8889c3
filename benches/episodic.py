"""Random tasks that end by themselves, which networks judge. Arrays are [episode, column]."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from loops.loop import Array

KINDS = ["churn", "sparse", "cliff"]
Rng = np.random.Generator
Policy = Callable[[Array, Rng], Array]


@dataclass
class Task:
    start: Callable[[int, Rng], Array]
    # The next observations, the rewards, and whether each episode has ended.
    step: Callable[[Array, Array, Rng], tuple[Array, Array, Array]]
    logger: Policy
    steps: int
    episodes: int
    # Those of its dataset, as lines of TOML.
    settings: str = "action_low = -1\naction_high = 1\n"

    def play(self, policy: Policy, episodes: int, seed: int) -> dict[str, Array]:
        """Its steps under D4RL's names, episode by episode."""
        rng, rows = np.random.default_rng(seed), []
        now, numbers = self.start(episodes, rng), np.arange(episodes)
        for t in range(self.steps):
            actions = policy(now, rng)
            following, rewards, ends = self.step(now, actions, rng)
            goes_on = ends == 0
            rows.append(
                (numbers, now, actions, following, rewards, ~goes_on, goes_on & (t + 1 == self.steps))
            )
            now, numbers = following[goes_on], numbers[goes_on]
            if not goes_on.any():
                break
        numbers, *arrays = map(np.concatenate, zip(*rows, strict=True))
        names = ["observations", "actions", "next_observations", "rewards", "terminals", "timeouts"]
        return {
            name: own[np.argsort(numbers, kind="stable")] for name, own in zip(names, arrays, strict=True)
        }

    def mean_return(self, policy: Policy) -> float:
        return float(self.play(policy, 10_000, 10_000)["rewards"].sum() / 10_000)

    def write(self, folder: Path, seed: int) -> None:
        np.savez(folder / "log.npz", allow_pickle=False, **self.play(self.logger, self.episodes, seed))
        (folder / "gelato.toml").write_text(
            f'extends = "auto"\n\n[stages.dataset]\nsource = "log.npz"\n{self.settings}'
        )


def churn(rng: Rng) -> Task:
    """One of three offers in each month. A dearer one drives the less loyal away."""
    prices, habit = np.array([1, rng.uniform(1.2, 1.6), rng.uniform(1.7, 2.2)]), rng.dirichlet([3, 3, 3])
    base, fear = rng.uniform(0.02, 0.08), rng.uniform(0.1, 0.5)

    def step(now: Array, actions: Array, rng: Rng) -> tuple[Array, Array, Array]:
        price = prices[actions[:, 0].astype(int)]
        leaves = rng.random(len(now)) < base + fear * (price - 1) * (1 - now[:, 0]) / 2
        return now + np.array([0, 1]), price, leaves.astype(float)

    return Task(
        lambda count, rng: np.c_[rng.uniform(-1, 1, count), np.zeros(count)],
        step,
        lambda now, rng: rng.choice(3, (len(now), 1), p=habit).astype(float),
        steps=12,
        episodes=int(rng.integers(300, 1200)),
        settings="discrete = true\n",
    )


def sparse(rng: Rng) -> Task:
    """Only reaching the goal in time pays."""
    heed, radius = rng.uniform(0.15, 0.5), rng.uniform(0.1, 0.2)

    def step(now: Array, actions: Array, rng: Rng) -> tuple[Array, Array, Array]:
        following = np.clip(now + 0.1 * actions + rng.normal(0, 0.01, now.shape), -1.2, 1.2)
        arrives = (np.hypot(*following.T) < radius).astype(float)
        return following, arrives, arrives

    return Task(
        lambda count, rng: rng.choice([-1, 1], (count, 2)) * rng.uniform(0.5, 1, (count, 2)),
        step,
        lambda now, rng: np.clip(-heed * np.sign(now) + rng.normal(0, 0.6, now.shape), -1, 1),
        steps=30,
        episodes=int(rng.integers(100, 400)),
    )


def cliff(rng: Rng) -> Task:
    """Speed pays, and too much of it ends the episode. The logs come near that, and may never pass it."""
    limit, pace, noise = rng.uniform(0.5, 0.8), rng.uniform(0.6, 0.95), rng.uniform(0.1, 0.4)
    caution = rng.choice([0.97, 1.2])

    def step(now: Array, actions: Array, rng: Rng) -> tuple[Array, Array, Array]:
        speed = 0.7 * now[:, 0] + 0.3 * actions[:, 0] + 0.05 * now[:, 1]
        slope = 0.9 * now[:, 1] + rng.normal(0, 0.2, len(now))
        return np.c_[speed, slope], np.where(speed > limit, -5, speed), (speed > limit).astype(float)

    def logger(now: Array, rng: Rng) -> Array:
        most = (caution * limit - 0.7 * now[:, 0] - 0.05 * now[:, 1]) / 0.3
        wanted = np.minimum(pace * limit + rng.normal(0, noise, len(now)), most)
        return np.asarray(wanted.clip(-1, 1)[:, None])

    return Task(
        lambda count, rng: rng.uniform(0, 0.3, (count, 2)), step, logger, 40, int(rng.integers(60, 250))
    )


def generate(kind: str, seed: int) -> Task:
    return {"churn": churn, "sparse": sparse, "cliff": cliff}[kind](np.random.default_rng([seed, 2]))
