"""Turning data in memory into a file that gelato reads. Equal data gives equal bytes."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gelato import _native
from gelato.errors import InvalidError

# A path, a pandas or Polars frame, a Minari dataset, or a mapping of names to arrays.
Data = Any
Column = NDArray[np.float64] | list[str | None]


@dataclass
class Contents:
    """Those of a file that is still to be written."""

    name: str
    data: bytes


def as_source(data: Data) -> str | Contents:
    """What `source` would be for data that is on disk or has a published name, and otherwise its file."""
    if isinstance(data, str) and data.lower().startswith(("d4rl:", "minari:")):
        return data
    if isinstance(data, str | os.PathLike):
        return str(Path(data).expanduser().absolute())
    if hasattr(data, "iterate_episodes") and hasattr(data, "storage"):
        if list(data.episode_indices) == list(range(data.storage.total_episodes)):
            return str(Path(data.storage.data_path).absolute().parent)
        data = arrays_of_minari(data)
    if isinstance(data, Mapping) and "observations" in data:
        return Contents("data.npz", npz(data))
    return Contents("data.parquet", _native.parquet(table(data)))


def npz(arrays: Mapping[str, ArrayLike]) -> bytes:
    def canonical(values: ArrayLike) -> NDArray[Any]:
        array = np.asarray(values)
        return np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None)

    # D4RL's `infos` and `metadata` are mappings, and no part of a step.
    kept: dict[str, Any] = {
        name: canonical(arrays[name]) for name in sorted(arrays) if not isinstance(arrays[name], Mapping)
    }
    if wrong := [name for name, array in kept.items() if array.dtype.kind not in "biuf"]:
        raise InvalidError(f"`{wrong[0]}` is not an array of numbers", "join the episodes into one array")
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


def is_table(data: Data) -> bool:
    return (
        isinstance(data, Mapping)
        or hasattr(data, "columns")
        or bool(getattr(getattr(data, "dtype", None), "names", None))
    )


def table(data: Data) -> list[tuple[str, Column]]:
    columns = [part for name, values, blanks in raw_columns(data) for part in converted(name, values, blanks)]
    if not columns or not len(columns[0][1]):
        raise InvalidError("the data has no rows")
    if repeated := [name for name, count in Counter(name for name, _ in columns).items() if count > 1]:
        raise InvalidError(f"the data has several columns called `{repeated[0]}`")
    for name, values in columns:
        if len(values) != len(columns[0][1]):
            raise InvalidError(
                f"`{name}` has {len(values)} rows, and `{columns[0][0]}` has {len(columns[0][1])}"
            )
    return columns


def raw_columns(data: Data) -> Iterator[tuple[str, NDArray[Any], NDArray[np.bool_] | None]]:
    """Each column's name and values, and which of those its library counts as missing."""
    if hasattr(data, "reset_index") and hasattr(data, "columns"):
        # An index of times or with a name is data. One that only counts the rows is not.
        if data.index.dtype.kind in "Mm" and data.index.name is None:
            data = data.rename_axis("time")
        if any(name is not None and name not in data.columns for name in data.index.names):
            data = data.reset_index()
        yield from ((str(name), own.to_numpy(), own.isna().to_numpy()) for name, own in data.items())
    elif hasattr(data, "collect_schema"):
        yield from ((own.name, own.to_numpy(), own.is_null().to_numpy()) for own in data.lazy().collect())
    elif is_table(data) and not hasattr(data, "columns"):
        names = data if isinstance(data, Mapping) else data.dtype.names
        yield from ((str(name), np.atleast_1d(data[name]), None) for name in names)
    else:
        raise InvalidError(
            f"data cannot be given as a `{type(data).__name__}`",
            "give a path, a pandas or Polars frame, a Minari dataset, or a dict such as "
            '`{"observations": …, "actions": …, "rewards": …, "terminals": …}`',
        )


def converted(name: str, values: NDArray[Any], blanks: NDArray[np.bool_] | None) -> list[tuple[str, Column]]:
    """A column as numbers or as texts. One of vectors becomes several."""
    if values.dtype == object and isinstance(values[0] if len(values) else None, np.ndarray | list):
        if len({np.shape(cell) for cell in values}) > 1:
            raise InvalidError(f"the vectors in `{name}` differ in length")
        values = np.stack(list(values))
    if values.ndim > 1:
        parts = values.reshape(len(values), -1).T
        return [column for i, part in enumerate(parts) for column in converted(f"{name}_{i}", part, None)]
    match values.dtype.kind:
        case "b" | "i" | "u" | "f":
            return [(name, np.ascontiguousarray(values, np.float64))]
        case "m":
            return [(name, values / np.timedelta64(1, "s"))]
        case "M":
            texts = np.datetime_as_string(values, unit="us").tolist()
            return [(name, [None if text == "NaT" else text.removesuffix(".000000") for text in texts])]
    cells = values.tolist() if blanks is None else np.where(blanks, np.array(None), values).tolist()
    if all(cell is None or isinstance(cell, Real | Decimal) for cell in cells):
        return [(name, np.array([np.nan if cell is None else float(cell) for cell in cells]))]
    return [(name, [None if cell is None else str(cell) for cell in cells])]


def rows_of(data: ArrayLike | Data, names: list[str] | None) -> tuple[NDArray[np.float32], bool]:
    """An array with a row for each step, and whether one row alone was given. Columns go by name."""
    if is_table(data) and names is not None:
        columns = dict(table(data))
        if missing := [name for name in names if name not in columns]:
            raise InvalidError(
                f"the data has no column `{missing[0]}`",
                f"the inputs are {names}; `score` builds history and derived observations from logs",
            )
        data = [columns[name] for name in names]
        return np.ascontiguousarray(np.transpose(np.array(data, np.float32))), False
    array = np.asarray(data, np.float32)
    if array.ndim > 2:
        raise InvalidError(f"the array has the shape {array.shape}", "give one row for each step")
    # Several numbers cannot be one row of a single column.
    if array.ndim == 1 and names is not None and len(names) == 1 and len(array) != 1:
        array = array[:, None]
    return np.ascontiguousarray(np.atleast_2d(array)), array.ndim < 2
