"""Settings as Python holds them, and as TOML."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gelato import _native
from gelato.errors import InvalidError

# The names before a dot that are no stage's.
SECTIONS = ("stages", "slurm", "report")


def plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.path.abspath(value)
    if hasattr(value, "__iter__"):
        return list(value)
    raise InvalidError(f"a setting cannot be a `{type(value).__name__}`")


def labelled(value: Any) -> Any:
    """A Series whose labels are names as a dict, so that it is never read by position."""
    has_names = hasattr(value, "iloc") and value.ndim == 1 and all(isinstance(x, str) for x in value.index)
    return value.to_dict() if has_names else value


def setting(value: Any) -> Any:
    named = labelled(value)
    return plain(value) if named is value else named


def toml(value: Any, whole_file: bool = False) -> str:
    try:
        return _native.toml_text(json.dumps(value, default=setting, allow_nan=False), whole_file)
    except ValueError as error:
        raise InvalidError(f"`{value}` cannot be a setting: {error}") from None


def overrides(settings: Mapping[str, Any]) -> list[str]:
    """Each setting as `--set` takes it."""
    return [f"{name}={toml(value)}" for name, value in settings.items()]


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def merge(document: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Writes settings with names such as `penalty.k` into a pipeline file's tables."""
    for name, value in settings.items():
        *path, last = name.split(".")
        table = document
        for part in path if not path or path[0] in SECTIONS else ["stages", *path]:
            table = table.setdefault(part, {})
        table[last] = value
    return document
