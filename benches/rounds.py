"""Scores five rounds of 60,000 steps, which begin with random actions. `scores.py` has one random log."""

import common
from scores import ENVS


def main() -> None:
    references = {env: (least, most) for env, least, most in ENVS.values()}
    parser = common.parser(__doc__)
    parser.add_argument("--envs", nargs="+", choices=references, default=list(references))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print("| | The logs of rounds 1 to 5 | The last policy |\n|---|---|---|")
    for env in args.envs:
        (args.work / f"{env}.toml").write_text(f'extends = "rounds"\nenv = "{env}"\n')
        run = common.run(args.gelato, args.work, f"{env}.toml", f"--set=seed={args.seed}", "--threads=1")
        least, most = references[env]
        logs = [own["sources"][-1]["mean_return"] for name, own in run.items() if name.startswith("dataset")]
        scores = ", ".join(f"{100 * (own - least) / (most - least):.0f}" for own in logs)
        print(f"| {env} | {scores} | {run['eval']['normalized_score']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
