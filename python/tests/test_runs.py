"""Finished runs, from Python."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

import gelato


def test_edits_are_a_frame_and_are_compared_named_repeated_and_reported():
    pipeline, start = gelato.Pipeline("walk.toml", progress=False), datetime.now(UTC).replace(microsecond=0)
    returns = [pipeline.set({"penalty.k": k}).run()["eval"].metrics["mean_return"] for k in (5, 10, 20)]
    runs = pipeline.runs()
    frame = runs.frame()
    assert list(frame.columns[:5]) == ["id", "name", "date", "pipeline", "penalty.k"]
    assert (list(frame["penalty.k"]), list(frame.mean_return)) == ([5, 10, 20], returns)
    assert frame.date.is_monotonic_increasing and frame.date[0] >= start

    runs.name(frame.id[0], "five")
    assert [run["name"] for run in runs.records("model.one_step_error")] == ["five", None, None]
    assert runs.compare("five", frame.id[2])["penalty.k"] == (5, 20)
    assert "penalty.k" in runs.report("five", frame.id[1]).html
    Path("five.toml").write_text(runs.toml("five"))
    assert {stage.state for stage in gelato.Pipeline("five.toml").run()} == {"cached"}
    with pytest.raises(gelato.InvalidError, match="there is no run `six`"):
        runs.toml("six")


def test_calls_of_fit_are_listed_with_their_verdicts_and_what_a_choice_pins_is_one_setting(tank):
    given = {"action": "valve", "reward": "-abs(next(level))", "extends": "tiny-auto.toml", "progress": False}
    results = [
        gelato.fit(tank, settings=own, **given) for own in ({"policy.lambda": 1}, {"policy.lambda": 2})
    ]
    runs = gelato.Runs()
    frame = runs.frame()
    assert [name for name in frame.columns if "." in name] == ["policy.lambda"]
    assert list(frame.verdict) == [result.verdict for result in results]
    Path("first.toml").write_text(runs.toml(frame.id[0]))
    assert [stage.key for stage in gelato.Pipeline("first.toml").plan()] == [
        stage.key for stage in results[0]
    ]
    assert 'id="review"' in runs.report(frame.id[0]).html
