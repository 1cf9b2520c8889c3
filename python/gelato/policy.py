"""Writing a network that was trained elsewhere as a policy file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gelato import _native
from gelato.errors import InvalidError


def numbers(values: Any) -> NDArray[np.float32]:
    """An array's values, or those of a PyTorch tensor on any device."""
    return np.ascontiguousarray(values.detach().cpu() if hasattr(values, "detach") else values, np.float32)


def save_policy(
    file: str | os.PathLike[str],
    layers: Iterable[Any],
    *,
    obs_mean: ArrayLike | None = None,
    obs_std: ArrayLike | None = None,
    action_low: ArrayLike | None = None,
    action_high: ArrayLike | None = None,
) -> None:
    """Writes an MLP that takes `(observation - obs_mean) / obs_std`, has ReLU between its layers, and ends in
    a tanh that is mapped onto the action's bounds. For a discrete action, it takes the greatest output.

    Each layer is a `torch.nn.Linear`, or a weight of shape [outputs, inputs] with its bias.
    """
    pairs = [(layer.weight, layer.bias) if hasattr(layer, "weight") else layer for layer in layers]
    arrays: list[tuple[str, NDArray[np.float32]]] = []
    for i, (weight, bias) in enumerate((numbers(weight), numbers(bias)) for weight, bias in pairs):
        inputs = len(arrays[-1][1]) if arrays else weight.shape[-1]
        if bias.ndim != 1 or weight.shape != (len(bias), inputs):
            raise InvalidError(
                f"layer {i} has a weight of shape {weight.shape}, for {inputs} inputs and {bias.size} biases",
                "a weight has one row for each output",
            )
        arrays += [(f"layers.{i}.weight", weight), (f"layers.{i}.bias", bias)]
    if not arrays:
        raise InvalidError("the policy has no layers")

    widths = {"obs": arrays[0][1].shape[1], "action": len(arrays[-1][1])}
    scalers = {"obs_mean": obs_mean, "obs_std": obs_std, "action_low": action_low, "action_high": action_high}
    for name, given in scalers.items():
        if given is not None:
            values, width = numbers(given).reshape(-1), widths[name.split("_")[0]]
            if len(values) not in (1, width):
                raise InvalidError(f"`{name}` has {len(values)} values, not {width}")
            arrays.append((name, numbers(np.broadcast_to(values, width))))
    Path(file).write_bytes(_native.policy_file(arrays))
