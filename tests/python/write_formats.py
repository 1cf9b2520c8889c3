"""Writes one small dataset in every way that h5py, NumPy, pandas and Minari can, into a folder.

Files in `flat/` store no successors, and files in `full/` do. Within each, all must read alike.
"""

import gzip
import json
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

LENGTHS = [40, 1, 25, 3, 2, 2, 2, 2, 2, 2, 7, 30]
OBS_DIM = 12

rng = np.random.default_rng(0)


def draw(*shape):
    """Multiples of 1/16, which every width of float holds exactly."""
    return rng.integers(-64, 64, shape) / 16


episodes = [
    {
        "observations": draw(length + 1, OBS_DIM),
        "actions": draw(length, 2),
        "rewards": draw(length),
        "terminations": (np.arange(length) == length - 1) & (i % 2 == 0),
        "truncations": (np.arange(length) == length - 1) & (i % 2 == 1),
    }
    for i, length in enumerate(LENGTHS)
]
flat = {
    "observations": np.concatenate([episode["observations"][:-1] for episode in episodes]),
    "actions": np.concatenate([episode["actions"] for episode in episodes]),
    "rewards": np.concatenate([episode["rewards"] for episode in episodes]),
    "terminals": np.concatenate([episode["terminations"] for episode in episodes]),
    "timeouts": np.concatenate([episode["truncations"] for episode in episodes]),
}
full = flat | {"next_observations": np.concatenate([episode["observations"][1:] for episode in episodes])}


def hdf5(path, arrays, dtype=None, libver=None, **options):
    with h5py.File(path, "w", libver=libver) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.astype(dtype or array.dtype), **options)


def frame(arrays):
    stems = {"observations": "obs", "actions": "action", "next_observations": "next_obs"}
    columns = {}
    for name, array in arrays.items():
        if name in stems:
            columns |= {f"{stems[name]}_{i}": column for i, column in enumerate(array.T)}
        else:
            columns[name.removesuffix("s")] = array
    return pd.DataFrame(columns)


