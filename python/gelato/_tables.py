"""Any library's table as Arrow, so that it is read as its Parquet file would be."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gelato import _native
from gelato._data import Data
from gelato.errors import InvalidError


def parquet(data: Data) -> bytes:
    table = arrow(data)
    if not table.num_rows:
        raise InvalidError("the data has no rows")
    file = io.BytesIO()
    try:
        pq.write_table(table, file)
    except pa.ArrowException as error:
        raise InvalidError(f"the data cannot be written as Parquet: {error}") from None
    return file.getvalue()


def arrow(data: Data) -> pa.Table:
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return of_pandas(data)
    if hasattr(data, "collect_schema"):
        return data.lazy().collect().to_arrow()
    if hasattr(data, "iloc"):
        return of_columns((name, [cell]) for name, cell in data.items())
    if isinstance(data, Mapping):
        return of_columns(data.items())
    if hasattr(data, "_asdict"):
        return of_columns((name, [cell]) for name, cell in data._asdict().items())
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return of_columns((name, data[name]) for name in names)
    if hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    raise InvalidError(
        f"data cannot be given as a `{type(data).__name__}`",
        "give a path, a pandas, Polars or Arrow table, a Minari dataset, or a dict such as "
        '`{"observations": …, "actions": …, "rewards": …, "terminals": …}`',
    )


def of_pandas(frame: Any) -> pa.Table:
    """An index follows the columns, under the names that pandas' own Parquet files give it."""
    columns, index = list(frame.items()), frame.index
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        if name is None and hasattr(values, "freq") and index.nlevels == 1:
            name = "time"
        if name is not None and name not in frame.columns:
            columns.append((name, values))
        elif type(index).__name__ != "RangeIndex":
            columns.append((f"__index_level_{level}__", values))
    return of_columns(columns)


def of_columns(given: Iterable[tuple[Any, Any]]) -> pa.Table:
    columns = [part for name, values in given for part in converted(str(name), values)]
    if repeated := [name for name, count in Counter(name for name, _ in columns).items() if count > 1]:
        raise InvalidError(f"the data has several columns called `{repeated[0]}`")
    for name, values in columns:
        if len(values) != len(columns[0][1]):
            raise InvalidError(
                f"`{name}` has {len(values)} rows, and `{columns[0][0]}` has {len(columns[0][1])}"
            )
    return pa.table(dict(columns))


def converted(name: str, values: Any) -> Iterator[tuple[str, pa.Array]]:
    """A column as Arrow. One of vectors becomes several."""
    if hasattr(values, "to_arrow"):
        yield name, values.to_arrow()
        return
    kind = str(getattr(values, "dtype", "object"))
    if kind.startswith("period"):
        values = getattr(values, "array", values).to_timestamp()
    elif kind == "category" and hasattr(values.dtype.categories, "closed"):
        # The bins of `pandas.cut` are words.
        values = getattr(values, "array", values).rename_categories(str)
    elif kind.startswith("Sparse") or isinstance(values, np.generic):
        values = np.atleast_1d(values)
    elif isinstance(values, np.ndarray):
        values = values.reshape(1) if values.ndim == 0 else values
    elif isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]

    if kind == "object" and getattr(values, "ndim", 1) == 1:
        values = stacked(name, values)
    if getattr(values, "ndim", 1) > 1:
        parts = np.ma.asarray(values).reshape(len(values), int(np.prod(values.shape[1:]))).T
        for i, part in enumerate(parts):
            yield from converted(f"{name}_{i}", part)
    else:
        yield name, array(values)


def stacked(name: str, cells: Any) -> Any:
    """Cells that are each a vector of numbers as one array. Any others stay as they are."""
    first = next(iter(cells), None)
    if not isinstance(first, np.ndarray | list) or not len(first) or isinstance(first[0], str | Mapping):
        return cells
    vectors = [cell for cell in cells if isinstance(cell, np.ndarray | list)]
    if len({np.shape(vector) for vector in vectors}) > 1:
        raise InvalidError(f"the vectors in `{name}` differ in length")
    return np.ma.stack(vectors) if len(vectors) == len(cells) else cells


def array(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray):
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        # Arrow has no unit that is longer than a second.
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "D", "h", "m"):
            values = values.astype(f"{values.dtype.kind}8[s]")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        # Cells of several types, such as numbers with a "Bad" among them, are read as a CSV's are.
        blanks = values.isna() if hasattr(values, "isna") else [is_blank(cell) for cell in values]
        cells = [None if blank else str(cell) for cell, blank in zip(values, blanks, strict=True)]
        return pa.array(cells, pa.string())


def is_blank(cell: Any) -> bool:
    return cell is None or cell is np.ma.masked or (isinstance(cell, float | np.floating) and cell != cell)


class Cells:
    """A table's columns by their names. Vectors and structs are spread out, as the reader spreads them."""

    def __init__(self, data: Data) -> None:
        table = arrow(data)
        self._columns: dict[str, pa.Array] = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            self._spread(name, column.combine_chunks())

    def _spread(self, name: str, column: pa.Array) -> None:
        if pa.types.is_dictionary(column.type):
            self._columns[name] = column.dictionary_decode()
        elif pa.types.is_struct(column.type):
            for field, member in zip(column.type, column.flatten(), strict=True):
                self._spread(f"{name}_{field.name}", member)
        elif hasattr(column, "value_lengths"):
            lengths = column.value_lengths().drop_null().unique().to_pylist()
            for i in range(lengths[0] if len(lengths) == 1 else 0):
                self._spread(f"{name}_{i}", pc.list_element(column, i))
        else:
            self._columns[name] = column

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def has_numbers(self, name: str) -> bool:
        kind = self._columns[name].type
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))

    def values(self, name: str) -> list[Any]:
        return list(self._columns[name].to_pylist())

    def numbers(self, name: str) -> NDArray[np.float32]:
        """A blank is NaN, a duration is in seconds, and `on` or `yes` is 1."""
        column = self._columns[name]
        if column.type in (pa.string(), pa.large_string(), pa.string_view()):
            texts = [text or "" for text in column.to_pylist()]
            numbers = {text: _native.number(text) for text in dict.fromkeys(texts)}
            if words := [text for text, number in numbers.items() if number is None]:
                row = texts.index(words[0])
                raise InvalidError(f"`{name}` does not hold numbers: row {row} is `{words[0]}`")
            return np.array([numbers[text] for text in texts], np.float32)
        if pa.types.is_duration(column.type):
            return np.asarray(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), np.float32)
        try:
            return np.asarray(column.cast(pa.float64(), safe=False), np.float32)
        except pa.ArrowException as error:
            raise InvalidError(f"`{name}` does not hold numbers: {error}") from None
