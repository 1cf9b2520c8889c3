"""Acting, scoring and exporting, as a run's result and a saved one both do."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gelato import _native
from gelato._columns import Columns, lacks, matrix
from gelato._data import Contents, Data, as_source
from gelato.errors import Error

Scores = dict[str, NDArray[Any]]


def actions(
    policy: _native.Policy | _native.Saved, observations: Data, score: Callable[[Data], Scores]
) -> NDArray[Any]:
    """`score` follows a log with this policy, which a regulator needs for a frame that lacks its past."""
    about = json.loads(policy.description())
    if about.get("regulates") and lacks(observations, about["obs_columns"][-1]):
        followed = score(observations)
        return np.stack([followed[f"policy_{name}"] for name in about["action_columns"]], 1, dtype=np.float32)
    if about:
        rows, is_single = Columns(about["obs_columns"], about["schema"]).read(observations)
        chosen = Columns(about["action_columns"], about["schema"]).worded(policy.act(rows))
    else:
        # A policy that was trained online has no names for its columns.
        chosen, is_single = policy.act(matrix(observations)), np.ndim(observations) < 2
    return chosen.reshape(-1) if is_single else chosen


def score_column(name: str, cells: list[Any]) -> NDArray[Any]:
    has_words = any(isinstance(cell, str) for cell in cells)
    return np.array(cells, None if name == "time" else object if has_words else float)


def scores(data: Data, score_file: Callable[[Path], str]) -> Scores:
    source = as_source(data)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, source.name) if isinstance(source, Contents) else Path(source)
        if isinstance(source, Contents):
            path.write_bytes(source.data)
        columns = json.loads(score_file(path))
    return {name: score_column(name, cells) for name, cells in columns.items()}


@contextmanager
def options_as_keywords() -> Iterator[None]:
    """Words the command's option in an error as a method takes it."""

    def in_python(text: str) -> str:
        return re.sub(r"`--candidate ([^`]+)`", r'`candidate="\1"`', text)

    try:
        yield
    except Error as error:
        hint = error.hint and in_python(error.hint)
        raise type(error)(in_python(error.message), hint, error.place) from None
