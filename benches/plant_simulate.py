"""The simulators' side of `plants.py`, which runs this in their environment.

`prepare` writes a task's logs, its pipeline and its baselines' scores, each unless it exists. `score` prints
an exported policy's score as JSON."""

import argparse
import json
import warnings
from dataclasses import asdict
from pathlib import Path

import plant_booster
import plant_gym
import plant_industrial
from plant_control import Export
from plant_task import Task


def task_named(name: str, data: Path) -> Task:
    match name:
        case "industrial":
            return plant_industrial.industrial()
        case "booster":
            return plant_booster.booster()
        case "CartPole":
            return plant_gym.CartPole()
        case "SafetyHalfCheetah":
            return plant_gym.SafetyHalfCheetah(data)

    # Importing `pcgym` takes seconds, so only its own tasks do. It warns of optional packages.
    with warnings.catch_warnings(action="ignore"):
        import plant_pcgym

    match name:
        case "reactor":
            return plant_pcgym.reactor()
        case "four-tank":
            return plant_pcgym.four_tank()
        case "extraction":
            return plant_pcgym.extraction()
        case "reactor-offset":
            return plant_pcgym.reactor_offset(with_sum=True)
        case "reactor-offset-no-sum":
            return plant_pcgym.reactor_offset(with_sum=False)
    raise ValueError(f"unknown task `{name}`")


def prepare(task: Task, name: str, work: Path) -> None:
    settings = task.prepare(work / f"{name}.csv")
    pipeline, baselines = work / f"{name}.toml", work / f"{name}.baselines.json"
    if not pipeline.exists():
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        pipeline.write_text('extends = "auto"\n\n[stages.dataset]\n' + "".join(lines))
    if not baselines.exists():
        baselines.write_text(json.dumps(task.baselines(), indent=2))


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
