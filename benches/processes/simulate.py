"""The simulators' side of `plants.py`, which runs this in their environment.

`prepare` writes a task's logs, its pipeline and its baselines' scores, each unless it exists. `score` prints
an exported policy's score as JSON."""

import argparse
import json
import warnings
from dataclasses import asdict
from pathlib import Path

from processes import booster, gym_tasks, industrial, rivals
from processes.control import Export
from processes.task import ProcessTask, Task


def task_named(name: str, data: Path) -> Task:
    match name:
        case "industrial":
            return industrial.industrial()
        case "booster":
            return booster.booster()
        case "CartPole":
            return gym_tasks.CartPole()
        case "SafetyHalfCheetah":
            return gym_tasks.SafetyHalfCheetah(data)

    # Importing `pcgym` takes seconds, so only its own tasks do. It warns of optional packages.
    with warnings.catch_warnings(action="ignore"):
        from processes import pcgym_tasks

    match name:
        case "reactor":
            return pcgym_tasks.reactor()
        case "four-tank":
            return pcgym_tasks.four_tank()
        case "extraction":
            return pcgym_tasks.extraction()
        case "reactor-offset":
            return pcgym_tasks.reactor_offset(with_sum=True)
        case "reactor-offset-no-sum":
            return pcgym_tasks.reactor_offset(with_sum=False)
    raise ValueError(f"unknown task `{name}`")


def prepare(task: Task, name: str, work: Path) -> None:
    settings = task.prepare(work / f"{name}.csv")
    pipeline, baselines = work / f"{name}.toml", work / f"{name}.baselines.json"
    if not pipeline.exists():
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        pipeline.write_text('extends = "auto"\n\n[stages.dataset]\n' + "".join(lines))
    if not baselines.exists():
        scores = task.baselines()
        if isinstance(task, ProcessTask) and task.loops:
            scores["rivals"] = rivals.scores(task, work / f"{name}.csv")
        baselines.write_text(json.dumps(scores, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["prepare", "score"])
    parser.add_argument("task")
    parser.add_argument("folder", type=Path, help="the work folder to prepare, or the export to score")
    parser.add_argument("--data", type=Path, default=Path(), help="a folder with `neorl2/`")
    args = parser.parse_args()
    task = task_named(args.task, args.data)
    if args.command == "prepare":
        prepare(task, args.task, args.folder)
    else:
        print(json.dumps(asdict(task.score(Export(args.folder).controller))))


if __name__ == "__main__":
    main()
