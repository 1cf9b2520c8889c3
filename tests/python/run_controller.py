"""Runs an exported `controller.onnx` and `drift.onnx` along some logged rows, as a plant's computer would.

Each row is a reading and the action that was taken on it. For each, this prints the policy's input, the
action that it would take, and the level of the drift alarm once the next reading is in."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

folder = Path(sys.argv[1])
about = json.loads((folder / "policy.json").read_text())


def load(name):
    onnx.checker.check_model(str(folder / name), full_check=True)
    return onnxruntime.InferenceSession(str(folder / name))


controller, policy, alarm = load("controller.onnx"), load("policy.onnx"), load("drift.onnx")
rows = np.array(json.loads(Path(sys.argv[2]).read_text()), np.float32)
readings, taken = np.split(rows[:, None, :], [len(about["controller"]["reading_columns"])], axis=2)
state = np.zeros((1, about["controller"]["state_size"]), np.float32)
means = np.zeros((1, about["guard"]["drift"]["state_size"]), np.float32)
steps = []
for t in range(len(rows) - 1):
    inputs = {"reading": readings[t], "previous_action": taken[max(t - 1, 0)], "state": state}
    action, state = controller.run(["action", "next_state"], inputs)
    observation = state[:, 1:]
    np.testing.assert_array_equal(policy.run(None, {"observation": observation})[0], action)
    inputs = {"observation": observation, "action": taken[t], "next_reading": readings[t + 1], "state": means}
    drift, means = alarm.run(["drift", "next_state"], inputs)
    steps.append(
        {"observation": observation[0].tolist(), "action": action[0].tolist(), "drift": drift.item()}
    )
print(json.dumps(steps))
