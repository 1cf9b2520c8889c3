"""d3rlpy's side of `scores.py`, which runs this in the peers' environment, on one core. It trains for a
given time, writes the policy in gelato's format, and prints the number of updates."""

import math
import sys
import time
from typing import Any

import d3rlpy
import numpy as np
from safetensors.numpy import load_file, save_file

TERMINAL = 1


def configuration(name: str) -> Any:
    """The settings that each method's authors give for D4RL's locomotion tasks."""
    if name == "TD3+BC":
        scaler = d3rlpy.preprocessing.StandardObservationScaler()
        return d3rlpy.algos.TD3PlusBCConfig(batch_size=256, alpha=2.5, observation_scaler=scaler)
    return d3rlpy.algos.IQLConfig(
        batch_size=256,
        expectile=0.7,
        weight_temp=3.0,
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        reward_scaler=d3rlpy.preprocessing.ReturnBasedRewardScaler(multiplier=1000.0),
    )


def export(algorithm: Any, observations: np.ndarray) -> dict[str, np.ndarray]:
    """The mean action's network, checked against d3rlpy's own predictions."""
    weights = [array.numpy() for array in algorithm.impl.policy.state_dict().values() if array.ndim == 2]
    biases = [array.numpy() for name, array in algorithm.impl.policy.state_dict().items() if "bias" in name]
    weights = [weight for weight in weights if len(weight) > 1]
    scaler = algorithm.observation_scaler
    arrays = {"obs_mean": scaler.mean, "obs_std": scaler.std + scaler.eps}
    x = (observations - arrays["obs_mean"]) / arrays["obs_std"]
    for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        arrays |= {f"layers.{i}.weight": weight, f"layers.{i}.bias": bias}
        x = (np.maximum(x, 0) if i else x) @ weight.T + bias
    np.testing.assert_allclose(np.tanh(x), algorithm.predict(observations), atol=1e-4)
    arrays |= {"log_std.weight": 0 * weights[-1], "log_std.bias": 0 * biases[-1] - 20}
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def train(name: str, dataset: str, seconds: float, out: str) -> int:
    d3rlpy.seed(1)
    data = load_file(dataset)
    terminals = data["endings"] == TERMINAL
    timeouts = (data["endings"] != 0) & ~terminals
    logs = d3rlpy.dataset.MDPDataset(
        data["observations"], data["actions"], data["rewards"][:, None], terminals, timeouts
    )
    algorithm = configuration(name).create(device=False)
    d3rlpy.algos.utility.build_scalers_with_transition_picker(algorithm, logs)
    algorithm.build_with_dataset(logs)
    start = time.process_time()
    while (done := (time.process_time() - start) / seconds) < 1:
        if name == "IQL":
            actor = algorithm.impl.modules.actor_optim.optim.param_groups[0]
            actor["lr"] = algorithm.config.actor_learning_rate * (1 + math.cos(math.pi * done)) / 2
        algorithm.update(logs.sample_transition_batch(256))
    save_file(export(algorithm, data["observations"][:100]), out)
    return int(algorithm.grad_step)


if __name__ == "__main__":
    print(train(sys.argv[1], sys.argv[2], float(sys.argv[3]), sys.argv[4]))
