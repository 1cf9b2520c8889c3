"""Runs `auto` with no simulator on each task, scores every exported candidate in the task's simulator, and
prints the figures of docs/results.md. Every run has one core, so two sets of tasks can run side by side."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import calibration
import common
import numpy as np
from loops.trial import session
from trust_tasks import LOCOMOTION, NAMES, OUTSIDE, Task, Tasks

PIPELINE = 'extends = "auto"\nenv = false\n'


@dataclass
class Run:
    # The returns that score 0 and 100.
    reference: tuple[float, float]
    logged: float
    seconds: float
    # The metrics of the choice, and each candidate's true return.
    choice: dict[str, Any]
    returns: dict[str, float]

    def score(self, candidate: str | None) -> float:
        """With no candidate, that of the logs."""
        least, most = self.reference
        return 100 * ((self.returns[candidate] if candidate else self.logged) - least) / (most - least)

    def cell(self) -> str:
        chosen, proven = self.choice["chosen"], self.choice["best_proven"]
        mark = " ✓" if chosen == proven else f" ({self.score(proven):.1f} ✓)" if proven else ""
        return f"{self.score(chosen):.1f} `{chosen}`{mark}"

    def gains(self) -> dict[str, float]:
        return {name: (own - self.logged) / abs(self.logged) for name, own in self.returns.items()}


def true_return(task: Task, export: Path) -> float:
    """The mean return of an exported policy. Its input is built as `policy.json` describes."""
    about = json.loads((export / "policy.json").read_text())
    graph = session(export / "policy.onnx")
    middle = (np.array(about["action_low"]) + np.array(about["action_high"])) / 2
    total = 0.0
    for seed in range(1000, 1000 + task.episodes):
        episode, over = task.simulator(seed), False
        past = [np.concatenate([episode.observation, middle])] * about["history"]
        while not over:
            row = np.concatenate([episode.observation, *past]).astype(np.float32)
            action = graph.run(None, {"observation": row[None]})[0][0].astype(np.float64)
            past = [np.concatenate([episode.observation, action]), *past][: about["history"]]
            reward, over = episode.step(action)
            total += reward
    return total / task.episodes


def measure(tasks: Tasks, name: str, seed: int) -> Run:
    task, binary, work = tasks.task(name), tasks.binary, tasks.work
    sets = [f"--set=dataset.{key}={json.dumps(value)}" for key, value in task.dataset.items()]
    target = ["auto.toml", *sets, f"--set=seed={seed}"]
    stages = common.stages(binary, work, *target, "--until=policy", "--threads=1")
    seconds = sum(stage["seconds"] for stage in stages.values())
    data, choice = stages["dataset"]["metrics"], stages["policy"]["metrics"]

    returns = {}
    for candidate in (own["name"] for own in choice["candidates"]):
        export = work / "exports" / stages[candidate]["output"]
        if not (export / "return.json").exists():
            flags = ["--cache-dir=.gelato", f"--candidate={candidate}", f"--out={export}", "--guard-rows=100"]
            common.gelato(binary, work, "export", *target, *flags)
            (export / "return.json").write_text(json.dumps(true_return(task, export)))
        returns[candidate] = json.loads((export / "return.json").read_text())
    logged = data["mean_return"] * (task.steps * data["episodes"] / data["steps"] if task.steps else 1)
    run = Run(task.reference or (logged, logged + abs(logged)), logged, seconds, choice, returns)
    calibration.write_case(work / "cases" / f"{name}-{seed}.json", stages, run.gains())
    return run


def kept(tasks: Tasks, name: str, seed: int) -> Run:
    file = tasks.work / f"{name}-{seed}.json"
    if not file.exists():
        file.write_text(json.dumps(asdict(measure(tasks, name, seed))))
    return Run(**json.loads(file.read_text()))


def show(runs: dict[str, list[Run]], seeds: list[int]) -> None:
    def figures(own: list[Run]) -> list[float]:
        """The mean scores of the logs, the clone, the choice and the best candidate."""
        scores = [
            [
                run.score(None),
                run.score("clone"),
                run.score(run.choice["chosen"]),
                max(map(run.score, run.returns)),
            ]
            for run in own
        ]
        return list(np.mean(scores, axis=0))

    print(
        "| Logs | Their score | `clone` |",
        *(f"Seed {seed} |" for seed in seeds),
        "The best candidate | Minutes |",
    )
    print("|---" * (len(seeds) + 5) + "|")
    for task, own in runs.items():
        (logs, clone, _, best), minutes = figures(own), np.mean([run.seconds for run in own]) / 60
        print(
            f"| {task} | {logs:.1f} | {clone:.1f} |",
            *(f"{run.cell()} |" for run in own),
            f"{best:.1f} | {minutes:.1f} |",
        )
    for family, names in LOCOMOTION.items():
        if all(name in runs for name in names):
            means = figures([run for name in names for run in runs[name]])
            print(
                "\nThe nine {} sets: logs {:.1f}, clone {:.1f}, chosen {:.1f}, best {:.1f}".format(
                    family, *means
                )
            )
    print()
    calibration.show(
        [calibration.result(task, run.choice, run.gains()) for task, own in runs.items() for run in own]
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("data", type=Path, help="a folder with `policies/` and `neorl2/`")
    parser.add_argument("--tasks", nargs="+", choices=NAMES, default=OUTSIDE)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    (args.work / "auto.toml").write_text(PIPELINE)
    tasks = Tasks(args.gelato, args.work, args.data)
    show({name: [kept(tasks, name, seed) for seed in args.seeds] for name in args.tasks}, args.seeds)


if __name__ == "__main__":
    main()
