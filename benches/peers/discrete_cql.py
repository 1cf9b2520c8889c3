"""d3rlpy's side of `plants.py`, which runs this in the peers' environment, on one core. It trains discrete
CQL on CartPole's logs for a given time, and prints its updates and its mean return as JSON."""

import json
import sys
import time
from typing import Any

import d3rlpy
import gymnasium as gym
import numpy as np

# The episodes that `processes/gym_tasks.py` scores gelato on.
SEEDS = range(1000, 1050)


def train(table: str, seconds: float) -> Any:
    """With d3rlpy's default settings, and the standardised observations that gelato has too."""
    d3rlpy.seed(1)
    rows = np.loadtxt(table, np.float32, delimiter=",", skiprows=1)
    pushes, rewards, terminals, timeouts = rows[:, 4:].T
    # d3rlpy refuses a step that has both flags.
    timeouts = timeouts * (1 - terminals)
    logs = d3rlpy.dataset.MDPDataset(rows[:, :4], pushes.astype(int), rewards, terminals, timeouts)
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    algorithm = d3rlpy.algos.DiscreteCQLConfig(observation_scaler=scaler).create(device=False)
    d3rlpy.algos.utility.build_scalers_with_transition_picker(algorithm, logs)
    algorithm.build_with_dataset(logs)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        algorithm.update(logs.sample_transition_batch(algorithm.config.batch_size))
    return algorithm


def episode_return(algorithm: Any, seed: int) -> float:
    env = gym.make("CartPole-v1")
    observation, total, over = env.reset(seed=seed)[0], 0.0, False
    while not over:
        observation, reward, terminal, timeout, _ = env.step(algorithm.predict(observation[None])[0])
        total, over = total + float(reward), terminal or timeout
    return total


if __name__ == "__main__":
    trained = train(sys.argv[1], float(sys.argv[2]))
    mean_return = np.mean([episode_return(trained, seed) for seed in SEEDS])
    print(json.dumps({"updates": trained.grad_step, "return": mean_return}))
