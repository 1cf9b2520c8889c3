"""gelato's side of a loop: its pipeline, and the true cost of what it exports."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import numpy as np
import onnxruntime

from loops.loop import Array, Controller, Loop, TruePlant, mean_costs

# A controller is scored on this many runs of this many steps, with a seed that no log has.
RUNS, STEPS, SCORING_SEED = 32, 1000, 10_000
REGULATORS = ["pid", "mpc", "descent"]


def write_task(folder: Path, loop: Loop, rows: Array) -> None:
    outputs, setpoints, actions = ([f"{kind}{i}" for i in range(len(loop.rest))] for kind in ["y", "sp", "u"])
    header = ",".join([*outputs, *setpoints, *actions, "manual"])
    np.savetxt(folder / "log.csv", rows, fmt="%.5f", delimiter=",", header=header, comments="")
    errors = [f"abs(next({y}) - {sp})" for y, sp in zip(outputs, setpoints, strict=True)]
    moves = [f"abs({u} - prev({u}))" for u in actions]
    settings = {
        "source": "log.csv",
        "columns.obs": outputs,
        "columns.exogenous": setpoints,
        "columns.action": actions,
        "reward": f"-({' + '.join(errors)}) - {loop.move_cost} * ({' + '.join(moves)})",
        "limits": [f"{move} <= {loop.rate}" for move in moves],
        "action_low": [low for low, _ in loop.ranges],
        "action_high": [high for _, high in loop.ranges],
    } | ({"baseline": "manual == 0"} if loop.manual_chance else {})
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
    (folder / "gelato.toml").write_text('extends = "auto"\n\n[stages.dataset]\n' + "".join(lines))


def session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(graph), options)


class Export:
    def __init__(self, binary: Path, folder: Path, candidate: str, file: str = "gelato.toml") -> None:
        common.gelato(
            binary,
            folder,
            "export",
            file,
            f"--candidate={candidate}",
            f"--out={candidate}",
            "--guard-rows=100",
        )
        self.folder, self.session = folder / candidate, session(folder / candidate / "controller.onnx")
        self.about: dict[str, Any] = json.loads((folder / candidate / "policy.json").read_text())
        self.name, self.is_better = candidate, self.about["verdict"] == "better"

    def judged(self, end: str = "") -> float:
        """Its cost in the judge, or an end of that interval, as a share of the logs'."""
        return float(self.about["candidate"][f"judged_return{end}"] / self.about["evidence"]["logged_return"])

    def controller(self) -> Controller:
        state = np.zeros((RUNS, self.about["controller"]["state_size"]), np.float32)

        def control(outputs: Array, setpoints: Array, position: Array) -> Array:
            nonlocal state
            reading, last = np.c_[outputs, setpoints].astype(np.float32), position.astype(np.float32)
            action, state = self.session.run(
                None, {"reading": reading, "previous_action": last, "state": state}
            )
            return np.asarray(action, np.float64)

        return control


def chosen(exports: list[Export]) -> Export:
    """That which gelato would choose among them."""
    return max(exports, key=lambda own: (own.is_better, -own.judged("_low")))


def true_cost(loop: Loop, controller: Callable[[], Controller] | None, gain: float = 1.0) -> float:
    """With no `controller`, that of the logged one."""
    plant = TruePlant(loop, RUNS, SCORING_SEED, gain)
    return float(mean_costs(loop, plant, (controller or plant.logged_controller)(), STEPS).mean())
