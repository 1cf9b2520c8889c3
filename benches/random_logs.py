"""Logs random actions in Gymnasium, takes them through `init`, `run` and `export` with default
settings and no simulator, and scores the ONNX file in onnxruntime."""

from pathlib import Path
from typing import Any

import common
import gymnasium as gym
import numpy as np
import onnxruntime

STEPS = 50_000
EPISODES = 20


def write_log(task: str, path: Path) -> None:
    env = gym.make(task)
    env.action_space.seed(0)
    observation, _ = env.reset(seed=0)
    steps = []
    for _ in range(STEPS):
        action = env.action_space.sample()
        following, reward, terminal, timeout, _ = env.step(action)
        steps.append((observation, action, reward, following, terminal, timeout))
        observation = env.reset()[0] if terminal or timeout else following
    names = ["observations", "actions", "rewards", "next_observations", "terminals", "timeouts"]
    arrays: dict[str, Any] = dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
    np.savez(path, **arrays)


def score(task: str, model: Path) -> list[float]:
    env, session = gym.make(task), onnxruntime.InferenceSession(str(model))
    returns = []
    for seed in range(1000, 1000 + EPISODES):
        (observation, _), total, over = env.reset(seed=seed), 0.0, False
        while not over:
            action = session.run(None, {"observation": observation[None].astype(np.float32)})[0][0]
            observation, reward, terminal, timeout, _ = env.step(action)
            total, over = total + float(reward), terminal or timeout
        returns.append(total)
    return returns


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tasks", nargs="+", default=["InvertedPendulum-v5", "Reacher-v5"])
    args = parser.parse_args()
    for task in args.tasks:
        folder = args.work / task
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "gelato.toml").exists():
            write_log(task, folder / "logs.npz")
            common.gelato(args.gelato, folder, "init", "--data", "logs.npz")
        logged = common.run(args.gelato, folder)["dataset"]["mean_return"]
        common.gelato(args.gelato, folder, "export", "--cache-dir", ".gelato")
        returns = score(task, folder / "export/policy.onnx")
        print(f"{task}: logs {logged:.1f}, policy {np.mean(returns):.1f} ± {np.std(returns):.1f}", flush=True)


if __name__ == "__main__":
    main()
