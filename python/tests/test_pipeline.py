"""Pipeline files from Python, beside the command."""

import pickle
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import gelato


def test_python_and_the_command_give_the_same_keys_and_bytes_and_share_a_cache(command):
    ours = gelato.Pipeline("walk.toml", {"penalty.k": np.int64(10), "policy.hidden": (8, 8)}, threads=1).run()
    sets = ["walk.toml", "--set", "penalty.k=10", "--set", "policy.hidden=[8,8]"]
    theirs = command("run", *sets, "--cache-dir", "other")
    assert {own["state"] for own in theirs.values()} == {stage.state for stage in ours} == {"ran"}
    assert [(own["key"], own["output"]) for own in theirs.values()] == [(own.key, own.output) for own in ours]
    assert {own["state"] for own in command("run", *sets).values()} == {"cached"}


def test_an_edit_is_planned_saved_and_swept_into_a_frame(command):
    pipeline = gelato.Pipeline("walk.toml", progress=False)
    pipeline.run()
    pipeline["penalty.k"] = 10
    plan = pipeline.plan()
    assert (plan["model"].state, plan["penalty"].reason, plan["penalty"].settings["k"]) == (
        "cached",
        "k: 20 -> 10",
        10,
    )
    with pytest.raises(gelato.InvalidError, match="must be a whole number"):
        pipeline.set({"seed": 1, "penalty.k": -1})
    assert pipeline.settings == {"penalty.k": 10}
    with pytest.raises(gelato.InvalidError, match="exists already"):
        pipeline.save("tiny.toml")

    sweep = pipeline.save("sweep.toml", sweep={"policy.lambda": [0, 2], "seed": range(2)})
    assert set(sweep.frame().state) == {"waiting"}
    frame = sweep.run().frame().set_index(["policy.lambda", "seed"])
    one = command(
        "status", "walk.toml", "--set", "penalty.k=10", "--set", "policy.lambda=2", "--set", "seed=1"
    )
    assert len(frame) == 4 and frame.mean_return[2, 1] == one["eval"]["metrics"]["mean_return"]
    assert list(sweep.frame("model").seed) == [0, 1]


def test_errors_name_their_place_and_survive_pickling():
    Path("wrong.toml").write_text('extends = "walk.toml"\n[stages.policy]\nlamda = 1')
    with pytest.raises(ValueError, match="unknown setting `lamda`") as caught:
        gelato.Pipeline("wrong.toml")
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.place.endswith("wrong.toml:3") and error.hint == "did you mean `lambda`?"

    failing = gelato.Pipeline("walk.toml", {"penalty.k": 9000})
    with pytest.raises(gelato.FailedError, match="stage `penalty` failed") as caught:
        failing.run()
    assert caught.value.hint.startswith("lower `k`") and str(caught.value).count("hint") == 1
    assert failing.run(keep_going=True)["penalty"].state == "failed"


def test_other_threads_run_while_rust_works():
    model = gelato.Pipeline("walk.toml").run(until="penalty").model()
    observations, actions = np.zeros((300_000, 2), "float32"), np.zeros((300_000, 2), "float32")
    worker = threading.Thread(target=model._native.predict, args=(observations, actions, None))
    worker.start()
    turns = 0
    while worker.is_alive():
        worker.join(0.001)
        turns += 1
    assert turns > 5


def test_results_are_pushed_and_pulled_and_a_missing_remote_warns():
    gelato.Pipeline("walk.toml").run()
    assert gelato.Pipeline("walk.toml").push("shared")["copied"] == 8
    assert gelato.Pipeline("walk.toml", cache="second").pull(Path("shared"))["copied"] == 8
    with pytest.warns(UserWarning, match="cannot read the remote"):
        assert gelato.Pipeline("walk.toml", {"remote": "absent"}, cache="third").run()["eval"].state == "ran"


def test_the_command_has_its_exit_codes_and_stops_on_ctrl_c(command):
    assert (
        subprocess.run(["gelato", "--version"], capture_output=True, text=True).stdout
        == f"gelato {gelato.__version__}\n"
    )
    assert subprocess.run(["gelato", "run", "absent.toml"], capture_output=True).returncode == 2
    arguments = ["walk.toml", "--set", "model.steps=1e8"]
    with subprocess.Popen(["gelato", "run", *arguments], stderr=subprocess.PIPE, text=True) as running:
        next(line for line in running.stderr if "[model] running" in line)
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
