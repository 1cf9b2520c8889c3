"""Checks an exported `model.onnx` against its test vectors, and prints whether each ends its episode."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

folder = Path(sys.argv[1])
about = json.loads((folder / "model.json").read_text())
onnx.checker.check_model(str(folder / "model.onnx"), full_check=True)
session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
vectors = {
    name: np.array([own[name] for own in about["test_vectors"]], np.float32)
    for name in about["test_vectors"][0]
}
outputs = session.run(about["outputs"], {name: vectors[name] for name in about["inputs"]})
found = dict(zip(about["outputs"], outputs, strict=True))
np.testing.assert_allclose(found["next_observation"], vectors["next_observation"], rtol=1e-4, atol=1e-4)
np.testing.assert_allclose(found["reward"][:, 0], vectors["reward"], rtol=1e-4, atol=1e-4)
print(json.dumps(found["terminal"][:, 0].tolist()))
