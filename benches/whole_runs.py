"""Times whole runs after collection, on two cores, beside another build of gelato and beside one core. Run it
on an idle machine."""

import json
import shutil
import time
from pathlib import Path

import common
import scores


def pipelines(policies: Path) -> dict[str, str]:
    collect = scores.collect([str(policies.absolute() / "hopper-medium.safetensors")], scores.STEPS)
    return {
        "walker-medexp": 'extends = "walker-medexp"\n',
        "auto-hopper": f'extends = "auto"\nenv = "hopper"\nstages.dataset.collect = {collect}\n',
    }


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("other", type=Path, help="the other binary")
    parser.add_argument("policies", type=Path, help="a folder with `hopper-medium.safetensors`")
    parser.add_argument("--runs", nargs="+", choices=["walker-medexp", "auto-hopper"])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)

    def timed(binary: Path, file: str, threads: int) -> float:
        cache = args.work / "timed"
        shutil.rmtree(cache, ignore_errors=True)
        shutil.copytree(args.work / ".gelato", cache)
        start = time.perf_counter()
        printed = common.gelato(
            binary, args.work, "run", file, "--json", "--cache-dir=timed", f"--threads={threads}"
        )
        seconds = time.perf_counter() - start
        stages = {stage["name"]: stage for stage in json.loads(printed)["stages"]}
        assert stages["dataset"]["state"] == "cached", "the two builds do not share the collected data"
        each = ", ".join(
            f"{name} {stage['seconds']:.0f}" for name, stage in stages.items() if name != "dataset"
        )
        score = stages["eval"]["metrics"]["normalized_score"]
        print(f"  {binary.name}, {threads} threads: {seconds:.0f} s, score {score:.1f} ({each})", flush=True)
        return seconds

    for name, pipeline in pipelines(args.policies).items():
        if args.runs and name not in args.runs:
            continue
        file = f"{name}-copy.toml"
        (args.work / file).write_text(pipeline)
        common.stages(args.gelato, args.work, file, "--until=dataset")
        print(name)
        other, two, one = timed(args.other, file, 2), timed(args.gelato, file, 2), timed(args.gelato, file, 1)
        print(
            f"  {two / other:.2f} of the other's time; two cores give {one / two:.2f} times one", flush=True
        )


if __name__ == "__main__":
    main()
