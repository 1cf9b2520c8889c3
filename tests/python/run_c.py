"""Runs an export's `supervised.onnx` in a closed loop with faulty sensors, and its C beside it under the
sanitizers. It prints how they differ."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

STEPS = 10_000
DRIVER = r"""
#include "controller.h"
#include <stdio.h>

int main(void) {
    static gelato_controller controller;
    float in[GELATO_READINGS + GELATO_ACTIONS + 1], out[GELATO_ACTIONS + 2];
    int i, column, failed = gelato_self_test(&controller);
    if (failed) return failed;
    for (i = 0; i < GELATO_READINGS; i++) fprintf(stderr, "%s\n", gelato_reading_names[i]);
    while (fread(in, sizeof in, 1, stdin)) {
        int engaged = in[GELATO_READINGS + GELATO_ACTIONS] > 0;
        int alarm = (int)gelato_step(&controller, in, in + GELATO_READINGS, engaged, out, &column);
        out[GELATO_ACTIONS] = (float)alarm;
        out[GELATO_ACTIONS + 1] = (float)column;
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
"""

folder = Path(sys.argv[1])
about = json.loads((folder / "policy.json").read_text())
(folder / "driver.c").write_text(DRIVER)
flags = [
    "-std=c99",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
]
subprocess.run(["cc", *flags, "driver.c", "controller.c", "-lm", "-o", "driver"], cwd=folder, check=True)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(folder / "supervised.onnx", options)
low, high = np.array([own["bounds"] for own in about["schema"]["columns"] if own["role"] == "observation"]).T
least, most = np.array(about["action_low"]), np.array(about["action_high"])
rng = np.random.default_rng(0)
effects, level = rng.uniform(0, 1, (len(least), len(low))) / len(least), np.zeros(len(low))
state, position, last = np.zeros((1, about["supervisor"]["state_size"]), "float32"), least, low
given, expected = [], []
for t in range(STEPS):
    level += 0.2 * ((2 * (position - least) / (most - least) - 1) @ effects - level) + rng.normal(
        0, 0.05, len(low)
    )
    reading = (low + high + (high - low) * (level.clip(-1, 1) + 9 * (t % 900 == 450))) / 2
    reading += rng.normal(0, 1e-3, len(low)) * (high - low)
    last = reading = last if t % 1000 > 950 else reading
    inputs = np.r_[reading, position, t % 500 > 40].astype("float32")
    if rng.random() < 0.01:
        inputs[rng.integers(len(inputs) - 1)] = rng.choice([np.nan, np.inf, -np.inf, 3e38, -1e20])
    parts = np.split(inputs[None], [len(low), len(inputs) - 1], axis=1)
    *outputs, state = session.run(
        None, dict(zip(about["supervisor"]["inputs"], [*parts, state], strict=True))
    )
    position = outputs[0][0]
    given.append(inputs)
    expected.append(np.concatenate(outputs, 1)[0])

ran = subprocess.run([folder / "driver"], input=np.array(given).tobytes(), capture_output=True)
assert ran.returncode == 0, (ran.returncode, ran.stderr)
expected = np.array(expected)
gaps = np.abs(np.frombuffer(ran.stdout, "float32").reshape(expected.shape) - expected)
found = {
    "names": ran.stderr.decode().splitlines(),
    "greatest_gap": float((gaps[:, :-2] / (most - least)).max()),
    "other_alarms": int(gaps[:, -2:].any(1).sum()),
    "alarms": sorted(set(expected[:, -2].astype(int).tolist())),
}
print(json.dumps(found))
