"""Runs and prints the scores of docs/results.md, on data collected from a folder of behaviour policies.
Run it from the repository's root. Every run has one core, so two parts can run side by side."""

import json
from pathlib import Path
from typing import Any

import common
import numpy as np
from safetensors.numpy import load_file

STEPS, EPISODES = 300_000, 20
# No setting was tuned on this seed.
SEED = 4
# Each environment's name, and the returns that D4RL scores as 0 and 100.
ENVS = {
    "Ho": ("hopper", -20.272305, 3234.3),
    "Wa": ("walker2d", 1.629008, 4592.3),
    "HC": ("halfcheetah", -280.178953, 12135.0),
}
BEHAVIOURS = {"r": ["random"], "m": ["medium"], "me": ["medium", "expert"]}
TASKS = [f"{env}-{data}" for env in ENVS for data in BEHAVIOURS]
MEDIUM = [f"{env}-m" for env in ENVS]


def collect(policies: list[str], steps: int) -> str:
    return "[" + ", ".join(f"{{ policy = {json.dumps(one)}, steps = {steps} }}" for one in policies) + "]"


class Scores:
    def __init__(self, binary: Path, work: Path, policies: Path) -> None:
        self.binary, self.work = binary, work.absolute()
        for table, tasks in [("table1", TASKS), ("table2", TASKS[:3])]:
            lines = [f"extends = {json.dumps(table)}"]
            lines.append("[sweep.data.given.with]")
            for task in tasks:
                env, data = task.split("-")
                files = [
                    name if name == "random" else str(policies / f"{ENVS[env][0]}-{name}.safetensors")
                    for name in BEHAVIOURS[data]
                ]
                lines.append(f"{task}.dataset.collect = {collect(files, STEPS)}")
            (work / f"{table}.toml").write_text("\n".join(lines))

    def stages(self, file: str, *settings: str) -> dict[str, dict[str, Any]]:
        sets = [f"--set={setting}" for setting in settings]
        return common.stages(self.binary, self.work, file, "--threads=1", *sets)

    def show(self, task: str, *settings: str, file: str = "table1.toml") -> None:
        run = self.stages(file, f"task={task}", f"seed={SEED}", *settings)
        score = run["eval"]["metrics"]["normalized_score"]
        print(task, *settings, f"scores {score:.1f} in {seconds(run):.0f} s", flush=True)

    def simulate(self, env: str, policy: Path) -> float:
        """The normalised score of a policy file."""
        name, least, most = ENVS[env]
        steps = collect([str(policy)], 1000 * EPISODES)
        policy.with_suffix(".toml").write_text(f"env = '{name}'\n[stages.dataset]\ncollect = {steps}")
        folder = self.stages(str(policy.with_suffix(".toml")))["dataset"]["path"]
        data = load_file(f"{folder}/dataset.safetensors")
        last = np.flatnonzero(data["endings"])[EPISODES - 1]
        return float(100 * (data["rewards"][: last + 1].sum() / EPISODES - least) / (most - least))


def seconds(run: dict[str, dict[str, Any]]) -> float:
    """The time of training, without collecting and scoring."""
    return float(sum(stage["seconds"] for name, stage in run.items() if name not in ["dataset", "eval"]))


def ours(scores: Scores) -> None:
    for task in TASKS:
        scores.show(task, "method=gelato")


def baselines(scores: Scores) -> None:
    for method, tasks in [("bc", TASKS), ("mopo", MEDIUM), ("sac", ["Ho-m"])]:
        for task in tasks:
            scores.show(task, f"method={method}")


def paper(scores: Scores) -> None:
    for method in ["paper", "paper-rbf"]:
        scores.show("Ho-m", f"method={method}", file="table2.toml")
    for method in ["paper-unc", "paper-prox"]:
        scores.show("Ho-m", f"method={method}")


def ablations(scores: Scores) -> None:
    for task in MEDIUM:
        for change in ["policy.lambda=0", "penalty.distance=euclidean", "penalty.distance=variance"]:
            scores.show(task, "method=gelato", change)


def rivals(scores: Scores) -> None:
    """d3rlpy gets the time that all of gelato's stages took."""
    for task in MEDIUM:
        run = scores.stages("table1.toml", f"task={task}", "method=gelato", f"seed={SEED}")
        for name in ["td3-bc", "iql"]:
            data, policy = (
                Path(run["dataset"]["path"], "dataset.safetensors"),
                scores.work / "rival.safetensors",
            )
            updates = common.rival(scores.work, name, data, policy, f"--seconds={seconds(run)}")["updates"]
            print(
                f"{task} {name} scores {scores.simulate(task[:2], policy):.1f} after {updates} updates",
                flush=True,
            )


def tables(scores: Scores) -> None:
    for file in ["table1.toml", "table2.toml"]:
        flags = ["--cache-dir=.gelato", f"--set=seed={SEED}"]
        print(common.gelato(scores.binary, scores.work, "report", file, *flags))


def main() -> None:
    parts = {part.__name__: part for part in [ours, baselines, paper, ablations, rivals, tables]}
    parser = common.parser(__doc__)
    parser.add_argument("policies", type=Path, help="a folder of TASK-medium and TASK-expert policy files")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    scores = Scores(args.gelato, args.work, args.policies.absolute())
    for name in args.parts:
        parts[name](scores)


if __name__ == "__main__":
    main()
