"""An observation of a Dict space, as the columns that a Minari dataset gives its members."""

import math
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np

from gelato.errors import InvalidError


def leaves(value: Any, numbers: Container[str], name: str = "") -> Iterator[tuple[str, Any]]:
    """Each member that is no Dict or Tuple, with its keys joined by `_`. A tuple under the name of one
    of the `numbers` is a column."""
    if isinstance(value, Mapping) or (isinstance(value, tuple) and name not in numbers):
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(member, numbers, f"{name}_{key}" if name else str(key))
    else:
        yield name, value


def spread(data: Mapping[Any, Any], names: list[str]) -> tuple[dict[str, Any], bool] | None:
    """Its columns, and whether it is a single observation. `None` unless it has all of `names`, and is
    more than a dict of columns already."""
    columns: dict[str, Any] = {}
    are_single, is_flat = set(), True
    # The names of each number: one for an amount, and one for each value of a choice, as in `gear=2`.
    numbers: dict[str, list[str]] = {}
    for name in names:
        numbers.setdefault(re.sub(r"=-?\d+$", "", name), []).append(name)
    for key, value in leaves(data, numbers):
        own = [key] if key in numbers else []
        while key not in numbers and f"{key}_{len(own)}" in numbers:
            own.append(f"{key}_{len(own)}")
        if not own:
            continue
        try:
            array = np.ma.asarray(value, np.float32).filled(np.nan)
        except (TypeError, ValueError):
            return None
        is_batch = array.ndim > 1 and math.prod(array.shape[1:]) == len(own)
        is_single = not is_batch and array.size == len(own)
        if not (is_batch or is_single or (array.ndim == 1 and len(own) == 1)):
            raise InvalidError(f"`{key}` has the shape {array.shape}, and {len(own)} numbers in the logs")
        are_single.add(is_single)
        is_flat &= key in data and key in names and array.ndim <= 1
        for number, values in zip(own, array.reshape(-1, len(own)).T, strict=True):
            columns |= choices(number, values, numbers[number])
    return None if is_flat or len(columns) < len(names) else (columns, are_single == {True})


def choices(number: str, values: Any, names: list[str]) -> dict[str, Any]:
    """An amount as it is, or a choice as a column of 0 and 1 for each of its values."""
    if names == [number]:
        return {number: values}
    levels = [int(name.rpartition("=")[2]) for name in names]
    if len(unknown := values[~np.isin(values, levels)]):
        raise InvalidError(f"`{number}` is {unknown[0]:g}, which is none of its choices {levels}")
    return {name: (values == level).astype(np.float32) for name, level in zip(names, levels, strict=True)}
