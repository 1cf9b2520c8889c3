"""Trains twelve policies of mixed quality on each task, and compares the estimate that `eval` makes
from the logs with the return in the simulator."""

from typing import Any

import common
import numpy as np

TASKS = {"gym:Pendulum-v1": ("random", 50_000), "walker2d": ("walker2d-medium", 100_000)}

POLICIES = [
    *(f"algorithm = 'bc'\nsteps = {steps}" for steps in [30, 300, 1000, 5000]),
    *(f"imitation = 0.4\nsteps = {steps}" for steps in [100, 1000, 2000, 4000]),
    *(f"imitation = 0\nsteps = {steps}" for steps in [300, 700, 1500, 3000]),
]


def pipeline(env: str) -> str:
    behaviour, steps = TASKS[env]
    parts = [
        f"extends = 'gelato'\nenv = '{env}'",
        f"[stages.dataset]\ncollect = [{{ policy = '{behaviour}', steps = {steps} }}]",
        "[stages.model]\nsteps = 8000",
        "[stages.policy]\nenabled = false\n[stages.eval]\nenabled = false",
    ]
    for i, settings in enumerate(POLICIES):
        parts.append(f"[stages.policy{i}]\nkind = 'policy'\nseed = {i}\n{settings}")
        parts.append(
            f"[stages.eval{i}]\nkind = 'eval'\nneeds = ['policy{i}']\nestimate = true\nepisodes = 10"
        )
    return "\n".join(parts)


def spearman(a: list[float], b: list[float]) -> float:
    def ranks(values: list[float]) -> list[float]:
        return [sum(other < value for other in values) + values.count(value) / 2 for value in values]

    return float(np.corrcoef(ranks(a), ranks(b))[0, 1])


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for env in args.tasks:
        name = env.removeprefix("gym:") + ".toml"
        (args.work / name).write_text(pipeline(env))
        stages = common.run(args.gelato, args.work, name)
        evals: list[dict[str, Any]] = [stages[f"eval{i}"] for i in range(len(POLICIES))]
        returns, estimates = ([one[key] for one in evals] for key in ["mean_return", "estimated_return"])
        on_data = [-one["off_data_share"] for one in evals]
        for settings, one in zip(POLICIES, evals, strict=True):
            figures = (
                "return {mean_return:8.1f}  estimate {estimated_return:8.1f}  off data {off_data_share:.2f}"
            )
            print(f"  {settings.replace(chr(10), ', '):32}", figures.format(**one))
        print(f"{env}: rank correlation {spearman(returns, estimates):.2f}", end="")
        print(f"; of staying on the data {spearman(returns, on_data):.2f}", flush=True)


if __name__ == "__main__":
    main()
