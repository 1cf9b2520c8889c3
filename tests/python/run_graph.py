"""Runs an exported graph in onnxruntime and in tract, which treat NaN differently.

It reads a list of steps, each with the rows of every input, and prints each runtime's outputs for each step.
A step that has no `state` is given the last `next_state`, or zeros. Numbers are written as their 32 bits,
since JSON has no NaN."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tract

path, steps = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
onnx.checker.check_model(path, full_check=True)
session = onnxruntime.InferenceSession(path)
runnable = tract.onnx().load(path).into_model().into_runnable()
widths = {own.name: own.shape[1] for own in session.get_inputs()}
outputs = [own.name for own in session.get_outputs()]


def in_onnxruntime(inputs):
    return session.run(None, inputs)


def in_tract(inputs):
    return [value.to_numpy().copy() for value in runnable.run([inputs[name] for name in widths])]


def along(run):
    last = {}
    for step in steps:
        inputs = {name: np.array(rows, np.uint32).view(np.float32) for name, rows in step.items()}
        if "state" in widths and "state" not in inputs:
            rows = len(next(iter(inputs.values())))
            inputs["state"] = last.get("next_state", np.zeros((rows, widths["state"]), np.float32))
        last = dict(zip(outputs, run(inputs), strict=True))
        yield [value.view(np.uint32).tolist() for value in last.values()]


print(json.dumps({"onnxruntime": list(along(in_onnxruntime)), "tract": list(along(in_tract))}))
