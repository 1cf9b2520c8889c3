"""Observations and actions, between a user's tables and words and the numbers that a network takes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gelato import _native
from gelato._data import Data
from gelato._members import spread
from gelato.errors import InvalidError

Array = NDArray[np.float32]
# What follows the name of a column in that of its past value.
LAG = re.compile(r"(\[t-\d+\])?$")


def is_series(data: Data) -> bool:
    """Whether it is pandas' or Polars'."""
    return hasattr(data, "to_frame") and hasattr(data, "name")


def is_table(data: Data) -> bool:
    has_fields = bool(getattr(getattr(data, "dtype", None), "names", None))
    return isinstance(data, Mapping) or hasattr(data, "columns") or has_fields


def lacks(data: Data, column: str) -> bool:
    """Whether it is a table without that column."""
    from gelato._tables import Cells

    return is_table(data) and not is_series(data) and column not in Cells(data)


def matrix(data: Any) -> Array:
    """Numbers by their position, with a row for each step. One that is masked is NaN."""
    try:
        array = np.ma.asarray(data, np.float32).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"the array is not one of numbers: {error}") from None
    if array.ndim > 2:
        raise InvalidError(f"the array has the shape {array.shape}", "give one row for each step")
    return np.ascontiguousarray(np.atleast_2d(array))


def places(name: str, cells: list[Any], words: list[str]) -> Array:
    """The place of each cell among a column's words. A blank has NaN."""
    known = {word.lower(): float(place) for place, word in enumerate(words)}

    def place(row: int, cell: Any) -> float:
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else "" if cell is None else str(cell)
        text = text.strip().lower()
        # A column of whole numbers with a blank holds floats.
        text = text if text in known else text.removesuffix(".0")
        if text and text not in known:
            raise InvalidError(
                f"row {row} of `{name}` is `{cell}`, which the logs never have",
                f"they have `{'`, `'.join(words)}`",
            )
        return known.get(text, np.nan)

    return np.array([place(row, cell) for row, cell in enumerate(cells)], np.float32)


class Columns:
    """The observations or the actions of a dataset, in order."""

    def __init__(self, names: list[str], schema: Mapping[str, Any]) -> None:
        self.names = names
        logged = {column["name"]: column for column in schema["columns"]}
        # The words of each column of text, by its name.
        self.words: dict[str, list[str]] = {}
        # The column of text and the word that each 0/1 observation stands for.
        self.categories: dict[str, tuple[str, str]] = {}
        for name in names:
            now = name if name in logged else LAG.sub("", name)
            if labels := logged[now].get("labels"):
                self.words[name] = labels
            if category := logged[now].get("category"):
                source = category["column"] + name.removeprefix(now)
                self.categories[name] = (source, category["word"])
                self.words.setdefault(source, []).append(category["word"])

    def read(self, data: Data) -> tuple[Array, bool]:
        """A row for each step, and whether one row alone was given. Whatever has names is read by them."""
        if is_series(data):
            return self._of_series(data)
        if isinstance(data, Mapping) and not self.words and (members := spread(data, self.names)):
            return self._by_name(members[0]), members[1]
        if is_table(data) or hasattr(data, "_asdict"):
            return self._by_name(data), hasattr(data, "_asdict")
        return self._by_position(data)

    def worded(self, rows: Array) -> NDArray[Any]:
        """The same rows, with words in the columns that were logged as words."""
        if not any(name in self.words for name in self.names):
            return rows
        cells = rows.astype(object)
        for col, name in enumerate(self.names):
            if name in self.words:
                cells[:, col] = [self.words[name][round(level)] for level in rows[:, col]]
        return cells

    def _of_series(self, series: Any) -> tuple[Array, bool]:
        """A Series is a frame's row, whose labels name the columns, or else one of its columns."""
        wanted, labels = {*self.names, *self.words}, getattr(series, "index", [])
        has_names = series.name not in wanted and any(isinstance(label, str) for label in labels)
        if has_names or (len(wanted) > 1 and wanted <= set(map(str, labels))):
            return self._by_name(series), True
        if isinstance(series.name, str) and series.name:
            return self._by_name({series.name: series}), len(series) == 1
        return self._by_position(series.to_numpy())

    def _by_position(self, data: Any) -> tuple[Array, bool]:
        has_words = any(name in self.words for name in self.names)
        array = np.ma.asarray(data, object) if has_words else data
        # Several values cannot be one row of a single column.
        if len(self.names) == 1 and np.ndim(array) == 1 and len(array) != 1:
            array = np.ma.asarray(array)[:, None]
        is_single = np.ndim(array) < 2
        if has_words and array.dtype == object:
            array = np.ma.atleast_2d(array).copy()
            for col, name in enumerate(self.names[: array.shape[1]]):
                if name in self.words and any(isinstance(cell, str) for cell in array[:, col]):
                    array[:, col] = places(name, array[:, col].tolist(), self.words[name])
        return matrix(array), is_single

    def _by_name(self, data: Data) -> Array:
        # pyarrow is slow to import, and the command has no use for it.
        from gelato._tables import Cells

        cells = Cells(data)

        def has_levels(name: str) -> bool:
            """Numbers stand for an action's levels, unless its words are numbers themselves."""
            is_worded = not any(
                word[-1].isdigit() and _native.number(word) is not None for word in self.words[name]
            )
            return name in self.names and is_worded and cells.has_numbers(name)

        coded = {
            name: places(name, cells.values(name), words)
            for name, words in self.words.items()
            if name in cells and not has_levels(name)
        }

        def column(name: str) -> Array:
            source, word = self.categories.get(name, (name, None))
            if source in coded:
                found = coded[source]
                is_word = found if word is None else found == self.words[source].index(word)
                return np.where(np.isnan(found), found, is_word)
            if name not in cells:
                raise InvalidError(
                    f"the data has no column `{source}`",
                    f"the inputs are {self.names}; `score` builds history and derived observations from "
                    "logs, and an array is read by position",
                )
            return cells.numbers(name)

        return matrix(np.stack([column(name) for name in self.names], axis=1))
