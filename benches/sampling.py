"""Makes the figures under "Sampling" in docs/results.md. Run it from the repository's root."""

import json
import subprocess
from pathlib import Path
from typing import Any

import common
import numpy as np
from matplotlib import pyplot

SCHEMES = ["iid", "antithetic", "orthogonal", "antithetic-orthogonal", "norm-coupled", "fixed-length", "qmc"]
WALKER, DEMO = (str(Path(f"pipelines/{name}-es.toml").absolute()) for name in ["walker", "demo"])


def flags(**settings: Any) -> list[str]:
    """`model__steps=1` is `--set model.steps=1`."""
    return [f"--set={name.replace('__', '.')}={value}" for name, value in settings.items()]


def draw(path: Path, curves: dict[str, np.ndarray], x_label: str, y_label: str) -> None:
    """Each curve is `[seeds, points, 2]`, and is drawn as its mean and its range."""
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, runs in curves.items():
        x, y = runs[0, :, 0], runs[:, :, 1]
        axes.plot(x, y.mean(0), label=name)
        axes.fill_between(x, y.min(0), y.max(0), alpha=0.12)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=100)


def elbo(binary: Path, work: Path) -> None:
    """Every run passes 128 draws a step through the model, so all cost about the same."""
    curves = {}
    print("\nThe model after 3,000 steps, seeds 1 to 3: held-out error")
    for scheme, samples in [("iid", 1), *((scheme, 4) for scheme in SCHEMES)]:
        settings = flags(model__sampling=scheme, model__samples=samples, model__batch_size=128 // samples)
        command = [WALKER, "--until", "model", *settings, *flags(model__steps=3000)]
        runs = [common.stages(binary, work, *command, *flags(seed=seed))["model"] for seed in [1, 2, 3]]
        logged = [json.loads(Path(run["path"]).with_name("curves.json").read_text()) for run in runs]
        name = f"{128 // samples} rows, {samples} {scheme}"
        curves[name] = np.array([one["prediction"] for one in logged])[:, 2:]
        errors = ", ".join(f"{run['metrics']['one_step_error']:.3f}" for run in runs)
        print(f"| {name} | {errors} |", flush=True)
    draw(work / "elbo.png", curves, "steps", "calibrated loss of the prediction")


def evolution(binary: Path, work: Path) -> None:
    curves = {}
    print("\nThe demo by evolution, 8 members, seeds 6 to 10: mean over snapshots, and final returns")
    for scheme in SCHEMES:
        settings = flags(policy__sampling=scheme, policy__population=8, eval__snapshots="true")
        runs = [common.run(binary, work, DEMO, *settings, *flags(seed=seed))["eval"] for seed in range(6, 11)]
        points = [[[one["updates"], one["mean_return"]] for one in run["snapshots"]] for run in runs]
        curves[scheme] = np.array(points)
        means, finals = (
            curves[scheme][:, :, 1].mean(1),
            ", ".join(f"{run['mean_return']:.1f}" for run in runs),
        )
        print(f"| {scheme} | {means.mean():.1f} ± {means.std(ddof=1):.1f} | {finals} |", flush=True)
    draw(work / "evolution.png", curves, "generations", "return in the simulator")


def estimators(binary: Path, work: Path) -> None:
    stages = common.stages(binary, work, WALKER, "--until", "variance", "--until", "embed")
    folders = [stages[name]["path"] for name in ["dataset", "model", "variance", "embed"]]
    subprocess.run(["cargo", "bench", "--workspace", "--bench", "sampling", "--", *folders], check=True)


def main() -> None:
    parts = {part.__name__: part for part in [estimators, elbo, evolution]}
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.parts:
        parts[name](args.gelato, args.work)


if __name__ == "__main__":
    main()
