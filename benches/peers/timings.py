"""The peers' side of `speed.py`, which runs this in an environment of its own, on one core. It prints
JSON."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file

from peers.torch_model import Weights, negative_elbo, phi


def seconds(work: Callable[[], Any], calls: int = 1, tries: int = 3) -> float:
    """The least time that a call took, as the mean of several in a row."""

    def once() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls

    return min(once() for _ in range(tries))


def weights(*files: str) -> Weights:
    return {name: torch.from_numpy(array) for file in files for name, array in load_file(file).items()}


def sac(dataset: str) -> float:
    """Updates a second of d3rlpy's SAC, on a batch that is already in memory."""
    import d3rlpy

    data = {name: array[:10_000] for name, array in load_file(dataset).items()}
    ends = (np.arange(10_000) % 1000 == 999).astype(np.float32)
    logs = d3rlpy.dataset.MDPDataset(data["observations"], data["actions"], data["rewards"], ends)
    algorithm = d3rlpy.algos.SACConfig(batch_size=256).create(device=False)
    algorithm.build_with_dataset(logs)
    batch = logs.sample_transition_batch(256)
    return 1 / seconds(lambda: algorithm.update(batch), calls=100)


def model(dataset: str, file: str) -> float:
    """Steps a second of phase 1."""
    data, live = weights(dataset), {name: array.requires_grad_() for name, array in weights(file).items()}
    momentum = {name: array.detach().clone() for name, array in live.items() if ".encoder." in name}
    states = (data["observations"] - data["observations"].mean(0)) / data["observations"].std(0)
    adam = torch.optim.Adam(live.values(), 1e-4, fused=True)

    def step() -> None:
        rows = torch.randint(len(states) - 1, (128,))
        batch = states[rows], data["actions"][rows], data["rewards"][rows, None], states[rows + 1]
        adam.zero_grad()
        negative_elbo(live, momentum, *batch).backward()
        torch.nn.utils.clip_grad_norm_(live.values(), 100, foreach=True)
        adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(list(momentum.values()), [live[name] for name in momentum], 0.01)

    return 1 / seconds(step, calls=300)


def search(embed: str, ours: str) -> dict[str, Any]:
    """Our recall at each size, and on all the codes faiss's best time for at least that recall."""
    import faiss

    codes, found = load_file(embed)["codes"], load_file(ours)
    queries, sample, figures = found["queries"], slice(None, None, 5), {}
    for stride in [16, 4, 1]:
        truth = faiss.knn(queries[sample], codes[::stride], 20)[1]

        def recall(rows: np.ndarray, truth: np.ndarray = truth) -> float:
            return float((rows[sample, :, None] == truth[:, None]).any(2).mean())

        figures[str(stride)] = {"rows": len(codes[::stride]), "recall": recall(found[f"found.{stride}"])}
    best = []
    for lists in [int(factor * len(codes) ** 0.5) for factor in [1, 2, 4]]:
        index = faiss.index_factory(codes.shape[1], f"IVF{lists},Flat")
        index.cp.max_points_per_centroid = 64
        index.train(codes)
        index.add(codes)
        while recall(index.search(queries, 20)[1]) < figures["1"]["recall"]:
            index.nprobe += 1
        best.append((seconds(partial(index.search, queries, 20)), lists, index.nprobe))
    return {**figures, "faiss": min(best)}


def geodesics(model: str, variance: str, ours: str) -> dict[str, Any]:
    """stochman's time with its own defaults, and our curves' lengths as shares of its curves'."""
    from stochman.manifold import EmbeddedManifold

    networks, solved = weights(model, variance), weights(ours)

    def embed(points: torch.Tensor) -> torch.Tensor:
        return phi(networks, solved["factors"], points)

    manifold = type("Surface", (EmbeddedManifold,), {"embed": staticmethod(embed)})()
    figures = {}
    for name in ["near", "far"]:
        points, start = solved[name].transpose(0, 1), time.perf_counter()
        curves, _ = manifold.connecting_geodesic(points[:, 0], points[:, -1])
        took = time.perf_counter() - start
        lengths = [
            embed(x).diff(dim=1).norm(dim=2).sum(1) for x in [points, curves(torch.linspace(0, 1, 65))]
        ]
        ratios = (lengths[0] / lengths[1]).detach().numpy()
        figures[name] = {"seconds": took, "ratios": np.quantile(ratios, [0, 0.5, 1]).tolist()}
    return figures


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
