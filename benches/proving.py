"""Measures how often the verdict on a regulator errs, over random loops whose true costs are known."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import common
from loops.generated import KINDS, generate
from loops.loop import log
from loops.trial import REGULATORS, Export, chosen, true_cost, write_task

# A gain of this share of the logged cost should be called `better`.
WORTHWHILE = 0.1


@dataclass
class Result:
    """Costs are shares of the logged controller's."""

    kind: str
    doubt: str | None
    # The chosen regulator's true cost, and its interval. The last is the least true cost of any.
    cost: float
    low: float
    high: float
    least: float


def measure(binary: Path, folder: Path, seed: int) -> Result | None:
    """It is None where the plant is not identified."""
    kind, loop, rows = generate(seed)
    folder.mkdir(parents=True, exist_ok=True)
    write_task(folder, loop, log(loop, rows, seed))
    stages = common.run(binary, folder, "--threads=1", "--until=system")
    if "left_out" in stages["system"]:
        return None
    common.run(binary, folder, "--threads=1", *(f"--until=policy.{name}" for name in REGULATORS))
    exports, logged = [Export(binary, folder, name) for name in REGULATORS], true_cost(loop, None)
    best, costs = chosen(exports), {own.name: true_cost(loop, own.controller) / logged for own in exports}
    doubt = best.about["candidate"]["doubt"]
    return Result(
        kind, doubt, costs[best.name], best.judged("_high"), best.judged("_low"), min(costs.values())
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[1000, 1070], metavar=("FIRST", "END"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    results = []
    with (args.work / "results.jsonl").open("a") as record:
        for seed in range(*args.seeds):
            if result := measure(args.gelato, args.work / str(seed), seed):
                results.append(result)
                print(json.dumps({"seed": seed} | asdict(result)), file=record, flush=True)
    print("| Kind | Identified | `better` | Falsely | Interval holds | Could gain 10% | And `better` |")
    print("|---" * 7 + "|")
    for kind in [*KINDS, "All"]:
        own = [result for result in results if kind in (result.kind, "All")]
        better = [result for result in own if result.doubt is None]
        gaining = [result for result in own if result.least <= 1 - WORTHWHILE]
        counts = [len(own), len(better), sum(result.cost > 1 for result in better)]
        counts += [sum(result.low <= result.cost <= result.high for result in own), len(gaining)]
        counts += [sum(result.doubt is None for result in gaining)]
        print(f"| {kind} |", " | ".join(map(str, counts)), "|")


if __name__ == "__main__":
    main()
