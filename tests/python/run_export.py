"""Checks an exported folder's hashes and graph, and prints what onnxruntime makes of some rows."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

folder = Path(sys.argv[1])
about = json.loads((folder / "policy.json").read_text())
for name, digest in about["sha256"].items():
    assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest, name
onnx.checker.check_model(str(folder / "policy.onnx"), full_check=True)
session = onnxruntime.InferenceSession(str(folder / "policy.onnx"))


def act(rows):
    return session.run([about["output"]], {about["input"]: np.array(rows, dtype=np.float32)})[0]


for vector in about["test_vectors"]:
    np.testing.assert_allclose(act([vector["observation"]])[0], vector["action"], rtol=0, atol=1e-5)
print(json.dumps(act(json.loads(Path(sys.argv[2]).read_text())).tolist()))
