"""SAC in JAX, with gelato's networks at 2 x 256, as a peer for `speed.py`. A hundred updates, with the
drawing of their batches, are one compiled call. It has no model, and prints its updates a second."""

import sys
import time
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from safetensors.numpy import load_file

BATCH, WIDTH, UPDATES = 256, 256, 100
DISCOUNT, RATE, TAU = 0.99, 1e-3, 0.02

# Arrays in nested lists and dictionaries.
Tree = Any


def network(key: Tree, inputs: int, outputs: int, normalised: bool) -> Tree:
    layers = []
    for own, (rows, cols) in zip(
        jax.random.split(key, 3), pairwise([inputs, WIDTH, WIDTH, outputs]), strict=True
    ):
        weight = jax.random.uniform(own, (rows, cols), minval=-1) / rows**0.5
        norm = {"gain": jnp.ones(cols), "shift": jnp.zeros(cols)} if normalised and cols == WIDTH else {}
        layers.append({"weight": weight, "bias": jnp.zeros(cols), **norm})
    return layers


def forward(layers: Tree, x: Tree) -> Tree:
    for layer in layers[:-1]:
        x = x @ layer["weight"] + layer["bias"]
        if "gain" in layer:
            x = jax.nn.standardize(x) * layer["gain"] + layer["shift"]
        x = jax.nn.relu(x)
    return x @ layers[-1]["weight"] + layers[-1]["bias"]


def sample(actor: Tree, states: Tree, key: Tree) -> tuple[Tree, Tree]:
    """Actions and their log-densities."""
    mean, log_std = jnp.split(forward(actor, states), 2, axis=1)
    log_std, noise = log_std.clip(-20, 2), jax.random.normal(key, mean.shape)
    u = mean + jnp.exp(log_std) * noise
    squash = 2 * (jnp.log(2) - u - jax.nn.softplus(-2 * u))
    return jnp.tanh(u), (jax.scipy.stats.norm.logpdf(noise) - log_std - squash).sum(1)


def values(critics: Tree, states: Tree, actions: Tree) -> Tree:
    pairs = jnp.concatenate([states, actions], 1)
    return jnp.stack([forward(critic, pairs)[:, 0] for critic in critics])


def with_moments(weights: Tree) -> Tree:
    zeros = jax.tree.map(jnp.zeros_like, weights)
    return {"weights": weights, "mean": zeros, "square": zeros, "count": jnp.zeros(())}


def adam(state: Tree, gradient: Tree) -> Tree:
    count = state["count"] + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state["mean"], gradient)
    square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, state["square"], gradient)

    def move(w: Tree, m: Tree, v: Tree) -> Tree:
        return w - RATE * m / (1 - 0.9**count) / (jnp.sqrt(v / (1 - 0.999**count)) + 1e-8)

    weights = jax.tree.map(move, state["weights"], mean, square)
    return {"weights": weights, "mean": mean, "square": square, "count": count}


def update(sac: Tree, data: Tree, key: Tree, moves_actor: bool) -> Tree:
    keys = jax.random.split(key, 3)
    rows = jax.random.randint(keys[0], (BATCH,), 0, len(data["rewards"]) - 1)
    states, actions, following = (
        data["observations"][rows],
        data["actions"][rows],
        data["observations"][rows + 1],
    )
    next_actions, _ = sample(sac["actor"]["weights"], following, keys[1])
    targets = data["rewards"][rows] + DISCOUNT * values(sac["targets"], following, next_actions).min(0)

    def critic_loss(critics: Tree) -> Tree:
        return ((values(critics, states, actions) - targets) ** 2).mean(1).sum()

    critics = adam(sac["critics"], jax.grad(critic_loss)(sac["critics"]["weights"]))
    slow = jax.tree.map(lambda old, new: old + TAU * (new - old), sac["targets"], critics["weights"])
    sac = {**sac, "critics": critics, "targets": slow}
    if not moves_actor:
        return sac

    def actor_loss(actor: Tree) -> tuple[Tree, Tree]:
        own, log_density = sample(actor, states, keys[2])
        value = values(critics["weights"], states, own).min(0)
        return (jnp.exp(sac["temperature"]["weights"]) * log_density - value).mean(), -log_density.mean()

    gradient, entropy = jax.grad(actor_loss, has_aux=True)(sac["actor"]["weights"])
    temperature = adam(sac["temperature"], entropy + actions.shape[1])
    return {**sac, "actor": adam(sac["actor"], gradient), "temperature": temperature}


@partial(jax.jit, static_argnames="actor_every")
def train(sac: Tree, data: Tree, key: Tree, actor_every: int) -> Tree:
    def cycle(sac: Tree, keys: Tree) -> tuple[Tree, None]:
        for i in range(actor_every):
            sac = update(sac, data, keys[i], moves_actor=i == 0)
        return sac, None

    return jax.lax.scan(cycle, sac, jax.random.split(key, (UPDATES // actor_every, actor_every)))[0]


def main() -> None:
    stored, actor_every = load_file(sys.argv[1]), int(sys.argv[2])
    data = {name: jnp.asarray(stored[name][:10_000]) for name in ["observations", "actions", "rewards"]}
    states, actions = data["observations"].shape[1], data["actions"].shape[1]
    keys = jax.random.split(jax.random.key(0), 8)
    critics = [network(key, states + actions, 1, normalised=True) for key in keys[:2]]
    sac = {
        "actor": with_moments(network(keys[2], states, 2 * actions, normalised=False)),
        "critics": with_moments(critics),
        "targets": critics,
        "temperature": with_moments(jnp.log(jnp.float32(0.1))),
    }
    seconds = []
    for key in keys[3:]:
        start = time.perf_counter()
        sac = jax.block_until_ready(train(sac, data, key, actor_every))
        seconds.append(time.perf_counter() - start)
    # The first call, which compiles, is never the fastest.
    print(UPDATES / min(seconds))


if __name__ == "__main__":
    main()
