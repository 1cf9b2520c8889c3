"""Runs the supervisor of each loop's chosen regulator on the true loop: healthy, with a frozen sensor, and
with the least rise of the gain that makes it worse than the logged controller. For a fault, it prints the
share of runs that are caught within three settling times, and the median delay in settling times."""

from pathlib import Path

import common
import numpy as np
from loops import plants
from loops.loop import Array, Loop, TruePlant, log
from loops.trial import REGULATORS, RUNS, SCORING_SEED, STEPS, Export, chosen, session, true_cost, write_task

ROWS = 10_000
# The old controller has the plant for the first of these steps, and a fault comes after the second.
WATCHED, HEALTHY = 100, 300
GAINS = [1.25, 1.5, 1.75, 2, 2.5, 3, 4, 6, 8]


def supervise(
    loop: Loop, export: Export, steps: int, gain: float = 1.0, freezes: bool = False
) -> tuple[Array, Array]:
    """The alarms and the moves, as [step, run]. The controller goes on whatever its alarms say."""
    graph, plant = session(export.folder / "supervised.onnx"), TruePlant(loop, RUNS, SCORING_SEED)
    state, old = np.zeros((RUNS, export.about["supervisor"]["state_size"])), plant.logged_controller()
    alarms, moves, last = [], [], plant.read()[0]
    for t in range(steps):
        outputs, setpoints = plant.read()
        if t >= HEALTHY:
            plant.gain, outputs[:, 0] = gain, (last if freezes else outputs)[:, 0]
        last = outputs
        inputs = {"reading": np.c_[outputs, setpoints], "previous_action": plant.position, "state": state}
        inputs["engaged"] = np.full((RUNS, 1), t >= WATCHED)
        action, alarm, _, state = graph.run(
            None, {name: own.astype(np.float32) for name, own in inputs.items()}
        )
        position = loop.allowed(
            action if t >= WATCHED else old(outputs, setpoints, plant.position), plant.position
        )
        alarms.append(alarm[:, 0])
        moves.append(np.abs(position - plant.position).sum(1))
        plant.step(position)
    return np.array(alarms), np.array(moves)


def caught(alarms: Array, settling: int) -> str:
    sounds = np.r_[alarms[HEALTHY:] > 0, np.ones((1, RUNS), bool)]
    delays = sounds.argmax(0) / settling
    return f"{np.mean(delays <= 3):.0%}, {np.median(delays):.1f}"


def measure(binary: Path, folder: Path, loop: Loop, seed: int) -> list[str]:
    write_task(folder, loop, log(loop, ROWS, seed))
    common.run(binary, folder, "--threads=1", *(f"--until=policy.{name}" for name in REGULATORS))
    export = chosen([Export(binary, folder, name) for name in REGULATORS])
    settling = export.about["supervisor"]["settling_steps"]
    alarms, moves = supervise(loop, export, WATCHED + 2 * STEPS)
    steps = HEALTHY + 4 * settling
    gain = next(
        (gain for gain in GAINS if true_cost(loop, export.controller, gain) > true_cost(loop, None, gain)),
        None,
    )
    return [
        str(settling),
        f"{np.mean(alarms[WATCHED:] > 0):.2%}",
        f"{moves[WATCHED].mean() / moves[:WATCHED].mean():.1f}",
        caught(supervise(loop, export, steps, freezes=True)[0], settling),
        *([f"{gain:g}", caught(supervise(loop, export, steps, gain)[0], settling)] if gain else ["none", ""]),
    ]


def main() -> None:
    loops = plants.DEVELOPED_ON | plants.UNSEEN
    parser = common.parser(__doc__)
    parser.add_argument("--plants", nargs="+", choices=loops, default=list(loops))
    parser.add_argument("--seed", type=int, default=0, help="that of the logs")
    args = parser.parse_args()
    print(
        "| Plant | Settling steps | Healthy alarms | First move | Frozen | Harmful gain | Caught |\n"
        + "|---" * 7
        + "|"
    )
    for name in args.plants:
        folder = args.work / f"{name}-{args.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        print(
            f"| `{name}` |", " | ".join(measure(args.gelato, folder, loops[name], args.seed)), "|", flush=True
        )


if __name__ == "__main__":
    main()
