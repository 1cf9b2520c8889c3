"""Measures how often the verdict errs, over random tasks whose true returns are known. The kinds take turns
over the seeds. A task's result is kept in its folder, so the same command resumes."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import calibration
import common
import episodic
import numpy as np
from calibration import Result
from loops import generated
from loops.loop import Array, log
from loops.trial import REGULATORS, Export, chosen, session, true_cost, write_task

GROUPS = {
    "fitted": generated.FITTED,
    "fitted-episodic": episodic.FITTED,
    "unseen": generated.UNSEEN,
    "episodic": episodic.UNSEEN,
}
Stages = dict[str, dict[str, Any]]
# The run, its choice, and the true gain of each candidate.
Played = tuple[Stages, dict[str, Any], dict[str, float]]


def of_loop(binary: Path, folder: Path, kind: str, seed: int) -> Played:
    """Only the regulators run, unless the plant is not identified."""
    loop, rows = generated.generate(kind, seed)
    write_task(folder, loop, log(loop, rows, seed))
    if "left_out" in common.run(binary, folder, "--threads=1", "--until=system")["system"]:
        stages, exports, choice = whole_ladder(binary, folder)
    else:
        stages = common.stages(
            binary, folder, "--threads=1", *(f"--until=policy.{own}" for own in REGULATORS)
        )
        exports = [Export(binary, folder, name) for name in REGULATORS]
        best = chosen(exports)
        choice = {
            "chosen": best.name,
            "best_proven": best.name if best.is_better else None,
            "candidates": [best.about["candidate"]],
            "evidence": best.about["evidence"],
        }
    logged = true_cost(loop, None)
    return stages, choice, {own.name: 1 - true_cost(loop, own.controller) / logged for own in exports}


def whole_ladder(binary: Path, folder: Path) -> tuple[Stages, list[Export], dict[str, Any]]:
    stages = common.stages(binary, folder, "--threads=1", "--until=policy")
    choice = stages["policy"]["metrics"]
    return stages, [Export(binary, folder, own["name"]) for own in choice["candidates"]], choice


def of_episodes(binary: Path, folder: Path, kind: str, seed: int) -> Played:
    task = episodic.generate(kind, seed)
    task.write(folder, seed)
    (stages, exports, choice), logged = whole_ladder(binary, folder), task.mean_return(task.logger)
    graphs = {own.name: session(own.folder / "policy.onnx") for own in exports}

    def act(name: str, now: Array, _: episodic.Rng) -> Array:
        seen = task.logged(now).astype(np.float32)
        return np.asarray(graphs[name].run(None, {"observation": seen})[0], np.float64)

    gains = {name: (task.mean_return(partial(act, name)) - logged) / abs(logged) for name in graphs}
    return stages, choice, gains


def measure(binary: Path, work: Path, kind: str, seed: int) -> Result:
    kept = work / f"{kind}-{seed}" / "result.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        play = of_episodes if kind in episodic.KINDS else of_loop
        stages, choice, gains = play(binary, kept.parent, kind, seed)
        calibration.write_case(work / "cases" / f"{kind}-{seed}.json", stages, gains)
        kept.write_text(json.dumps(asdict(calibration.result(kind, choice, gains))))
    return Result(**json.loads(kept.read_text()))


def main() -> None:
    parser = common.parser(__doc__)
    for group in GROUPS:
        parser.add_argument(
            f"--{group}",
            dest=group,
            type=int,
            nargs=2,
            default=[0, 0],
            metavar=("FIRST", "END"),
            help="seeds",
        )
    parser.add_argument("--plot", type=Path, help="the picture to write")
    args = parser.parse_args()
    tasks = [
        (kinds[seed % len(kinds)], seed)
        for group, kinds in GROUPS.items()
        for seed in range(*vars(args)[group])
    ]
    results = [measure(args.gelato, args.work, kind, seed) for kind, seed in tasks]
    calibration.show(results)
    if args.plot:
        calibration.plot(results, args.plot)


if __name__ == "__main__":
    main()
