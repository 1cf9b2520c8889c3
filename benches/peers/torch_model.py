"""gelato's latent model in PyTorch, as functions of the weights in its files."""

import torch
from torch import Tensor
from torch.nn import functional

Weights = dict[str, Tensor]


def dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}.weight"].T, weights[f"{name}.bias"][0])


def mlp(weights: Weights, name: str, x: Tensor) -> Tensor:
    for layer in range(2):
        x = dense(weights, f"{name}.layers.{layer}", x).relu()
    return dense(weights, f"{name}.output", x)


def network(weights: Weights, name: str, x: Tensor) -> Tensor:
    return dense(weights, f"model.{name}.linear", x) + mlp(weights, f"model.{name}.mlp", x)


def gaussian(weights: Weights, name: str, x: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = network(weights, name, x).chunk(2, -1)
    return mean, functional.softplus(raw - 2) + 0.01


def coupling(weights: Weights, name: str, moved: Tensor, fixed: Tensor) -> Tensor:
    log_scale, shift = network(weights, f"{name}_coupling.network", fixed).chunk(2, -1)
    return moved * log_scale.tanh().exp() + shift


def calibrated(prediction: Tensor, truth: Tensor) -> Tensor:
    return 0.5 * ((prediction - truth).square().mean(0) + 1e-6).log().sum()


def divergence(gap: Tensor, ratio: Tensor) -> Tensor:
    return (0.5 * (ratio.square() + gap.square() - 1) - ratio.log()).sum(1).mean()


def negative_elbo(
    weights: Weights, momentum: Weights, states: Tensor, actions: Tensor, rewards: Tensor, successors: Tensor
) -> Tensor:
    mean, std = gaussian(weights, "encoder.network", states)
    z = mean + std * torch.randn_like(std)
    moved = coupling(weights, "state", z, actions)
    code = torch.cat([moved, coupling(weights, "action", actions, moved)], 1)
    next_mean, next_std = gaussian(weights, "forward", code)
    target_mean, target_std = gaussian(momentum, "encoder.network", successors)
    return (
        calibrated(network(weights, "decoder", z), states)
        + calibrated(network(weights, "reward", code), rewards)
        + calibrated(network(weights, "decoder", next_mean), successors)
        + divergence((target_mean - next_mean) / next_std, target_std / next_std)
        + 0.1 * divergence(mean, std)
    )


def phi(weights: Weights, factors: Tensor, codes: Tensor) -> Tensor:
    latents = network(weights, "forward", codes).chunk(2, -1)[0]
    std = functional.softplus(mlp(weights, "variance.network.Mlp", latents) - 2)
    return torch.cat([factors[0] * network(weights, "decoder", latents), factors[1] * std], -1)
