"""d3rlpy's side of `scores.py` and `baselines.py`, which run this in the peers' environment, on one core. It
trains for some seconds or some updates, writes the policy in gelato's format, and prints its figures as
JSON."""

import argparse
import json
import math
import time
from typing import Any

import d3rlpy
import numpy as np
import torch
from safetensors.numpy import load_file, save_file

TERMINAL = 1


def configuration(name: str, reward_unit: float) -> Any:
    """The settings that each method's authors give for D4RL's locomotion tasks. `reward_unit` is the mean
    absolute reward, in which gelato states IQL's temperature."""
    shared = {"batch_size": 256, "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler()}
    if name == "td3-bc":
        return d3rlpy.algos.TD3PlusBCConfig(alpha=2.5, **shared)
    if name == "iql":
        scaler = d3rlpy.preprocessing.MultiplyRewardScaler(1 / reward_unit)
        return d3rlpy.algos.IQLConfig(expectile=0.7, weight_temp=3.0, reward_scaler=scaler, **shared)
    networks = d3rlpy.models.VectorEncoderFactory([256, 256, 256])
    return d3rlpy.algos.CQLConfig(
        conservative_weight=5.0,
        alpha_learning_rate=0.0,
        # Otherwise d3rlpy backs up the mean action, where gelato samples it.
        soft_q_backup=True,
        initial_temperature=1.0,
        temp_learning_rate=1e-4,
        actor_encoder_factory=networks,
        critic_encoder_factory=networks,
        **shared,
    )


def export(algorithm: Any, observations: np.ndarray) -> dict[str, np.ndarray]:
    """The mean action's network, checked against d3rlpy's own predictions."""
    stored = {
        name: array for name, array in algorithm.impl.policy.state_dict().items() if "logstd" not in name
    }
    weights = [array.numpy() for name, array in stored.items() if "weight" in name]
    biases = [array.numpy() for name, array in stored.items() if "bias" in name]
    scaler = algorithm.observation_scaler
    arrays = {"obs_mean": scaler.mean, "obs_std": scaler.std + scaler.eps}
    x = (observations - arrays["obs_mean"]) / arrays["obs_std"]
    for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        arrays |= {f"layers.{i}.weight": weight, f"layers.{i}.bias": bias}
        x = (np.maximum(x, 0) if i else x) @ weight.T + bias
    np.testing.assert_allclose(np.tanh(x), algorithm.predict(observations), atol=1e-4)
    arrays |= {"log_std.weight": 0 * weights[-1], "log_std.bias": 0 * biases[-1] - 20}
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def mean_value(name: str, algorithm: Any, observations: np.ndarray, reward_unit: float) -> float:
    """What logged states are worth to the critic, in the reward's own units."""
    if name == "td3-bc":
        return float(algorithm.predict_value(observations, algorithm.predict(observations)).mean())
    states = algorithm.observation_scaler.transform(torch.tensor(observations))
    if name == "cql":
        # As gelato's curve has it: the lesser critic, at sampled actions.
        actions = algorithm.impl.sample_action(states)
        return float(algorithm.impl._q_func_forwarder.compute_expected_q(states, actions, "min").mean())
    return float(algorithm.impl.modules.value_func(states).mean().item() * reward_unit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["iql", "td3-bc", "cql"])
    parser.add_argument("dataset")
    parser.add_argument("out")
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--seconds", type=float)
    budget.add_argument("--updates", type=int)
    args = parser.parse_args()

    d3rlpy.seed(1)
    data = load_file(args.dataset)
    terminals = data["endings"] == TERMINAL
    timeouts = (data["endings"] != 0) & ~terminals
    logs = d3rlpy.dataset.MDPDataset(
        data["observations"], data["actions"], data["rewards"][:, None], terminals, timeouts
    )
    reward_unit = float(np.abs(data["rewards"]).mean())
    algorithm = configuration(args.name, reward_unit).create(device=False)
    d3rlpy.algos.utility.build_scalers_with_transition_picker(algorithm, logs)
    algorithm.build_with_dataset(logs)
    start = time.process_time()

    def progress() -> float:
        if args.updates:
            return float(algorithm.grad_step / args.updates)
        return float((time.process_time() - start) / args.seconds)

    while (done := progress()) < 1:
        if args.name == "iql":
            actor = algorithm.impl.modules.actor_optim.optim.param_groups[0]
            actor["lr"] = algorithm.config.actor_learning_rate * (1 + math.cos(math.pi * done)) / 2
        algorithm.update(logs.sample_transition_batch(256))
    rate = algorithm.grad_step / (time.process_time() - start)
    save_file(export(algorithm, data["observations"][:100]), args.out)
    value = mean_value(args.name, algorithm, data["observations"][::97], reward_unit)
    print(json.dumps({"updates": algorithm.grad_step, "updates_per_second": rate, "value": value}))


if __name__ == "__main__":
    main()
