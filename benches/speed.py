"""Sets up the peers, runs them beside gelato on the same work, and prints the ratios. Run it from the
repository's root, on an idle machine."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import common

HERE = Path(__file__).parent.absolute()


class Bench:
    def __init__(self, binary: Path, work: Path, pipeline: Path) -> None:
        self.binary, self.work, self.pipeline = binary, work.absolute(), str(pipeline.absolute())
        self.cores = sorted(os.sched_getaffinity(0))

    def run(self, *settings: str, flags: str = "", cores: int = 2) -> dict[str, dict[str, Any]]:
        os.sched_setaffinity(0, self.cores[:cores])
        sets = [f"--set={setting}" for setting in ["seed=1", *settings]]
        return common.stages(self.binary, self.work, self.pipeline, *sets, *flags.split())

    def rate(self, stage: str, *settings: str, cores: int = 1, runs: int = 2) -> tuple[float, str]:
        """Updates a second in the best of some runs, and the hash of the result."""
        self.run(*settings, flags=f"--until {'dataset' if stage == 'model' else 'penalty'}")
        flags = f"--until {stage} -f {stage}"
        found = [self.run(*settings, flags=flags, cores=cores)[stage] for _ in range(runs)]
        return max(run["metrics"]["updates_per_second"] for run in found), found[0]["output"]

    def file(self, stage: str) -> str:
        return f"{self.run(flags='--until penalty')[stage]['path']}/{stage}.safetensors"

    def on_one_core(self, *command: Any) -> Any:
        os.sched_setaffinity(0, self.cores[:1])
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return json.loads(printed.splitlines()[-1])

    def peer(self, *arguments: Any, module: str = "timings") -> Any:
        os.sched_setaffinity(0, self.cores[:1])
        printed = common.run_module(common.peers(self.work), f"peers.{module}", *arguments)
        return json.loads(printed.splitlines()[-1])

    def own(self, task: str) -> Any:
        """Runs a task of `speed.rs`, which leaves its results in `own.safetensors`."""
        folders = [Path(self.file(stage)).parent for stage in ["model", "variance", "embed", "penalty"]]
        command = ["cargo", "bench", "--quiet", "--workspace", "--bench", "speed"]
        subprocess.run([*command, "--no-run"], check=True)
        return self.on_one_core(*command, "--", task, self.work / "own.safetensors", *folders)


def pipeline(bench: Bench) -> None:
    for title, settings in [("the pipeline", []), ("after k = 10", ["penalty.k=10"])]:
        start = time.perf_counter()
        stages = bench.run(*settings)
        ran = ", ".join(
            f"{name} {one['seconds']:.0f} s" for name, one in stages.items() if one["state"] == "ran"
        )
        score = stages["eval"]["metrics"]["normalized_score"]
        print(f"{title}: {(time.perf_counter() - start) / 60:.1f} min, score {score:.1f} ({ran})")


def policy(bench: Bench) -> None:
    """Every side runs once in each of five rounds, so a change in the machine's speed meets them all."""
    dataset = bench.file("dataset")

    def ours(mixed: str) -> float:
        settings = ["hidden=[256,256]", "steps=2000", "start_from_clone=false", f"mixed_precision={mixed}"]
        return bench.rate("policy", *(f"policy.{setting}" for setting in settings), runs=1)[0]

    sides: dict[str, Callable[[], float]] = {
        "gelato": lambda: ours("true"),
        "d3rlpy": lambda: bench.peer("sac", dataset),
        "gelato without bfloat16": lambda: ours("false"),
        "JAX": lambda: bench.peer(dataset, "2", module="jax_sac"),
    }
    rounds = [{name: side() for name, side in sides.items()} for _ in range(5)]
    for name in sides:
        rates = sorted(own[name] for own in rounds)
        ratios = [
            f"{median(own[name] / own[peer] for own in rounds):.2f} times {peer}"
            for peer in ["d3rlpy", "JAX"]
        ]
        print(f"{name}: {median(rates):.0f}/s ({rates[0]:.0f} to {rates[-1]:.0f}),", ", ".join(ratios))


def penalty(bench: Bench) -> None:
    settings = [["policy.steps=2000", f"penalty.distance={name}"] for name in ["chord", "variance"]]
    chord, variance = (bench.rate("policy", *one)[0] for one in settings)
    print(f"default policy: {chord:.0f}/s; {variance / chord:.2f} times slower than with variance alone")


def threads(bench: Bench) -> None:
    for width in [128, 256]:
        settings = ["policy.steps=1000", f"policy.hidden=[{width},{width}]"]
        (one, first), (two, second) = (bench.rate("policy", *settings, cores=cores) for cores in [1, 2])
        print(f"policy at {width}, two cores: {two:.0f}/s, {two / one:.2f}x; same bytes: {first == second}")


def model(bench: Bench) -> None:
    ours, _ = bench.rate("model", "model.steps=1500")
    theirs = bench.peer("model", bench.file("dataset"), bench.file("model"))
    print(f"phase 1: {ours:.0f}/s, {ours / theirs:.2f} times PyTorch's {theirs:.0f}/s")


def search(bench: Bench) -> None:
    ours = bench.own("search")
    found = bench.peer("search", bench.file("embed"), bench.work / "own.safetensors")
    for stride, seconds in ours.items():
        print(
            "search of {rows} rows, recall {recall:.3f}:".format(**found[stride]), f"{2500 / seconds:.0f}/s"
        )
    seconds, lists, probes = found["faiss"]
    print(f"faiss, {probes} of {lists} lists: {2500 / seconds:.0f}/s; we are {seconds / ours['1']:.2f}x")
    print(f"16 times the rows take {ours['1'] / ours['16']:.2f} times as long")


def geodesics(bench: Bench) -> None:
    ours, files = bench.own("geodesics"), [bench.file("model"), bench.file("variance")]
    for name, theirs in bench.peer("geodesics", *files, bench.work / "own.safetensors").items():
        seconds, converged = ours[name].values()
        ratio = theirs["seconds"] / seconds
        print(f"64 {name} geodesics, {converged} converged: {seconds:.2f} s, {ratio:.1f} times stochman")
        print("  lengths against its own: least {:.3f}, median {:.3f}, most {:.3f}".format(*theirs["ratios"]))


def main() -> None:
    parts = {part.__name__: part for part in [pipeline, policy, penalty, threads, model, search, geodesics]}
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--pipeline", type=Path, default=HERE.parent / "pipelines/walker-medexp.toml")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.gelato, args.work, args.pipeline)
    for name in args.parts:
        parts[name](bench)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
