"""Measures how well each distance, and an ensemble's disagreement, predict what the model gets wrong on
imagined steps. A policy is followed in the model, and some of its steps are taken again in the simulator."""

import csv
import importlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import common
import numpy as np
import onnxruntime
import scores
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy import special, stats
from trust_tasks import Tasks

Array = NDArray[Any]

DISTANCES = ["chord", "geodesic", "euclidean", "variance"]
# The candidate that strays furthest, and its rollouts.
CANDIDATE, ROLLOUTS, HORIZON, ACTION_NOISE = "bold", 2500, 20, 0.1
# The steps that are taken again in the simulator.
CHECKED = 500
# The critic's random features, and its discount.
FEATURES, DISCOUNT = 1000, 0.99


@dataclass
class Steps:
    observations: Array
    actions: Array
    next_observations: Array
    rewards: Array
    terminals: Array


def imagine(folder: Path, starts: Array, rng: np.random.Generator) -> Steps:
    """Rollouts of the exported policy in the exported model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    policy, model = (
        onnxruntime.InferenceSession(str(folder / name / f"{name}.onnx"), options)
        for name in ["policy", "model"]
    )
    times, now = [], starts
    for _ in range(HORIZON):
        actions = policy.run(None, {"observation": now})[0]
        actions = np.clip(actions + rng.normal(0, ACTION_NOISE, actions.shape), -1, 1).astype(np.float32)
        arrived, rewards, terminals, _ = model.run(None, {"observation": now, "action": actions})
        times.append([now, actions, arrived, rewards[:, 0], terminals[:, 0]])
        now = arrived[terminals[:, 0] == 0]
    return Steps(*(np.concatenate(column) for column in zip(*times, strict=True)))


def simulate(task: str, observations: Array, actions: Array) -> Steps:
    """The same steps in the simulator. An observation is its whole state, but for the distance run."""
    env = importlib.import_module("gelato_physics").make(task)
    positions, outcomes = env.unwrapped.model.nq - 1, []
    for observation, action in zip(observations, actions, strict=True):
        env.reset(seed=0)
        env.unwrapped.set_state(np.append(0.0, observation[:positions]), observation[positions:])
        outcomes.append(env.step(action)[:3])
    return Steps(observations, actions, *(np.array(column) for column in zip(*outcomes, strict=True)))


class Critic:
    """The policy's value in the model, by least-squares temporal differences on random ReLU features."""

    def __init__(self, steps: Steps, rng: np.random.Generator) -> None:
        self.mean, self.std = steps.observations.mean(0), steps.observations.std(0)
        self.layer = rng.normal(size=(len(self.mean) + 1, FEATURES)) / np.sqrt(len(self.mean) + 1)
        now, arrived = self.features(steps.observations), self.features(steps.next_observations)
        system = now.T @ (now - DISCOUNT * (1 - steps.terminals[:, None]) * arrived)
        self.weights = np.linalg.solve(system + 1e-4 * len(now) * np.eye(FEATURES), now.T @ steps.rewards)

    def features(self, observations: Array) -> Array:
        states = (observations - self.mean) / self.std
        return np.asarray(np.maximum(states @ self.layer[1:] + self.layer[0], 0))

    def targets(self, steps: Steps) -> Array:
        values = self.features(steps.next_observations) @ self.weights
        return np.asarray(steps.rewards + DISCOUNT * (1 - steps.terminals) * values)


def description(file: Path) -> Any:
    with safe_open(file, "numpy") as opened:
        return json.loads(opened.metadata()["gelato"])


def judged_changes(judge: Path, inputs: Array) -> Array:
    """Each member's predicted change of the observation, from standardised observations and actions."""
    weights, about = load_file(judge), description(judge)
    mean, std = (np.array(about["outcomes"][key]) for key in ["mean", "std"])

    def dense(x: Array, name: str) -> Array:
        return np.asarray(x @ weights[f"members.{name}.weight"] + weights[f"members.{name}.bias"])

    changes = []
    for member in range(about["members"]):
        x = inputs
        for layer in range(len(about["hidden"])):
            x = dense(x, f"{member}.layers.{layer}")
            x = x * special.expit(x)
        outcome = dense(x, f"{member}.output")[:, : len(mean)] + dense(inputs, f"{member}.skip")
        changes.append((outcome * std + mean)[:, :-1])
    return np.array(changes)


