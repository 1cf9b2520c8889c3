"""Equal data hits the cache, whichever way it came."""

import os
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gelato

QUICK = {"extends": "tiny.toml", "until": "model", "progress": False}


def test_a_table_trains_one_model_as_a_frame_a_dict_or_a_file(tank):
    tank.to_csv("tank.csv", index=False)
    forms = [
        tank.copy(),
        tank.set_index("time"),
        tank.set_index("time").rename_axis(None),
        tank.astype({"level": "Float64", "valve": object}),
        tank.assign(time=tank.time.dt.tz_localize("Europe/Paris")),
        pl.read_csv("tank.csv", try_parse_dates=True),
        pl.scan_csv("tank.csv"),
        {name: tank[name].to_numpy() for name in tank},
        tank.to_records(index=False),
        "tank.csv",
        Path("tank.csv"),
    ]
    first, *rest = (
        gelato.fit(form, action="valve", reward="-abs(level)", **QUICK) for form in [tank, *forms]
    )
    assert first["model"].state == "ran"
    assert [(own["model"].state, own["model"].key) for own in rest] == [("cached", first["model"].key)] * len(
        forms
    )
    assert rest[0]["dataset"].state == rest[5]["dataset"].state == "cached"


def test_arrays_train_one_model_whatever_their_types_and_as_a_frame_or_a_file():
    rng = np.random.default_rng(0)
    arrays = {
        "observations": rng.normal(size=(600, 2)).cumsum(axis=0).astype("float32"),
        "actions": rng.uniform(-1, 1, (600, 1)).astype("float32"),
        "rewards": rng.normal(size=600).astype("float32"),
        "terminals": np.arange(600) % 50 == 49,
    }
    np.savez_compressed("logs.npz", **arrays)
    wide = {name: np.asfortranarray(array, "float64") for name, array in reversed(arrays.items())}
    frame = pd.DataFrame(
        {
            "obs": list(arrays["observations"]),
            "action": arrays["actions"][:, 0],
            "reward": arrays["rewards"],
            "terminal": arrays["terminals"],
        }
    )
    states = [
        gelato.fit(form, **QUICK)["model"].state for form in (arrays, wide | {"infos": {}}, "logs.npz", frame)
    ]
    assert states == ["ran", "cached", "cached", "cached"]


def test_a_minari_dataset_is_its_folder_and_a_filtered_one_only_its_episodes():
    if "GELATO_TEST_DATA" not in os.environ:
        pytest.skip("GELATO_TEST_DATA is not set")
    folder = next(Path(os.environ["GELATO_TEST_DATA"], "minari/hopper").rglob("main_data.hdf5")).parent
    dataset = minari.MinariDataset(folder)
    whole = gelato.fit(dataset, **QUICK)["dataset"]
    assert whole.key == gelato.fit(folder.parent, **QUICK)["dataset"].key
    assert whole.metrics["steps"] == dataset.total_steps
    first = gelato.fit(dataset.filter_episodes(lambda episode: episode.id == 0), **QUICK)["dataset"].metrics
    assert (first["steps"], first["episodes"]) == (len(dataset[0]), 1)
    assert first["mean_return"] == pytest.approx(dataset[0].rewards.sum(), rel=1e-5)


def test_a_minari_choice_keeps_its_values_through_a_filter(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("minari").absolute()))
    rng = np.random.default_rng(0)
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=rng.normal(size=(31, 1)).astype("float32"),
            actions=rng.integers(-1, 2, 30),
            rewards=list(rng.normal(size=30)),
            terminations=[False] * 30,
            truncations=[False] * 29 + [True],
        )
        for _ in range(4)
    ]
    with pytest.warns(UserWarning):
        dataset = minari.create_dataset_from_buffers(
            "steer-v0",
            episodes,
            observation_space=gym.spaces.Box(-9, 9, (1,)),
            action_space=gym.spaces.Discrete(3, start=-1),
        )
    for form in (dataset, dataset.filter_episodes(lambda episode: episode.id > 0)):
        columns = gelato.fit(form, **QUICK)["dataset"].metrics["schema"]["columns"]
        assert [own["levels"] for own in columns if own["role"] == "action"] == [[-1, 0, 1]]


def test_blanks_split_the_log_as_in_a_file(tank):
    tank.loc[700, "level"] = np.nan
    for form in (
        tank,
        tank.astype({"level": "Float64"}),
        pl.DataFrame({name: tank[name].to_numpy() for name in tank}).fill_nan(None),
        {name: tank[name] for name in tank} | {"level": np.ma.masked_equal(tank.level.fillna(-999), -999)},
    ):
        metrics = gelato.fit(form, action="valve", reward="-abs(level)", **QUICK)["dataset"].metrics
        assert (metrics["missing_cells"], metrics["episodes"]) == (1, 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((5, 3)), "cannot be given as a `ndarray`"),
        (pd.DataFrame({"obs": []}), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["obs", "obs"]), "several columns called `obs`"),
        ({"obs": [1, 2], "action": [1]}, "`action` has 1 rows"),
        (pd.DataFrame({"obs": [[1], [1, 2]]}), "differ in length"),
        ({"observations": np.array(["a"])}, "not an array of numbers"),
        ({"observations": np.ma.masked_equal([[1.0], [-999.0]], -999)}, "row 1 of `observations` is masked"),
        ({"observations": np.zeros((5, 2))}, "actions"),
        ("absent.csv", "there is no file"),
    ],
)
def test_wrong_data_is_refused_with_its_cause(data, message):
    with pytest.raises(gelato.Error, match=message):
        gelato.fit(data, **QUICK)
