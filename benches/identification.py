"""Identifies two measured benchmark systems with the `system` stage, and prints its errors in a free run
over their test records."""

import json
from pathlib import Path
from typing import Any

import common
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# A free run is given this many outputs to start from.
GIVEN = 50
PIPELINE = """[stages]
dataset = { source = "log.csv", columns = { obs = ["y"], action = ["u"] }, reward = "-abs(next(y))" }
system.degree = DEGREE
"""


def steps(outputs: Array, inputs: Array) -> Array:
    """A row for each step. The benchmarks let an output depend on the input of the same sample."""
    return np.asarray(np.c_[outputs[:-1], inputs[1:]])


def free_run_error(system: Any, test: Array) -> float:
    equation, terms, run, bends = system["fitted"][0], system["terms"], test.copy(), []
    for t in range(len(test) - 1):
        factors = [
            np.clip((run[max(t - own["lag"], 0), own["signal"]] - own["centre"]) / own["radius"], -1, 1)
            for own in terms["variables"]
        ]
        for a, b in terms["products"][: len(equation["bend"])]:
            factors.append(factors[a] * factors[b])
        bends.append(np.dot(factors[len(terms["variables"]) :], equation["bend"]))
        if t + 1 >= GIVEN:
            change = equation["constant"] + sum(
                tap * bends[t - lag] for lag, tap in enumerate(equation["bend_taps"])
            )
            for signal, taps in equation["taps"]:
                change += np.dot(taps, run[np.maximum(t - np.arange(len(taps)), 0), signal])
            run[t + 1, 0] = np.clip(run[t, 0] + change, *system["saturations"][0])
    return float(np.sqrt(np.mean((run - test)[GIVEN:, 0] ** 2)))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("data", type=Path, help="a folder with `cascaded-tanks.csv` and `silverbox.csv`")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    tanks = np.loadtxt(args.data / "cascaded-tanks.csv", delimiter=",", skiprows=1, usecols=range(4))
    box = np.loadtxt(args.data / "silverbox.csv", delimiter=",", skiprows=1, usecols=range(2))
    records = {
        "Cascaded tanks, in V": (steps(tanks[:, 2], tanks[:, 0]), steps(tanks[:, 3], tanks[:, 1]), 1),
        "Silverbox, in mV": (steps(*box[40_650:105_712].T[::-1]), steps(*box[105_712:127_400].T[::-1]), 1000),
    }
    print("| | Linear | As it is |\n|---|---|---|")
    for name, (training, test, unit) in records.items():
        np.savetxt(args.work / "log.csv", training, delimiter=",", header="y,u", comments="")
        errors = []
        for degree in ["1", "5"]:
            (args.work / "gelato.toml").write_text(PIPELINE.replace("DEGREE", degree))
            folder = Path(common.stages(args.gelato, args.work)["system"]["path"])
            errors.append(unit * free_run_error(json.loads((folder / "system.json").read_text()), test))
        print(f"| {name} |", " | ".join(f"{error:.2f}" for error in errors), "|")


if __name__ == "__main__":
    main()
