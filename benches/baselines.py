"""Trains gelato's IQL, TD3+BC and CQL beside d3rlpy's, on the same data and for the same updates, on one
core. It compares their final policies over the same episodes, and what their critics take logged states to
be worth."""

import json
from pathlib import Path

import common
import numpy as np
from safetensors.numpy import load_file

UPDATES = {"iql": 10_000, "td3-bc": 10_000, "cql": 2_000}


def compare(binary: Path, work: Path, data: str, name: str, updates: int) -> None:
    pipeline = f'extends = ["{data}", "{name}"]\nseed = 1\n[stages.policy]\nsteps = {updates}\n'
    # d3rlpy samples the next action only together with its entropy.
    pipeline += "entropy_in_target = true\n" if name == "cql" else ""
    (work / "ours.toml").write_text(pipeline)
    ours = common.stages(binary, work, "ours.toml", "--threads=1")
    dataset = Path(ours["dataset"]["path"], "dataset.safetensors")
    curves = json.loads((Path(ours["policy"]["path"]).parent / "curves.json").read_text())
    value = curves["value"][-1][1] * np.abs(load_file(dataset)["rewards"]).mean()

    theirs = common.rival(work, name, dataset, work / "theirs.safetensors", f"--updates={updates}")
    imported = (
        "[stages.theirs]\nkind = 'import'\nfile = 'theirs.safetensors'\n[stages.eval]\nneeds = ['theirs']"
    )
    (work / "theirs.toml").write_text(pipeline + imported)
    scored = common.run(binary, work, "theirs.toml", "--threads=1")["eval"]
    metric = "normalized_score" if "normalized_score" in scored else "mean_return"
    pairs = [
        (ours["eval"]["metrics"][metric], scored[metric]),
        (value, theirs["value"]),
        (ours["policy"]["metrics"]["updates_per_second"], theirs["updates_per_second"]),
    ]
    cells = [f"{own:.1f}, {other:.1f} |" for own, other in pairs]
    print(f"| `{data}` | `{name}` | {updates:,} |", *cells, flush=True)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--data", nargs="+", default=["halfcheetah-medium", "demo"], help="bundled pipelines")
    parser.add_argument("--methods", nargs="+", choices=UPDATES, default=list(UPDATES))
    parser.add_argument("--updates", type=int, help="in place of each method's own budget")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print("| Data | Method | Updates | Score | Value | Updates a second |")
    for data in args.data:
        for name in args.methods:
            compare(args.gelato, args.work.absolute(), data, name, args.updates or UPDATES[name])


if __name__ == "__main__":
    main()
