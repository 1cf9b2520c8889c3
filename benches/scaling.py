"""Measures how time and memory grow with ten times the rows, and with ten times the columns."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import common
import numpy as np
import pandas as pd

ROWS, OBSERVATIONS, ACTIONS = 100_000, 17, 6
SIZES = {"usual": (1, 1), "rows": (10, 1), "columns": (1, 10)}
# A tenth of the default training, so that what grows with the data is not hidden behind it.
PIPELINE = """extends = "gelato"
[stages]
dataset.source = "log.npz"
model.steps = 3000
variance.steps = 500
policy.steps = 3000
eval.steps = 500
"""

# Run in a process of its own, whose children's use is then that of this one command.
MEASURE = """import json, resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))"""


def write(folder: Path, rows: int, observations: int, actions: int) -> None:
    """Episodes of 1,000 steps of a random linear plant, in each format."""
    rng = np.random.default_rng(0)
    pushes = rng.uniform(-1, 1, (rows // 1000, 1000, actions)).astype(np.float32)
    states = pushes @ rng.standard_normal((actions, observations), dtype=np.float32)
    states = np.roll(states, 1, axis=1)
    for t in range(1, 1000):
        states[:, t] += 0.9 * states[:, t - 1]
    arrays = {"obs": states.reshape(rows, -1), "action": pushes.reshape(rows, -1)}
    rest = {"reward": -np.abs(arrays["obs"][:, 0]), "timeout": np.arange(rows) % 1000 == 999}
    np.savez(folder / "log.npz", allow_pickle=False, **arrays, **rest)
    columns = {f"{stem}_{i}": column for stem, array in arrays.items() for i, column in enumerate(array.T)}
    table = pd.DataFrame(columns | rest)
    table.to_csv(folder / "log.csv", index=False)
    table.to_parquet(folder / "log.parquet")


def main() -> None:
    args = common.parser(__doc__).parse_args()
    run = ["run", "p.toml", "--threads=1", "--cache-dir=cache"]
    commands = {
        **{
            f"`dataset`, from {name}": [*run, "--until=dataset", f"--set=dataset.source=log.{name.lower()}"]
            for name in ["CSV", "Parquet", "NPZ"]
        },
        "`init`, from CSV": ["init", "--data=log.csv"],
        "All eight stages": run,
    }
    used: dict[str, list[list[float]]] = {name: [] for name in commands}
    for size, (longer, wider) in SIZES.items():
        folder = args.work / size
        folder.mkdir(parents=True)
        write(folder, longer * ROWS, wider * OBSERVATIONS, wider * ACTIONS)
        (folder / "p.toml").write_text(PIPELINE)
        for name, command in commands.items():
            measure = [sys.executable, "-c", MEASURE, args.gelato.absolute(), *command]
            used[name].append(json.loads(subprocess.check_output(measure, cwd=folder)))
            shutil.rmtree(folder / "cache", ignore_errors=True)
        shutil.rmtree(folder)

    print("| | Usual | Ten times the rows | Ten times the columns |\n|---|---|---|---|")
    for name, ((seconds, megabytes), *larger) in used.items():
        ratios = [f"{time / seconds:.1f}, {peak / megabytes:.1f}" for time, peak in larger]
        print(f"| {name} | {seconds:.2f} s, {megabytes:.0f} MB |", " | ".join(ratios), "|")


if __name__ == "__main__":
    main()
