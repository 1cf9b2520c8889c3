"""A frame is the same dataset as its files, whatever its library and the types of its columns."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gelato

READ = {"extends": "tiny.toml", "until": "dataset", "progress": False, "reward": "-abs(next(level))"}
STEPS = 40


def dataset(data, **given):
    return gelato.fit(data, **READ | {"action": "valve"} | given)["dataset"]


def runs(rng, count):
    """Some runs of a tank, each of which carries on where the one before ended."""
    rows = count * STEPS
    return pd.DataFrame(
        {"level": rng.normal(size=rows).cumsum().round(3), "valve": rng.uniform(-1, 1, rows).round(3)}
    )


def random_frame(rng):
    """Logs with columns of types drawn at random, and what `fit` must be told of them."""
    count = int(rng.integers(2, 5))
    frame, rows = runs(rng, count), count * STEPS
    words = rng.choice(["cold", "mild", "warm"], rows)
    extras = {
        "flow": pd.Series(rng.integers(0, 400, rows)).astype(rng.choice(["int16", "uint32", "Int64"])),
        "speed": pd.Series(rng.integers(-99, 99, rows) / 8).astype(rng.choice(["float32", "Float64", "O"])),
        "open": pd.Series(rng.random(rows) < 0.5).astype(rng.choice(["bool", "boolean"])),
        "weather": pd.Series(words).astype(rng.choice(["str", "category", "O"])),
    }
    frame = frame.assign(**{name: values for name, values in extras.items() if rng.random() < 0.7})
    if rng.random() < 0.3:
        frame["valve"] = np.where(frame.valve > 0, "wide", "narrow")
    if rng.random() < 0.5:
        frame.loc[int(rng.integers(5, STEPS - 5)), "level"] = np.nan
    observations = [name for name in frame if name != "valve"]
    run = np.arange(rows) // STEPS
    frame["unit"] = [run, run + 10**14, [f"unit {i}" for i in run]][rng.integers(3)]
    frame["time"] = pd.date_range("2025-03-01", periods=rows, freq=rng.choice(["10s", "5min", "D"]))
    index = [[], ["time"], ["unit", "time"]][rng.integers(3)]
    return frame.set_index(index) if index else frame, {"obs": observations, "episode": "unit"}, count


@pytest.mark.parametrize("seed", range(16))
def test_a_frame_its_parquet_file_its_csv_and_its_workbook_are_one_dataset(seed):
    frame, given, count = random_frame(np.random.default_rng(seed))
    frame.to_parquet("logs.parquet")
    frame.to_csv("logs.csv")
    frame.to_excel("logs.xlsx", merge_cells=False)
    first = dataset(frame, **given)
    blanks = int(frame.level.isna().sum())
    assert (first.metrics["episodes"], first.metrics["missing_cells"]) == (count + blanks, blanks)
    others = [pl.read_parquet("logs.parquet"), pa.Table.from_pandas(frame)]
    for form in ["logs.parquet", "logs.csv", "logs.xlsx", *others]:
        other = dataset(form, **given)
        assert (other.output, other.metrics["schema"]) == (first.output, first.metrics["schema"]), form


@pytest.mark.parametrize("unit", ["min", "h", "D", "W"])
def test_periods_are_times(unit):
    frame = runs(np.random.default_rng(0), 2)
    periods = pd.period_range("2025-01-01", periods=3 * STEPS, freq=unit).delete(range(STEPS, 2 * STEPS))
    expected = dataset(frame.assign(time=periods.to_timestamp()))
    assert expected.metrics["episodes"] == 2
    frame.set_axis(periods).to_parquet("logs.parquet")
    for form in (frame.set_axis(periods), frame.assign(time=periods), "logs.parquet"):
        found = dataset(form)
        assert found.output == expected.output
        assert (
            found.metrics["schema"]["time_step"]
            == (periods[1].start_time - periods[0].start_time).total_seconds()
        )


@pytest.mark.parametrize("keys", [[0, 1, 2], ["a", "b", "c"]])
def test_runs_that_are_joined_under_keys_stay_apart(keys):
    frame = runs(np.random.default_rng(0), 3)
    parts = [frame[i * STEPS : (i + 1) * STEPS].reset_index(drop=True) for i in range(3)]
    joined = pd.concat(parts, keys=keys)
    joined.to_parquet("logs.parquet")
    found = dataset(joined)
    assert (found.metrics["episodes"], found.metrics["obs_columns"]) == (3, ["level"])
    assert found.output == dataset("logs.parquet").output


@pytest.mark.parametrize("first", [2**53, 2**63, 2**70])
def test_ids_that_a_float_cannot_tell_apart_are_told_apart(first):
    frame = runs(np.random.default_rng(0), 4)
    ids = [first + row // STEPS for row in range(len(frame))]
    for form in (frame.assign(unit=ids), frame.to_dict("list") | {"unit": ids}):
        assert dataset(form, episode="unit").metrics["episodes"] == 4


def test_a_zone_is_kept_so_the_end_of_summer_time_is_no_break():
    times = pd.date_range("2025-10-26 00:00", periods=STEPS, freq="10min", tz="Europe/Paris")
    frame = runs(np.random.default_rng(0), 1).assign(time=times)
    zoned = pl.from_pandas(frame)
    zoned.write_parquet("logs.parquet")
    found = [dataset(form) for form in (frame, zoned, zoned.lazy(), "logs.parquet")]
    assert {(own.output, own.metrics["episodes"]) for own in found} == {(found[0].output, 1)}


def test_columns_that_arrow_has_no_type_for_are_read_too():
    frame = runs(np.random.default_rng(0), 1)
    minutes = np.datetime64("2025-01-01T00:00") + np.arange(STEPS)
    expected = dataset(frame).output
    forms = [
        frame.astype({"level": "Sparse[float]"}),
        frame.assign(level=[str(x) if row % 2 else x for row, x in enumerate(frame.level)]),
        {"level": frame.level.to_numpy(">f8"), "valve": list(frame.valve), "time": minutes},
    ]
    assert [dataset(form).output for form in forms] == [expected] * len(forms)
    binned = dataset(frame.assign(band=pd.cut(frame.valve, [-1, 0, 1])), obs=["level", "band"])
    assert binned.metrics["obs_columns"] == ["level", "band=(-1, 0]", "band=(0, 1]"]


def test_blank_vectors_and_lists_of_words_are_as_in_the_file():
    frame = runs(np.random.default_rng(0), 1)
    frame["pose"] = [None if row == 9 else [x, x * x] for row, x in enumerate(frame.level)]
    frame["tags"] = [["new"] * (1 + row % 3) for row in range(STEPS)]
    frame.to_parquet("logs.parquet")
    found, expected = (dataset(form, obs=["level", "pose_1"]) for form in (frame, "logs.parquet"))
    assert (found.output, found.metrics["episodes"]) == (expected.output, 2)


@pytest.mark.parametrize(("library", "absent"), [("pandas", "polars"), ("polars", "pandas")])
def test_neither_library_needs_the_other(tank, library, absent):
    tank.to_csv("logs.csv", index=False)
    program = f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name == "{absent}":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import gelato, {library}
logs = {library}.read_csv("logs.csv")
result = gelato.fit(logs, action="valve", **{READ | {"until": "policy"}})
assert len(result.predict(logs)) == len(result.score(logs)["penalty"]) == 1500
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_bounds_that_have_names_go_by_them():
    frame = runs(np.random.default_rng(0), 1).assign(pump=lambda own: own.valve[::-1].to_numpy() / 2)
    high = pd.Series({"pump": 3.0, "valve": 2.0})
    assert dataset(frame, action=["valve", "pump"], action_high=high).metrics["action_high"] == [2, 3]
    with pytest.raises(gelato.InvalidError, match="`action_high` has no value for `pump`"):
        dataset(frame, action=["valve", "pump"], action_high={"valve": 2})
    with pytest.raises(gelato.InvalidError, match="action_high"):
        dataset(frame, action=["valve", "pump"], settings={"dataset.action_high": high})
