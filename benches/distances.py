"""Compares the four distances on Hopper and Walker2d: how well each ranks the model's true error, how
well it tells another policy's rows from the logged policy's, and what a query costs."""

import csv
import io
import json
from pathlib import Path

import common
import numpy as np
from safetensors.numpy import load_file
from scipy import stats

DISTANCES = ["chord", "geodesic", "euclidean", "variance"]
TRAINING_STEPS = 300_000
# Steps that are simulated for each behaviour, and how many of them are scored.
SIMULATED, SCORED = 10_000, 500


def pipeline(task: str, policies: Path, scaling: str) -> str:
    def collect(behaviour: str, steps: int) -> str:
        policy = behaviour if behaviour == "random" else str(policies / f"{task}-{behaviour}.safetensors")
        return f"collect = [{{ policy = {json.dumps(policy)}, steps = {steps} }}]"

    parts = [f"env = '{task}'\n[stages.dataset]\n{collect('medium', TRAINING_STEPS)}"]
    for behaviour in ["medium", "expert", "random"]:
        parts.append(f"[stages.{behaviour}]\nkind = 'dataset'\nseed = 1\n{collect(behaviour, SIMULATED)}")
    parts.append(
        "[stages.model]\nneeds = ['dataset']\n[stages.variance]\n[stages.embed]\n[stages.index]\nprobes = 8"
    )
    parts += [
        f"[stages.by-{name}]\nkind = 'penalty'\ndistance = '{name}'\nscaling = '{scaling}'"
        for name in DISTANCES
    ]
    return "\n".join(parts)


def save_rows(folders: list[str], path: Path) -> None:
    """Evenly spaced steps of each dataset, with the successors that the simulator gave."""
    parts = []
    for folder in folders:
        data, rows = load_file(f"{folder}/dataset.safetensors"), slice(None, None, SIMULATED // SCORED)
        successors = np.concatenate([data["observations"], data["finals"]])[data["successors"]]
        parts.append([data["observations"][rows], data["actions"][rows], successors[rows]])
    observations, actions, successors = (np.concatenate(column) for column in zip(*parts, strict=True))
    np.savez(path, observations=observations, actions=actions, next_observations=successors)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("policies", type=Path, help="a folder of TASK-medium and TASK-expert policy files")
    parser.add_argument("--scaling", default="max", help="`max` ranks rows as the bare distance does")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print("| Task | Distance | Rank correlation | AUROC, expert | AUROC, random | µs a query |")
    for task in ["hopper", "walker2d"]:
        name = f"{task}.toml"
        (args.work / name).write_text(pipeline(task, args.policies.absolute(), args.scaling))
        stages = common.stages(args.gelato, args.work, name, "--threads", "1")
        save_rows([stages[one]["path"] for one in ["medium", "expert", "random"]], args.work / "rows.npz")

        def score(*flags: str, name: str = name) -> dict[str, np.ndarray]:
            command = ["score", name, "rows.npz", "--error", "--cache-dir", ".gelato", *flags]
            header, *rows = csv.reader(io.StringIO(common.gelato(args.gelato, args.work, *command)))
            return dict(zip(header, np.array(rows, dtype=float).T, strict=True))

        for distance in DISTANCES:
            scores = score("--stage", f"by-{distance}")
            own, *others = scores["penalty"].reshape(3, SCORED)
            aurocs = [stats.mannwhitneyu(other, own).statistic / SCORED**2 for other in others]
            figures = [stats.spearmanr(scores["penalty"], scores["error"]).statistic, *aurocs]
            cost = 1e6 / stages[f"by-{distance}"]["metrics"]["queries_per_second"]
            print(f"| {task} | {distance} |", *(f"{x:.3f} |" for x in figures), f"{cost:.0f} |", flush=True)

        skewed = []
        for alpha in [0.1, 0.9]:
            setting = ["--set", f"by-chord.alpha_prox={alpha}"]
            common.run(args.gelato, args.work, name, "--until", "by-chord", *setting)
            skewed.append(score("--stage", "by-chord", *setting)["penalty"])
        print(f"{task}: alpha_prox 0.1 against 0.9, {stats.spearmanr(*skewed).statistic:.3f}", flush=True)


if __name__ == "__main__":
    main()
