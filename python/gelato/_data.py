"""Turning data in memory into a file that gelato reads. Equal data gives equal bytes."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gelato.errors import InvalidError

# A path, a frame, a Minari dataset, or a mapping of names to arrays.
Data = Any


@dataclass
class Contents:
    """Those of a file that is still to be written."""

    name: str
    data: bytes
    # What the data said of itself and the file cannot, as settings of `dataset`.
    settings: dict[str, Any] = field(default_factory=dict)


def as_source(data: Data) -> str | Contents:
    """What `source` would be for data that is on disk or has a published name, and otherwise its file."""
    if isinstance(data, str) and data.lower().startswith(("d4rl:", "minari:")):
        return data
    if isinstance(data, str | os.PathLike):
        return str(Path(data).expanduser().absolute())
    if hasattr(data, "iterate_episodes") and hasattr(data, "storage"):
        if list(data.episode_indices) == list(range(data.storage.total_episodes)):
            return str(Path(data.storage.data_path).absolute().parent)
        starts_elsewhere = hasattr(data.action_space, "n") and getattr(data.action_space, "start", 0) != 0
        settings = {"discrete": ["action_0"]} if starts_elsewhere else {}
        return Contents("data.npz", npz(arrays_of_minari(data)), settings)
    if isinstance(data, Mapping) and "observations" in data:
        return Contents("data.npz", npz(data))
    # pyarrow is slow to import, and the command has no use for it.
    from gelato._tables import parquet

    return Contents("data.parquet", parquet(data))


def npz(arrays: Mapping[str, ArrayLike]) -> bytes:
    def canonical(name: str) -> NDArray[Any]:
        array: Any = np.ma.asarray(arrays[name])
        if array.dtype.kind not in "biuf":
            raise InvalidError(f"`{name}` is not an array of numbers", "join the episodes into one array")
        if np.ma.is_masked(array):
            row = np.argwhere(np.atleast_1d(array.mask))[0, 0]
            raise InvalidError(
                f"row {row} of `{name}` is masked", "give a frame, whose episodes are cut around its blanks"
            )
        return np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None)

    # D4RL's `infos` and `metadata` are mappings, and no part of a step.
    kept: dict[str, Any] = {
        name: canonical(name) for name in sorted(arrays) if not isinstance(arrays[name], Mapping)
    }
    file = io.BytesIO()
    np.savez(file, **kept)
    return file.getvalue()


def arrays_of_minari(dataset: Any) -> dict[str, NDArray[Any]]:
    """The episodes that are left after a filter, which its folder does not show."""
    episodes = list(dataset.iterate_episodes())
    if not episodes or not all(
        isinstance(part, np.ndarray) for part in (episodes[0].observations, episodes[0].actions)
    ):
        raise InvalidError(
            "a filtered Minari dataset needs episodes whose observations and actions are arrays",
            "save it as a dataset of its own",
        )
    last = [np.arange(len(episode)) == len(episode) - 1 for episode in episodes]
    terminals = np.concatenate([episode.terminations for episode in episodes])
    return {
        "observations": np.concatenate([episode.observations[:-1] for episode in episodes]),
        "next_observations": np.concatenate([episode.observations[1:] for episode in episodes]),
        "actions": np.concatenate([episode.actions for episode in episodes]),
        "rewards": np.concatenate([episode.rewards for episode in episodes]),
        "terminals": terminals,
        "timeouts": np.concatenate(last) & ~terminals,
    }
