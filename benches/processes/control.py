"""Controllers that act on named readings: a PI loop, and a policy that gelato has exported."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from simulators import Array

Reading = dict[str, float]
# From a reading and the actuators' positions to their next positions. Each episode gets a new one.
Controller = Callable[[Reading, Array], Array]


class PI:
    """A PI loop in velocity form, which neither winds up nor jumps when it takes over from an operator."""

    def __init__(self, proportional: float, integral: float) -> None:
        self.proportional, self.integral = proportional, integral
        self.last_error: float | None = None

    def move(self, error: float) -> float:
        change = 0.0 if self.last_error is None else error - self.last_error
        self.last_error = error
        return self.proportional * change + self.integral * error


class Export:
    """The `controller.onnx` in a folder that `gelato export` wrote."""

    def __init__(self, folder: Path) -> None:
        about = json.loads((folder / "policy.json").read_text())
        self.columns: list[str] = about["controller"]["reading_columns"]
        self.state_size: int = about["controller"]["state_size"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(folder / "controller.onnx"), options)

    def controller(self) -> Controller:
        state = np.zeros((1, self.state_size), np.float32)

        def control(reading: Reading, position: Array) -> Array:
            nonlocal state
            inputs = {
                "reading": np.array([[reading[name] for name in self.columns]], np.float32),
                "previous_action": np.array([position], np.float32),
                "state": state,
            }
            action, state = self.session.run(["action", "next_state"], inputs)
            return np.array(action[0], np.float64)

        return control
