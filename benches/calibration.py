"""How often verdicts err, over tasks whose true returns are known: the table, the plot, and the cases that
`fitting.rs` reads."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# A gain of this share of the logged return should be called `better`.
WORTHWHILE = 0.1


@dataclass
class Result:
    """Gains are shares of the size of the logged controller's return."""

    kind: str
    chosen: str
    doubt: str | None
    # The chosen candidate's true gain, the judged one with its interval, and the greatest true gain of any.
    gain: float
    judged: float
    low: float
    high: float
    greatest: float
    # The true gain of the candidate that the run says to deploy, if it proves one.
    proven: float | None


def result(kind: str, choice: dict[str, Any], gains: dict[str, float]) -> Result:
    """`choice` is as gelato's JSON has it, and `gains` are the true ones."""
    name, logged = choice["chosen"], choice["evidence"]["logged_return"]
    chosen = next(own for own in choice["candidates"] if own["name"] == name)
    judged, low, high = (
        (chosen[f"judged_return{end}"] - logged) / abs(logged) for end in ["", "_low", "_high"]
    )
    greatest, proven = max(gains.values()), gains.get(choice["best_proven"])
    return Result(kind, name, chosen["doubt"], gains[name], judged, low, high, greatest, proven)


def write_case(file: Path, stages: dict[str, dict[str, Any]], gains: dict[str, float]) -> None:
    """`stages` are those of the run, which may have stopped at the regulators' assessments."""

    def assessment(name: str) -> str | None:
        stage = stages.get(f"policy.{name}")
        return f"{stage['path']}/assessment.json" if stage else None

    candidates = [
        {
            "name": name,
            "assessment": assessment(name),
            "dropped": stages[name]["metrics"].get("dropped", False),
            "gain": gain,
        }
        for name, gain in gains.items()
    ]
    hidden = stages["policy"]["metrics"]["evidence"]["hidden_state"] if "policy" in stages else None
    file.parent.mkdir(exist_ok=True)
    case = {"candidates": candidates, "behaviour": assessment("clone.sampled"), "hidden_state": hidden}
    file.write_text(json.dumps(case))


def show(results: list[Result]) -> None:
    print("| Kind | Tasks | `better` | Falsely | Interval holds | Could gain 10% | And `better` |")
    print("|---" * 7 + "|")
    for kind in [*dict.fromkeys(result.kind for result in results), "All"]:
        own = [result for result in results if kind in (result.kind, "All")]
        better = [result.proven for result in own if result.proven is not None]
        gaining = [result for result in own if result.greatest >= WORTHWHILE]
        counts = [len(own), len(better), sum(gain < 0 for gain in better)]
        counts += [sum(result.low <= result.gain <= result.high for result in own), len(gaining)]
        counts += [sum(result.proven is not None for result in gaining)]
        print(f"| {kind} |", " | ".join(map(str, counts)), "|")


def plot(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5, 5), layout="constrained")
    axes = figure.subplots()
    for label, colour in [("better", "tab:blue"), ("unproven", "tab:orange")]:
        own = [result for result in results if (result.doubt is None) == (label == "better")]
        true, judged, low, high = (
            100 * np.array([[r.gain, r.judged, r.low, r.high] for r in own]).reshape(-1, 4).T
        )
        axes.vlines(true, low, high, colour, alpha=0.3)
        axes.scatter(true, judged, 12, colour, label=label)
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    axes.set(
        xlabel="true gain, %", ylabel="judged gain and its interval, %", xlim=(-50, 150), ylim=(-50, 150)
    )
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)
