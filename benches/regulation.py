"""Runs `auto` on the logs of ten simulated loops, beside a retuned PID and MPC that are fitted to the same
logs. It prints each controller's true cost, as a share of the logged one's. Everything runs on one core."""

import time
from pathlib import Path

import common
from loops import plants, rivals
from loops.loop import Loop, log
from loops.trial import REGULATORS, Export, chosen, true_cost, write_task

ROWS = 10_000
HEADER = ["Plant", "Rival PID", "Rival MPC", "`pid`", "`mpc`", "`descent`", "Chosen", "Judged"]
HEADER += ["Against the better rival", "Weaker, stronger", "Time"]


def measure(binary: Path, folder: Path, loop: Loop, seed: int, whole: bool) -> list[str]:
    rows = log(loop, ROWS, seed)
    write_task(folder, loop, rows)
    start, arx = time.process_time(), rivals.Arx(rows, len(loop.rest))
    theirs = [rivals.retuned_pid(loop, arx), rivals.tuned_mpc(loop, arx)]
    rivals_seconds = time.process_time() - start

    until = [] if whole else [f"--until=policy.{name}" for name in REGULATORS]
    stages = common.stages(binary, folder, "--threads=1", *until)
    timed = stages if whole else ["dataset", "system", "judge", "pid", "policy.pid"]
    ours = [Export(binary, folder, name) for name in REGULATORS]
    best = Export(binary, folder, stages["policy"]["metrics"]["chosen"]) if whole else chosen(ours)

    logged, of_rivals = true_cost(loop, None), [true_cost(loop, own) for own in theirs]
    costs = of_rivals + [true_cost(loop, own.controller) for own in ours]
    # With no proof, the logged controller stays.
    kept = true_cost(loop, best.controller) if best.is_better else logged
    stressed = [true_cost(loop, best.controller, gain) / true_cost(loop, None, gain) for gain in [0.8, 1.2]]
    return [
        *(f"{cost / logged:.2f}" for cost in costs),
        f"`{best.name}`" + ("" if best.is_better else ", unproven"),
        f"{best.judged():.2f}",
        f"{kept / min(of_rivals):.2f}",
        ", ".join(f"{share:.2f}" for share in stressed),
        f"{sum(stages[name]['seconds'] for name in timed) / rivals_seconds:.1f}",
    ]


def main() -> None:
    loops = plants.DEVELOPED_ON | plants.UNSEEN
    parser = common.parser(__doc__)
    parser.add_argument("--plants", nargs="+", choices=loops, default=list(loops))
    parser.add_argument("--seed", type=int, default=0, help="that of the logs")
    parser.add_argument(
        "--whole", action="store_true", help="run the slow candidates too, and time the whole run"
    )
    args = parser.parse_args()
    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    for name in args.plants:
        folder = args.work / f"{name}-{args.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        print(
            f"| `{name}` |",
            " | ".join(measure(args.gelato, folder, loops[name], args.seed, args.whole)),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
