"""Checks a GPU against the CPU, and times it. It needs only a build of gelato that has the device, with no
network and no Python package, and takes a few minutes on a real card."""

import shutil
import sys
from pathlib import Path
from typing import Any

import common

# Short, so that rounding does not carry the two devices apart.
CHECK = """extends = "demo"
[stages]
dataset.collect = [{ policy = "detour-walker", steps = 2000 }]
model = { steps = 100, mixed_precision = false }
variance.steps = 50
index.method = "exact"
policy = { steps = 100, rollouts = 100, mixed_precision = false }
"""
AGREEMENT = [
    ("model", "five_step_error", 0.02),
    ("variance", "held_out_loss", 0.02),
    ("penalty", "held_out_penalty", 0.05),
    ("policy", "imagined_penalty", 0.1),
]

TIMED = """extends = "demo"
[stages]
model = { steps = 500, latent_dim = 32, forward_hidden = [256, 256] }
variance.steps = 100
policy = { hidden = [256, 256], rollouts = 2500, rollout_every = 500 }
"""


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--device", choices=["cuda", "wgpu", "libtorch"], required=True)
    parser.add_argument("--updates", type=int, default=2000, help="the updates of each policy that is timed")
    args = parser.parse_args()
    work: Path = args.work
    shutil.rmtree(work / ".gelato", ignore_errors=True)
    work.mkdir(parents=True, exist_ok=True)

    def run(pipeline: str, device: str, *flags: str) -> dict[str, dict[str, Any]]:
        (work / "gpu.toml").write_text(pipeline)
        return common.run(args.gelato, work, "gpu.toml", f"--device={device}", *flags)

    cpu, gpu = (run(CHECK, device, "--until=policy") for device in ["cpu", args.device])
    agrees = True
    for stage, metric, tolerance in AGREEMENT:
        expected, found = cpu[stage][metric], gpu[stage][metric]
        agrees &= abs(found / expected - 1) < tolerance
        print(f"{stage}.{metric}: {found:.4g}, and {expected:.4g} on the CPU", flush=True)
    if not agrees:
        sys.exit(f"`{args.device}` does not agree with the CPU")

    def seconds(device: str, seeds: range) -> float:
        """Those of one update of each policy, as the stage times them, so without the program's start."""
        run(TIMED, device, "--until=penalty")
        sweep = f'[sweep]\n"policy.seed" = {list(seeds)}\n'
        flags = [f"--set=policy.steps={args.updates}", "--until=policy", f"-j{len(seeds)}"]
        return 1 / float(run(TIMED + sweep, device, *flags)["policy"]["updates_per_second"])

    for device in ["cpu", args.device]:
        one = seconds(device, range(1))
        print(f"{device}: 1M updates would take {one * 1e6 / 60:.1f} minutes", flush=True)
    print(f"{device}: eight seeds take {seconds(device, range(1, 9)) / one:.2f} times as long as one")


if __name__ == "__main__":
    main()
