"""Writes seeded random frames as CSV, Parquet and workbooks, and prints what each should be read as."""

import json
import sys
from decimal import Decimal
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

CASES = 60
START = pd.Timestamp("2025-03-29 23:00")
WORDS = np.array(["business", "crème", "Family", "none", "off"])

# Each gives the times of some counts, and the seconds from one to the next.
TIMES = [
    lambda n: (START + pd.to_timedelta(10 * n, unit="s"), 10),
    lambda n: (START.tz_localize("Europe/Paris") + pd.to_timedelta(15 * n, unit="min"), 900),
    lambda n: (pd.Index((START + pd.to_timedelta(n, unit="D")).date), 86_400),
    lambda n: (pd.to_timedelta(5 * n, unit="h"), 18_000),
    lambda n: (pd.PeriodIndex(START + pd.to_timedelta(n, unit="min"), freq="min"), 60),
    lambda n: (pd.PeriodIndex(START + pd.to_timedelta(7 * n, unit="D"), freq="W"), 604_800),
    lambda n: (pd.PeriodIndex([pd.Period("2024-01", "M") + count for count in n]), None),
    lambda n: (pd.PeriodIndex([pd.Period("2024Q1") + count for count in n]), None),
]


def observation(rng, rows):
    """A column, and the observations that it gives under their names' endings."""
    whole = rng.integers(-999, 999, rows)
    words = WORDS[rng.permutation(rows) % len(WORDS)]
    spread = {f"={word}": words == word for word in WORDS}
    return [
        (whole / 100, {"": whole / 100}),
        ((whole / 100).astype(np.float32), {"": whole / 100}),
        (pd.array(whole, "Int16"), {"": whole}),
        ([Decimal(int(one)) / 100 for one in whole], {"": whole / 100}),
        (whole > 0, {"": whole > 0}),
        (pd.to_timedelta(whole * 250, unit="s"), {"": whole * 250}),
        (words, spread),
        (pd.Categorical(words, [*WORDS[::-1], "unused"]), spread),
    ][rng.integers(8)]


def workbook(frame, path):
    def cell(value):
        if isinstance(value, pd.Timestamp) and value.tz:
            return value.tz_convert(None)
        if isinstance(value, pd.Period):
            return value.start_time
        if isinstance(value, np.float32):
            return float(str(value))
        return str(value) if isinstance(value, int | np.integer) and value > 2**53 else value

    book = openpyxl.Workbook()
    columns = [frame.index, *(frame[name].array for name in frame)]
    book.active.append([frame.index.name, *frame])
    for row in zip(*columns, strict=True):
        book.active.append([cell(value.item() if isinstance(value, np.bool_) else value) for value in row])
    book.save(path)


def case(seed, folder):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(12, 20, 3)
    rows = lengths.sum()
    episodes = np.repeat(np.arange(3), lengths)
    times, step = TIMES[seed % len(TIMES)](np.arange(rows))
    ids = [episodes, episodes + 2**60, np.array(["a", "b", "c"])[episodes]][rng.integers(3)]
    level, offers = rng.integers(0, 999, rows) / 10, rng.permutation(rows) % 3
    frame = pd.DataFrame({"episode": ids, "level": level.astype([np.float32, float][rng.integers(2)])})
    observed = {"level": level}
    for name in "xyz":
        frame[name], parts = observation(rng, rows)
        observed |= {name + ending: values for ending, values in parts.items()}
    frame["offer"] = [offers, np.array(["basic", "gold", "plus"])[offers]][rng.integers(2)]
    frame["mode"] = np.where(np.arange(rows) == 3, "purge", "auto")
    frame.loc[rows - 4, "level"] = np.nan
    frame = frame.set_axis(times.rename([None, "time"][rng.integers(2)]))

    folder.mkdir()
    frame.to_csv(folder / "plain.csv")
    frame.to_csv(folder / "windows.csv", sep=";", encoding="cp1252", lineterminator="\r\n")
    frame.to_parquet(folder / "plain.parquet")
    table = pa.Table.from_pandas(frame)
    binary = table.set_column(table.column_names.index("mode"), "mode", table["mode"].cast(pa.binary()))
    pyarrow.parquet.write_table(binary, folder / "binary.parquet", row_group_size=7)
    workbook(frame, folder / "plain.xlsx")

    kept = np.isin(np.arange(rows), [3, rows - 4], invert=True)
    return {
        "names": list(observed),
        "observations": np.array(list(observed.values()), float).T[kept].ravel().tolist(),
        "actions": offers[kept].tolist(),
        "rewards": (level - 50)[kept].tolist(),
        "time_step": step,
    }


def runs(folder):
    """Runs that `concat` has put under an index with no names."""
    rng = np.random.default_rng(0)
    parts = [pd.DataFrame({"temp": rng.random(9), "valve": rng.random(9)}) for _ in range(4)]
    frame = pd.concat(parts, keys=["a", "b", "c", "d"])
    folder.mkdir()
    frame.to_csv(folder / "runs.csv")
    frame.to_parquet(folder / "runs.parquet")
    frame.to_excel(folder / "runs.xlsx")


def spreadsheet(path):
    """Hours past 48 in a clock's format, `#N/A` for no change, and decimal commas in text among numbers."""
    book = openpyxl.Workbook()
    book.active.append(["time", "temp", "valve"])
    for row in range(10):
        book.active.append([row / 2, 60.125 + row, ["#N/A", f"{row},5", 1.125][(row + 1) % 3]])
        book.active.cell(row + 2, 1).number_format = "h:mm:ss"
    book.save(path)


def swollen(path):
    """Its cells share one long text, and so hold 17 GB."""
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    rows = ("<row>" + '<c t="s"><v>0</v></c>' * 17 + "</row>") * 1000
    parts = {
        "xl/sharedStrings.xml": f'<sst xmlns="{main}"><si><t>{"x" * 1_000_000}</t></si></sst>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>',
    }
    with ZipFile(path.with_name("typed.xlsx")) as small, ZipFile(path, "w", ZIP_DEFLATED) as large:
        for name, contents in ({name: small.read(name) for name in small.namelist()} | parts).items():
            large.writestr(name, contents)


root = Path(sys.argv[1])
runs(root / "runs")
spreadsheet(root / "typed.xlsx")
swollen(root / "swollen.xlsx")
print(json.dumps([case(seed, root / str(seed)) for seed in range(CASES)]))
