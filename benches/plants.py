"""Runs `auto` on the logs of simulated plants, scores the exported controller in each plant's simulator
beside the logged controller and an oracle, and prints a table. Everything runs on one core.

The first run installs the simulators into the work folder, which takes 1.3 GB. It also writes each task's
logs, pipeline and baselines there; delete one of those files to have it made again."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import common
from processes.table import Row, print_cells, print_header

TASKS = [
    *["reactor", "four-tank", "extraction", "industrial", "reactor-offset", "reactor-offset-no-sum"],
    *["SafetyHalfCheetah", "CartPole", "booster"],
]

# These ask for 7 GB of packages, of which they import only those of `IMPORTED`.
SIMULATORS = ["pcgym==0.1.8", "do-mpc==5.1.2", "industrial-benchmark-python==2.0"]
IMPORTED = [
    *["casadi==3.8.2", "diffrax==0.7.2", "gymnasium[mujoco]==1.4.0", "jax==0.10.2", "matplotlib==3.11.2"],
    *["mujoco==4.2.0", "numpy==2.3.5", "onnxruntime==1.32.0", "pandas==3.1.2", "scipy==1.17.1"],
    "tqdm==4.70.2",
]


def simulators(work: Path) -> Path:
    """The Python of an environment that has the simulators, which the first call installs."""
    folder = work / "simulators"
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        print(f"installing {', '.join(SIMULATORS)} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *IMPORTED], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", *SIMULATORS], check=True)
        (folder / "ready").touch()
    return python


@dataclass
class Bench:
    binary: Path
    work: Path
    data: Path
    # Options for both `gelato run` and `gelato export`.
    sets: list[str]

    def simulate(self, command: str, task: str, folder: Path) -> str:
        arguments = [command, task, folder, f"--data={self.data}"]
        return common.run_module(simulators(self.work), "processes.simulate", *arguments)

    def score(self, task: str, candidate: str) -> Any:
        export = self.work / "exports" / task / candidate
        flags = ["--cache-dir=.gelato", f"--candidate={candidate}", f"--out={export}", "--guard-rows=100"]
        common.gelato(self.binary, self.work, "export", f"{task}.toml", *self.sets, *flags)
        return json.loads(self.simulate("score", task, export))

    def measure(self, task: str, every_candidate: bool) -> list[Row]:
        stages = common.stages(self.binary, self.work, f"{task}.toml", *self.sets, "--threads=1")
        choice = stages["policy"]["metrics"]
        # A cached stage reports the time that it took when it ran.
        seconds = sum(stage["seconds"] for stage in stages.values())
        baselines = json.loads((self.work / f"{task}.baselines.json").read_text())
        return [
            Row(
                task=task,
                candidate=candidate["name"],
                chosen=candidate["name"] == choice["chosen"],
                verdict=candidate["verdict"],
                controller=baselines["controller"],
                policy=self.score(task, candidate["name"]),
                oracle=baselines.get("oracle"),
                rivals=baselines.get("rivals", {}),
                seconds=seconds,
            )
            for candidate in choice["candidates"]
            if every_candidate or candidate["name"] == choice["chosen"]
        ]


def rival(work: Path, seconds: float) -> str:
    printed = common.run_module(common.peers(work), "peers.discrete_cql", work / "CartPole.csv", seconds)
    result = json.loads(printed.splitlines()[-1])
    return (
        f"On CartPole, d3rlpy's discrete CQL returns {result['return']:.1f} "
        f"after {result['updates']} updates in {seconds:.0f} seconds."
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--data", type=Path, help="a folder with `neorl2/`, for SafetyHalfCheetah")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seed", type=int, default=0, help="gelato's seed; the logs stay the same")
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE")
    parser.add_argument("--all", action="store_true", help="score every candidate, not only the chosen")
    parser.add_argument("--rival", action="store_true", help="give d3rlpy gelato's time on CartPole")
    parser.add_argument("--prepare-only", action="store_true", help="stop before running gelato")
    args = parser.parse_args()
    if "SafetyHalfCheetah" in args.tasks and not args.data:
        parser.error("SafetyHalfCheetah needs `--data`; give that, or choose other `--tasks`")
    if args.rival and "CartPole" not in args.tasks:
        parser.error("`--rival` needs CartPole among the `--tasks`")

    args.work.mkdir(parents=True, exist_ok=True)
    sets = [f"--set={setting}" for setting in [f"seed={args.seed}", *args.set]]
    bench = Bench(args.gelato, args.work.absolute(), (args.data or Path()).absolute(), sets)
    for task in args.tasks:
        bench.simulate("prepare", task, bench.work)
    if args.prepare_only:
        return

    print_header()
    seconds = {}
    for task in args.tasks:
        for row in bench.measure(task, args.all):
            print_cells(row.cells())
            seconds[task] = row.seconds
    if args.rival:
        print(f"\n{rival(bench.work, seconds['CartPole'])}")


if __name__ == "__main__":
    main()
