"""Checks an exported guard against its test vectors, and prints its penalties for some rows."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

folder = Path(sys.argv[1])
about = json.loads((folder / "policy.json").read_text())
onnx.checker.check_model(str(folder / "guard.onnx"), full_check=True)
session = onnxruntime.InferenceSession(str(folder / "guard.onnx"))


def penalties(*flat):
    widths = [len(about["obs_columns"]), len(about["action_columns"])]
    tables = [np.array(values, np.float32).reshape(-1, n) for values, n in zip(flat, widths, strict=True)]
    return session.run([about["guard"]["output"]], dict(zip(about["guard"]["inputs"], tables, strict=True)))[
        0
    ]


for vector in about["guard"]["test_vectors"]:
    found = penalties(vector["observation"], vector["action"])
    np.testing.assert_allclose(found, [[vector["penalty"]]], rtol=2e-3, atol=2e-3)
print(json.dumps(penalties(*json.loads(Path(sys.argv[2]).read_text()))[:, 0].tolist()))
