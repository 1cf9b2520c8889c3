"""Watching and steering a run."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import gelato

LOGGING = """
import gelato
job = gelato.stage.job()
saved = job.checkpoints / "step"
for step in range(1 if saved.exists() else 0, 4):
    job.log(step, {"train loss": 1 / (step + 1), "wild": float("nan")})
    if step == 2 and not saved.exists():
        saved.touch()
        raise SystemExit("the node went down")
"""


def test_a_callback_gets_every_point_and_each_stages_metrics_on_the_callers_thread():
    pipeline, events, threads = gelato.Pipeline("walk.toml", {"model.steps": 250}, progress=False), [], set()
    pipeline.run(until="dataset")
    result = pipeline.run(callback=lambda event: (events.append(event), threads.add(threading.get_ident())))
    assert threads == {threading.get_ident()}
    ended = {event.stage: event for event in events if event.kind == "ended"}
    assert {name: event.state for name, event in ended.items()} == {
        stage.name: stage.state for stage in result
    }
    assert ended["eval"].metrics["mean_return"] == result["eval"].metrics["mean_return"]
    of_model = [event for event in events if event.stage == "model"]
    assert (of_model[0].kind, of_model[0].text, of_model[-1].kind) == ("started", "not run yet", "ended")
    stored = json.loads((result["model"].path.parent / "curves.json").read_text())
    assert [[event.step, event.value] for event in of_model if event.curve == "reconstruction"] == stored[
        "reconstruction"
    ]
    assert [step for step, _ in stored["reconstruction"]] == [100, 200, 250]


def test_a_stopped_stage_is_skipped_with_its_readers_while_the_rest_goes_on_and_it_resumes():
    sweep = gelato.Pipeline("walk.toml", {"model.steps": 400}, progress=False).save(
        "s.toml", sweep={"seed": [0, 1]}
    )

    def stop_one(event):
        if (event.stage, event.step) == ("model[seed=0]", 200):
            event.stop()

    result = sweep.run(callback=stop_one)
    assert [result[name].state for name in ("model[seed=0]", "eval[seed=0]", "eval[seed=1]")] == [
        "skipped",
        "skipped",
        "ran",
    ]
    assert result["model[seed=0]"].checkpoint["step"] == 201
    whole = gelato.Pipeline("walk.toml", {"model.steps": 400}, cache="other", progress=False).run()
    assert sweep.run()["eval[seed=0]"].output == whole["eval"].output


def test_an_exception_in_the_callback_stops_the_run_at_a_checkpoint(tank):
    def give_up(event):
        if event.kind == "point":
            raise KeyError(event.step)

    with pytest.raises(KeyError, match="100"):
        gelato.fit(
            tank,
            action="valve",
            reward="-level",
            extends="tiny.toml",
            settings={"model.steps": 10**8},
            callback=give_up,
        )
    assert len(list(Path(".gelato/work").glob("*/model.checkpoint"))) == 1
    with pytest.raises(gelato.InvalidError, match="Slurm"):
        gelato.Pipeline("walk.toml").run(executor="slurm", callback=give_up)


def test_a_users_stage_logs_curves_which_outlive_a_failure_and_reach_the_report():
    Path("mine.py").write_text(LOGGING)
    Path("mine.toml").write_text('[stages.mine]\nkind = "command"\ncommand = "python mine.py"')
    pipeline, events = gelato.Pipeline("mine.toml", progress=False), []
    with pytest.raises(gelato.FailedError, match="the node went down"):
        pipeline.run()
    [note] = pipeline.run(callback=events.append)["mine"].notes
    assert "line 2" in note and "`wild`" in note
    points = [(event.curve, event.step, event.value) for event in events if event.kind == "point"]
    assert points == [("train loss", step, 1 / (step + 1)) for step in range(4)]
    report = ["gelato", "report", "mine.toml", "--curves", "--format=csv", "--metric=mine.train loss"]
    printed = subprocess.run(report, check=True, capture_output=True, text=True).stdout
    assert printed.splitlines()[-1] == "train loss,3,1,0.25,0.25,0.25"


def test_optuna_prunes_a_trial(repository):
    Path("longer.toml").write_text('extends = "walk.toml"\n[stages.model]\nsteps = 500')
    example = [sys.executable, repository / "examples/prune_with_optuna.py", "longer.toml", "--trials=6"]
    *trials, _ = subprocess.run(example, check=True, capture_output=True, text=True).stdout.splitlines()
    stopped = [line for line in trials if "pruned" in line and not line.endswith("step 500")]
    assert stopped and any(line.endswith("complete at step 500") for line in trials)
    assert len(list(Path(".gelato/work").glob("*/model.checkpoint"))) == len(stopped)