def archives(folder, arrays):
    hdf5(folder / "plain.h5", arrays)
    hdf5(folder / "gzip.h5", arrays, "f4", compression="gzip", shuffle=True, fletcher32=True)
    hdf5(folder / "lzf.h5", arrays, compression="lzf")
    hdf5(folder / "lzf-shuffled.h5", arrays, compression="lzf", shuffle=True, fletcher32=True)
    hdf5(folder / "latest.h5", arrays, libver="latest")
    hdf5(folder / "latest-lzf.h5", arrays, libver="latest", compression="lzf")
    for dtype in ["<f2", ">f2", ">f4", ">f8"]:
        hdf5(folder / f"{'big' if dtype[0] == '>' else 'little'}-{dtype[1:]}.hdf5", arrays, dtype)
    with h5py.File(folder / "latest-growing.h5", "w", libver="latest") as file:
        for name, array in arrays.items():
            chunks, room = (16, 2)[: array.ndim], (None, *array.shape[1:])
            file.create_dataset(name, data=array, chunks=chunks, maxshape=room, compression="gzip")
    np.savez(folder / "plain.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    np.savez(folder / "fortran.npz", **{name: np.asfortranarray(a, ">f4") for name, a in arrays.items()})
    np.savez(folder / "half.npz", **{name.upper(): a.astype("f2") for name, a in arrays.items()})


def tables(folder, arrays):
    table = frame(arrays)
    table.to_csv(folder / "indexed.csv")
    table[sorted(table.columns)].to_csv(folder / "sorted.tsv", sep="\t", index=False)
    table.to_csv(folder / "german.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    table.to_csv(folder / "unicode.txt", sep="\t", encoding="utf-16", index=False)
    spelt = table.rename(columns={"terminal": "done", "timeout": "truncated"})
    spelt["done"] |= spelt["truncated"]
    spelt.rename(columns=lambda name: name.replace("obs_", "State ").title()).to_csv(folder / "spelt.csv")
    header, *rows = table.to_csv(index=False).upper().splitlines()
    commas = "," * header.count(",")
    lines = [f"Line 3, exported on Monday{commas[1:]}", "", header, *rows[:5], commas, "", *rows[5:], commas]
    (folder / "titled.csv").write_text("\n".join(lines))
    numbered = table.drop(columns="timeout").assign(episode=np.repeat(range(len(LENGTHS)), LENGTHS))
    numbered.to_csv(folder / "numbered.csv")
    table.to_excel(folder / "plain.xlsx")
    table.to_csv(folder / "named-like-a-workbook.xls", sep="\t")
    table.to_csv(folder / "packed.csv.gz")
    (folder / "packed.h5.gz").write_bytes(gzip.compress((folder / "plain.h5").read_bytes()))
    with zipfile.ZipFile(folder / "days.zip", "w", zipfile.ZIP_DEFLATED) as days:
        days.writestr("logs/day10.csv", table[LENGTHS[0] :].to_csv())
        days.writestr("logs/day9.csv", table[: LENGTHS[0]].to_csv())
        days.writestr("__MACOSX/logs/._day9.csv", b"\0\5")
        days.writestr("README.txt", "Logs of two days")
    for compression in ["snappy", "gzip", "zstd", "lz4", "brotli", None]:
        table.to_parquet(folder / f"{compression}.parquet", compression=compression, row_group_size=50)
    pyarrow.parquet.write_table(
        pa.table({name: a.tolist() for name, a in arrays.items()}), folder / "lists.parquet"
    )


def box(size, edge):
    return {"type": "Box", "shape": [size], "low": [-edge] * size, "high": [edge] * size}


def minari(folder, data_format, dictionary=False, attributes=False):
    data = folder / "data"
    data.mkdir(parents=True)
    halves = {"type": "Dict", "subspaces": {"a": box(5, np.inf), "b": box(OBS_DIM - 5, np.inf)}}
    metadata = {
        "total_episodes": len(episodes),
        "data_format": data_format,
        "observation_space": json.dumps(halves if dictionary else box(OBS_DIM, np.inf)),
        "action_space": json.dumps(box(2, np.inf)),
    }
    if not attributes:
        (data / "metadata.json").write_text(json.dumps(metadata))
    if data_format == "hdf5":
        with h5py.File(data / "main_data.hdf5", "w") as file:
            file.attrs.update(metadata if attributes else {})
            for i, episode in enumerate(episodes):
                for name, array in episode.items():
                    parts = {"/a": array[..., :5], "/b": array[..., 5:]} if dictionary else {}
                    for part, values in (parts if parts and name == "observations" else {"": array}).items():
                        file[f"episode_{i}/{name}{part}"] = values
        return
    for i, episode in enumerate(episodes):
        columns = {}
        for name, array in episode.items():
            padded = array if name == "observations" else np.concatenate([array, np.zeros_like(array[:1])])
            vectors = array.ndim == 2
            columns[name] = (
                pa.FixedSizeListArray.from_arrays(padded.ravel(), array.shape[1]) if vectors else padded
            )
        (data / str(i)).mkdir()
        write = pyarrow.parquet.write_table if data_format == "parquet" else pyarrow.feather.write_feather
        write(pa.table(columns), data / str(i) / f"part-0.{data_format}")


def d3rlpy(folder):
    ends = {"episode_terminals": flat["terminals"] | flat["timeouts"], "discrete_action": np.array(False)}
    hdf5(folder / "d3rlpy1.h5", {name: a for name, a in flat.items() if name != "timeouts"} | ends)
    arrays = {"num_episodes": np.array(len(episodes))}
    for i, episode in enumerate(episodes):
        arrays[f"observations_{i}"] = episode["observations"][:-1]
        arrays[f"actions_{i}"] = episode["actions"]
        arrays[f"rewards_{i}"] = episode["rewards"][:, None]
        arrays[f"terminated_{i}"] = episode["terminations"][-1]
    hdf5(folder / "d3rlpy2.h5", arrays)


def faulty(folder):
    """Files whose headers claim more than they hold, or more than is allowed."""
    for name, rows, cols, chunks in [("hollow", 10**8, 17, True), ("hollow-flat", 10**6, 17, None)]:
        with h5py.File(folder / f"{name}.h5", "w") as file:
            for array in ["observations", "actions", "rewards"]:
                file.create_dataset(array, (rows, cols), "f4", chunks=chunks)
    with h5py.File(folder / "half-written.h5", "w") as file:
        for array in ["observations", "actions", "rewards"]:
            file.create_dataset(array, (400, 1), "f4", chunks=(100, 1))[:150] = 1
    np.savez_compressed(folder / "wide.npz", obs=np.ones((2, 10_001)), actions=np.ones(2), rewards=np.ones(2))
    np.savez(folder / "pickled.npz", **flat | {"actions": np.array([{}] * sum(LENGTHS))})
    np.savez(folder / "images.npz", **flat | {"observations": np.ones((sum(LENGTHS), 4, 4, 3))})
    honest = (folder.parent / "flat/plain.npz").read_bytes()
    (folder / "boastful.npz").write_bytes(honest.replace(b"(118, 12), }      ", b"(118000000, 12), }"))


root = Path(sys.argv[1])
for name, arrays in [("flat", flat), ("full", full)]:
    (root / name).mkdir()
    archives(root / name, arrays)
    tables(root / name, arrays)
d3rlpy(root / "flat")
for data_format in ["hdf5", "arrow", "parquet"]:
    minari(root / "full" / f"minari-{data_format}", data_format)
minari(root / "full/minari-dict", "hdf5", dictionary=True)
minari(root / "full/minari-old", "hdf5", attributes=True)
(root / "faulty").mkdir()
faulty(root / "faulty")
print(json.dumps({"steps": sum(LENGTHS), "obs_mean": flat["observations"].mean(0).tolist()}))
