"""Measures how often the verdict errs, over random tasks whose true returns are known. The kinds take turns
over the seeds. A task's result is kept in its folder, so the same command resumes."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

import calibration
import common
import episodic
import numpy as np
from calibration import Result
from loops import generated
from loops.loop import Array, log
from loops.trial import REGULATORS, Export, chosen, session, true_cost, write_task

GROUPS = {"fitted": generated.FITTED, "unseen": generated.UNSEEN, "episodic": episodic.KINDS}


def result(kind: str, best: Export, gains: dict[str, float]) -> Result:
    return calibration.result(kind, best.about["candidate"], best.about["evidence"]["logged_return"], gains)


def of_loop(binary: Path, folder: Path, kind: str, seed: int) -> Result:
    """Only the regulators run, unless the plant is not identified."""
    loop, rows = generated.generate(kind, seed)
    write_task(folder, loop, log(loop, rows, seed))
    if "left_out" in common.run(binary, folder, "--threads=1", "--until=system")["system"]:
        exports, best = whole_ladder(binary, folder)
    else:
        common.run(binary, folder, "--threads=1", *(f"--until=policy.{name}" for name in REGULATORS))
        exports = [Export(binary, folder, name) for name in REGULATORS]
        best = chosen(exports)
    logged = true_cost(loop, None)
    return result(kind, best, {own.name: 1 - true_cost(loop, own.controller) / logged for own in exports})


def whole_ladder(binary: Path, folder: Path) -> tuple[list[Export], Export]:
    choice = common.run(binary, folder, "--threads=1", "--until=policy")["policy"]
    exports = {own["name"]: Export(binary, folder, own["name"]) for own in choice["candidates"]}
    return list(exports.values()), exports[choice["chosen"]]


def of_episodes(binary: Path, folder: Path, kind: str, seed: int) -> Result:
    task = episodic.generate(kind, seed)
    task.write(folder, seed)
    (exports, best), logged = whole_ladder(binary, folder), task.mean_return(task.logger)
    graphs = {own.name: session(own.folder / "policy.onnx") for own in exports}

    def act(name: str, now: Array, _: episodic.Rng) -> Array:
        return np.asarray(graphs[name].run(None, {"observation": now.astype(np.float32)})[0], np.float64)

    return result(
        kind, best, {name: (task.mean_return(partial(act, name)) - logged) / abs(logged) for name in graphs}
    )


def measure(binary: Path, work: Path, kind: str, seed: int) -> Result:
    kept = work / f"{kind}-{seed}" / "result.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        own = (of_episodes if kind in episodic.KINDS else of_loop)(binary, kept.parent, kind, seed)
        kept.write_text(json.dumps(asdict(own)))
    return Result(**json.loads(kept.read_text()))


def main() -> None:
    parser = common.parser(__doc__)
    for group in GROUPS:
        parser.add_argument(
            f"--{group}", type=int, nargs=2, default=[0, 0], metavar=("FIRST", "END"), help="seeds"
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
