"""Times the demo, and `status` on a cached sweep of 1,000 variants, beside another build of gelato."""

import shutil
import time
from pathlib import Path
from statistics import median

import common

SWEEP = f"""extends = "gelato"
env = "detour"
[stages]
dataset.collect = [{{ policy = "detour-walker", steps = 300 }}]
model = {{ steps = 5, latent_dim = 2, hidden = [4], forward_hidden = [4] }}
variance = {{ steps = 2, hidden = [4] }}
penalty.audit_pairs = 0
policy = {{ steps = 2, hidden = [4], batch_size = 8, rollouts = 4 }}
eval.episodes = 1
[sweep]
seed = {list(range(10))}
"penalty.k" = {list(range(1, 11))}
"policy.lambda" = {list(range(10))}
"""


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("other", type=Path, help="the other binary")
    parser.add_argument("--repeats", type=int, default=9)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    (args.work / "demo-copy.toml").write_text('extends = "demo"\n')
    (args.work / "sweep.toml").write_text(SWEEP)
    binaries = {"this": args.gelato, "other": args.other}

    def seconds(name: str, *command: str) -> float:
        start = time.perf_counter()
        common.gelato(binaries[name], args.work, *command)
        return time.perf_counter() - start

    def demo(name: str) -> float:
        shutil.rmtree(args.work / "empty", ignore_errors=True)
        return seconds(name, "run", "demo-copy.toml", "--cache-dir=empty")

    def status(name: str) -> float:
        return seconds(name, "status", "sweep.toml", f"--cache-dir={name}")

    # The second run remembers the hashes of files that were too new to trust in the first.
    for name in [*binaries, *binaries]:
        seconds(name, "run", "sweep.toml", f"--cache-dir={name}")
    for measure in [demo, status]:
        pairs = [[measure(name) for name in binaries] for _ in range(args.repeats)]
        this, other = map(median, zip(*pairs, strict=True))
        print(f"{measure.__name__}: {this:.2f} s against {other:.2f} s, a ratio of {this / other:.2f}")


if __name__ == "__main__":
    main()
