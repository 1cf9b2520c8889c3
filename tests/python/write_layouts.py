"""Writes the same steps in the layouts of other libraries, and a Minari dataset with every kind of space."""

import json
import sys
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

EPISODES, LENGTH = 4, 30
root, rng = Path(sys.argv[1]), np.random.default_rng(0)
walks = rng.integers(-4, 5, (EPISODES, LENGTH, 3)).cumsum(1) / 16 + 9 * np.arange(EPISODES)[:, None, None]
steps = {
    "observations": walks,
    "actions": rng.integers(-9, 9, (EPISODES, LENGTH, 2)) / 16,
    "rewards": np.ones((EPISODES, LENGTH)),
}


def layouts(folder):
    flat = {name: array.reshape(EPISODES * LENGTH, -1) for name, array in steps.items()}
    np.savez(folder / "plain.npz", **flat, timeouts=np.arange(1, EPISODES * LENGTH + 1) % LENGTH == 0)
    np.savez(folder / "episode-first.npz", **steps)
    by_time = {name: array.swapaxes(0, 1) for name, array in steps.items()}
    np.savez(folder / "time-first.npz", **by_time, dones=np.zeros((LENGTH, EPISODES)))
    with h5py.File(folder / "time-first.h5", "w") as file:
        file.update(by_time | {"rewards": by_time["rewards"][..., None]})

    with h5py.File(folder / "robomimic.hdf5", "w") as demos, h5py.File(folder / "tuples.h5", "w") as tuples:
        tuples["num_episodes"] = EPISODES
        for i, (observations, actions, rewards) in enumerate(zip(*steps.values(), strict=True)):
            demo = demos.create_group(f"data/demo_{5 * i}")
            demo.update({"obs/joints": observations[:, 1:], "obs/grip": observations[:, 0]})
            demo.update({"obs/image": np.zeros((LENGTH, 8, 8, 3), np.uint8), "dones": np.arange(LENGTH) == 9})
            demo.update({"actions": actions, "rewards": rewards})
            tuples.update(
                {f"observations_{i}_0": observations[:, :1], f"observations_{i}_1": observations[:, 1:]}
            )
            tuples.update(
                {f"actions_{i}": actions, f"rewards_{i}": rewards[:, None], f"terminated_{i}": False}
            )

    columns = np.concatenate(list(flat.values()), 1)
    table = pd.DataFrame(columns, columns=["obs_0", "obs_1", "obs_2", "action_0", "action_1", "reward"])
    # Each episode lasts half an hour, and begins on the hour.
    elapsed = pd.to_timedelta([60 * (row // LENGTH) + row % LENGTH for row in range(len(table))], unit="min")
    table.assign(time=elapsed).to_parquet(folder / "durations.parquet")
    table.assign(time=elapsed).to_csv(folder / "durations.csv")
    table.assign(time=elapsed).to_excel(folder / "durations.xlsx")
    dated = table.assign(time=pd.Timestamp("2024-05-01 23:00") + elapsed)
    dated.astype({"obs_0": str}).to_parquet(folder / "worded.parquet")
    with pd.ExcelWriter(folder / "sheets.xlsx") as book:
        pd.DataFrame({"Site": ["North"], "Line": [2]}).to_excel(book, sheet_name="About")
        dated.to_excel(book, sheet_name="Trend", startrow=2, startcol=1, index=False)
        book.sheets["Trend"]["A1"] = "North plant"


def spaces(folder):
    """The members are neither declared nor stored in alphabetical order."""
    space = gym.spaces
    members = {
        "pose": (space.Box(-1, 1, (2, 2)), {"type": "Box", "shape": [2, 2]}),
        "gear": (space.MultiDiscrete([2, 3]), {"type": "MultiDiscrete", "nvec": [2, 3], "start": [0, 0]}),
        "mode": (space.Discrete(3, start=-1), {"type": "Discrete", "n": 3, "start": -1}),
        "lamps": (space.MultiBinary(2), {"type": "MultiBinary", "n": 2}),
    }
    whole = space.Dict(sorted((name, member) for name, (member, _) in members.items()), seed=0)
    samples = [whole.sample() for _ in range(6)]
    (folder / "flattened.json").write_text(
        json.dumps([space.flatten(whole, one).tolist() for one in samples])
    )
    described = {name: description for name, (_, description) in members.items()} | {
        "remark": {"type": "Text"}
    }
    stored = {name: np.array([sample[name] for sample in samples]) for name in members}
    rest = {"actions": np.arange(6) % 2, "rewards": np.ones(6), "terminations": np.zeros(6, bool)}
    for data_format in ["hdf5", "arrow", "parquet"]:
        data = folder / data_format / "data"
        (data / "0").mkdir(parents=True)
        metadata = {
            "data_format": data_format,
            "observation_space": json.dumps({"type": "Dict", "subspaces": described}),
            "action_space": json.dumps({"type": "Discrete", "n": 2, "start": 0}),
        }
        (data / "metadata.json").write_text(json.dumps(metadata))
        if data_format == "hdf5":
            with h5py.File(data / "main_data.hdf5", "w") as file:
                file.update({f"episode_0/observations/{name}": array for name, array in stored.items()})
                file.update({f"episode_0/{name}": array[:-1] for name, array in rest.items()})
            continue
        fields = [
            pa.FixedSizeListArray.from_arrays(array.ravel(), array[0].size)
            if array.ndim > 1
            else pa.array(array)
            for array in stored.values()
        ]
        observations = pa.StructArray.from_arrays([*fields, pa.array(["fine"] * 6)], list(described))
        write = pyarrow.parquet.write_table if data_format == "parquet" else pyarrow.feather.write_feather
        write(pa.table({"observations": observations} | rest), data / f"0/part-0.{data_format}")


for write in [layouts, spaces]:
    (root / write.__name__).mkdir()
    write(root / write.__name__)
