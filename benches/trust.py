"""Runs `auto` with no simulator on each task, scores every exported candidate in the task's simulator, and
prints the figures of docs/results.md. Every run has one core, so two sets of tasks can run side by side."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import common
import numpy as np
import onnxruntime
from scipy import stats
from trust_tasks import NAMES, Task, Tasks

PIPELINE = 'extends = "auto"\nenv = false\n'


@dataclass
class Result:
    """Scores are normalised. Each list has an item for each candidate."""

    logs: float
    chosen: str
    seconds: float
    names: list[str]
    verdicts: list[str]
    doubts: list[str | None]
    scores: list[float]
    judged: list[float]
    estimated: list[float]

    def score(self, name: str) -> float:
        return self.scores[self.names.index(name)]

    def correlation(self, guesses: list[float]) -> float:
        return float(stats.spearmanr(self.scores, guesses).statistic)


def true_return(task: Task, export: Path) -> float:
    """The mean return of an exported policy. Its input is built as `policy.json` describes."""
    about = json.loads((export / "policy.json").read_text())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(export / "policy.onnx"), options)
    middle = (np.array(about["action_low"]) + np.array(about["action_high"])) / 2
    total = 0.0
    for seed in range(1000, 1000 + task.episodes):
        episode, over = task.simulator(seed), False
        past = [np.concatenate([episode.observation, middle])] * about["history"]
        while not over:
            row = np.concatenate([episode.observation, *past]).astype(np.float32)
            action = session.run(None, {"observation": row[None]})[0][0].astype(np.float64)
            past = [np.concatenate([episode.observation, action]), *past][: about["history"]]
            reward, over = episode.step(action)
            total += reward
    return total / task.episodes


def processor_seconds(tasks: Tasks, target: list[str], record: Path) -> float:
    """The processor's time for all up to the choice. It is recorded, since a second run finds all cached."""
    if not record.exists():
        before = os.times()
        common.stages(tasks.binary, tasks.work, *target, "--until=policy", "--threads=1")
        after = os.times()
        used = after.children_user + after.children_system - before.children_user - before.children_system
        record.write_text(str(used))
    return float(record.read_text())


def measure(tasks: Tasks, name: str, seed: int) -> Result:
    task, binary, work = tasks.task(name), tasks.binary, tasks.work
    sets = [f"--set=dataset.{key}={json.dumps(value)}" for key, value in task.dataset.items()]
    target = ["auto.toml", *sets, f"--set=seed={seed}"]
    seconds = processor_seconds(tasks, target, work / f"{name}-{seed}.seconds")
    # Fitted Q evaluation of every candidate is for this comparison only, and the choice never reads it.
    estimates = ["--set=eval.estimate=true", "--set=eval.steps=1500"]
    stages = common.stages(binary, work, *target, *estimates, "--threads=1")
    data, metrics = stages["dataset"]["metrics"], stages["eval"]["metrics"]
    candidates = metrics["candidates"]

    logged = data["mean_return"] * (task.steps * data["episodes"] / data["steps"] if task.steps else 1)
    least, most = task.reference or (logged, logged + abs(logged))
    scores = []
    for candidate in candidates:
        export = work / "exports" / stages[candidate["name"]]["output"]
        if not (export / "return.json").exists():
            flags = [
                "--cache-dir=.gelato",
                f"--candidate={candidate['name']}",
                f"--out={export}",
                "--guard-rows=100",
            ]
            common.gelato(binary, work, "export", *target, *flags)
            (export / "return.json").write_text(json.dumps(true_return(task, export)))
        scores.append(100 * (json.loads((export / "return.json").read_text()) - least) / (most - least))
    return Result(
        logs=100 * (logged - least) / (most - least),
        chosen=metrics["chosen"],
        seconds=seconds,
        names=[candidate["name"] for candidate in candidates],
        verdicts=[candidate["verdict"] for candidate in candidates],
        doubts=[candidate["doubt"] for candidate in candidates],
        scores=scores,
        judged=[candidate["judged_return"] for candidate in candidates],
        estimated=[candidate["estimated_return"] for candidate in candidates],
    )


def show(results: dict[str, Result]) -> None:
    names = next(iter(results.values())).names
    print("| Logs | Their score |", *(f"`{name}` |" for name in names), "Judge | FQE | Minutes |")
    print("|---" * (len(names) + 5) + "|")
    for task, result in results.items():
        cells = []
        for name, score, verdict in zip(names, result.scores, result.verdicts, strict=True):
            cell = f"{score:.1f}" + " ✓" * (verdict == "better")
            cells.append(f"**{cell}**" if name == result.chosen else cell)
        cells += [f"{result.correlation(guesses):.2f}" for guesses in [result.judged, result.estimated]]
        print(f"| {task} | {result.logs:.1f} |", " | ".join(cells), f"| {result.seconds / 60:.1f} |")

    locomotion = [result.score(result.chosen) for task, result in results.items() if task[2] == "-"]
    if locomotion:
        print(f"\nThe mean of {len(locomotion)} locomotion sets is {np.mean(locomotion):.1f}.")
    for what, only_chosen in [("chosen policies", True), ("candidates", False)]:
        gains = [
            (score - result.logs, verdict == "better")
            for result in results.values()
            for name, score, verdict in zip(names, result.scores, result.verdicts, strict=True)
            if name == result.chosen or not only_chosen
        ]
        worse, clear = (
            [said for gain, said in gains if gain < 0],
            [said for gain, said in gains if gain >= 10],
        )
        print(f"Of the {what}, `better` is said of:")
        print(f"  {sum(worse)} of {len(worse)} that are worse than their logs")
        print(f"  {sum(clear)} of {len(clear)} that beat them by 10 points")
    judge = np.median([result.correlation(result.judged) for result in results.values()])
    fqe = np.median([result.correlation(result.estimated) for result in results.values()])
    print(f"The median rank correlation is {judge:.2f} for the judge, and {fqe:.2f} for FQE.")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("data", type=Path, help="a folder with `policies/` and `neorl2/`")
    parser.add_argument("--tasks", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    (args.work / "auto.toml").write_text(PIPELINE)
    tasks = Tasks(args.gelato, args.work, args.data)
    results = {}
    for name in args.tasks:
        results[name] = measure(tasks, name, args.seed)
        (args.work / f"{name}.json").write_text(json.dumps(asdict(results[name])))
    show(results)


if __name__ == "__main__":
    main()