def measure(tasks: Tasks, name: str, flags: list[str]) -> None:
    binary, work, rng = tasks.binary, tasks.work, np.random.default_rng(0)
    file, folder = f"imagined-{name}.toml", work / f"imagined-{name}"
    source = json.dumps(tasks.task(name).dataset["source"])
    (work / file).write_text(f'extends = "auto"\nenv = false\n[stages.dataset]\nsource = {source}\n')
    stages = common.stages(binary, work, file, *flags, f"--until={CANDIDATE}", "--threads=1")
    export = ["export", file, *flags, "--cache-dir=.gelato", "--guard-rows=100"]
    common.gelato(binary, work, *export, f"--stage={CANDIDATE}", f"--out={folder}/policy")
    common.gelato(binary, work, *export, "--model", "--stage=penalty", f"--out={folder}/model")

    logged = load_file(f"{stages['dataset']['path']}/dataset.safetensors")["observations"]
    mean, std = logged.mean(0, dtype=np.float64), logged.std(0, dtype=np.float64)
    every = imagine(folder, rng.choice(logged, ROLLOUTS), rng)
    rows = rng.choice(len(every.actions), CHECKED, replace=False)
    imagined = Steps(*(column[rows] for column in vars(every).values()))
    true = simulate(scores.ENVS[name[:2]][0], imagined.observations, imagined.actions)

    def penalties(*settings: str) -> Array:
        own = [*flags, *(f"--set=penalty.{setting}" for setting in settings), "--threads=1"]
        common.stages(binary, work, file, *own, "--until=penalty")
        command = ["score", file, str(folder / "steps.npz"), *own, "--cache-dir=.gelato", "--no-actions"]
        printed = common.gelato(binary, work, *command)
        return np.array([float(row["penalty"]) for row in csv.DictReader(io.StringIO(printed))])

    np.savez(folder / "steps.npz", observations=imagined.observations, actions=imagined.actions)
    guesses = [penalties(), *(penalties(f"distance={distance}", "scaling=max") for distance in DISTANCES)]
    inputs = np.hstack([(imagined.observations - mean) / std, imagined.actions])
    changes = judged_changes(Path(stages["judge"]["path"]) / "judge.safetensors", inputs)
    guesses.append(np.linalg.norm(changes.std(0) / std, axis=1))

    def error(predicted: Array) -> Array:
        return np.asarray(np.sqrt(np.mean(((predicted - true.next_observations) / std) ** 2, axis=1)))

    critic = Critic(every, rng)
    errors = {
        "The model's": error(imagined.next_observations),
        "The critic's": np.abs(critic.targets(imagined) - critic.targets(true)),
    }
    for whose, own in errors.items():
        correlations = (f"{stats.spearmanr(guess, own).statistic:.2f} |" for guess in guesses)
        print(f"| {name} | {whose} | {np.median(own):.3g} |", *correlations, flush=True)
    print(
        f"{name}: the judge's median error is {np.median(error(imagined.observations + changes.mean(0))):.3g}"
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("data", type=Path, help="a folder with `policies/`")
    parser.add_argument("--tasks", nargs="+", choices=scores.TASKS, default=["Ho-m", "HC-r", "HC-m"])
    parser.add_argument("--set", action="append", default=[], help="a setting, as for `gelato run`")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print("| Logs | Error | Median | The default |", *(f"`{name}` |" for name in DISTANCES), "Disagreement |")
    for name in args.tasks:
        measure(Tasks(args.gelato, args.work, args.data), name, [f"--set={one}" for one in args.set])


if __name__ == "__main__":
    main()
