"""Random tasks of short episodes, which networks judge. Arrays are [episode, column]."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from loops.loop import Array

# The rule was developed on the first three kinds, and never on the others.
FITTED, UNSEEN = ["churn", "sparse", "cliff"], ["stock", "docking", "unlogged"]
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
    # The last columns of a state, which the logger sees and the logs do not hold.
    hidden: int = 0

    def logged(self, states: Array) -> Array:
        return states[:, : states.shape[1] - self.hidden]

    def play(self, policy: Policy, episodes: int, seed: int) -> dict[str, Array]:
        """Its steps under D4RL's names, episode by episode."""
        rng, rows = np.random.default_rng(seed), []
        now, numbers = self.start(episodes, rng), np.arange(episodes)
        for t in range(self.steps):
            actions = policy(now, rng)
            following, rewards, ends = self.step(now, actions, rng)
            goes_on = ends == 0
            is_cut = goes_on & (t + 1 == self.steps)
            rows.append(
                (numbers, self.logged(now), actions, self.logged(following), rewards, ~goes_on, is_cut)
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


def stock(rng: Rng) -> Task:
    """Orders arrive a step later, unsold stock costs, and demand follows a logged trend."""
    holding, price = rng.uniform(0.05, 0.3), rng.uniform(1.5, 3)
    target, noise = rng.uniform(0.8, 3), rng.uniform(0.05, 0.4)

    def step(now: Array, actions: Array, rng: Rng) -> tuple[Array, Array, Array]:
        order, demand = 1 + actions[:, 0], np.exp(now[:, 1] + rng.normal(0, 0.25, len(now)))
        sold, trend = np.minimum(now[:, 0], demand), 0.8 * now[:, 1] + rng.normal(0, 0.2, len(now))
        left = now[:, 0] - sold
        return np.c_[0.9 * left + order, trend], price * sold - order - holding * left, np.zeros(len(now))

    return Task(
        lambda count, rng: np.c_[rng.uniform(0.5, 2, count), rng.normal(0, 0.3, count)],
        step,
        lambda now, rng: np.clip(0.5 * (target - now[:, :1]) + rng.normal(0, noise, (len(now), 1)), -1, 1),
        steps=40,
        episodes=int(rng.integers(80, 300)),
    )


def docking(rng: Rng) -> Task:
    """A cart must come to rest before a wall, and its controller is tuned well or badly."""
    stiffness, damping = np.exp(rng.uniform([-0.7, -0.2], [1.2, 1.2]))
    noise, wall = rng.uniform(0.05, 0.4), rng.uniform(0.15, 0.5)

    def step(now: Array, actions: Array, rng: Rng) -> tuple[Array, Array, Array]:
        speed = 0.98 * now[:, 1] + 0.15 * actions[:, 0] + rng.normal(0, 0.01, len(now))
        place = now[:, 0] + 0.15 * speed
        cost = np.abs(place) + 0.05 * actions[:, 0] ** 2
        return np.c_[place, speed], np.where(place > wall, -20, -cost), (place > wall).astype(float)

    def logger(now: Array, rng: Rng) -> Array:
        wanted = -stiffness * now[:, 0] - damping * now[:, 1] + rng.normal(0, noise, len(now))
        return np.asarray(wanted.clip(-1, 1)[:, None])

    return Task(
        lambda count, rng: rng.uniform([-1.5, -0.2], [-0.5, 0.2], (count, 2)),
        step,
        logger,
        steps=50,
        episodes=int(rng.integers(60, 250)),
    )


def unlogged(rng: Rng) -> Task:
    """The logger offsets a load that it can see, and that the logs do not hold."""
    persistence, heed = rng.uniform(0.5, 0.98), rng.uniform(0.3, 1)
    gain, noise = rng.uniform(0.2, 1.5), rng.uniform(0.05, 0.3)

    def step(now: Array, actions: Array, rng: Rng) -> tuple[Array, Array, Array]:
        level = 0.85 * now[:, 0] + 0.3 * (actions[:, 0] + now[:, 1]) + rng.normal(0, 0.01, len(now))
        load = persistence * now[:, 1] + rng.normal(0, 0.3 * np.sqrt(1 - persistence**2), len(now))
        return np.c_[level, load], -np.abs(level), np.zeros(len(now))

    def logger(now: Array, rng: Rng) -> Array:
        wanted = -gain * now[:, 0] - heed * now[:, 1] + rng.normal(0, noise, len(now))
        return np.asarray(wanted.clip(-1, 1)[:, None])

    return Task(
        lambda count, rng: rng.normal(0, 0.3, (count, 2)),
        step,
        logger,
        50,
        int(rng.integers(60, 250)),
        hidden=1,
    )


KINDS = {make.__name__: make for make in [churn, sparse, cliff, stock, docking, unlogged]}


def generate(kind: str, seed: int) -> Task:
    return KINDS[kind](np.random.default_rng([seed, 2]))
