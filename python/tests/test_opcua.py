"""The manual's heater behind a real OPC UA server on loopback, from its logs to a second round."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pandas as pd
import pytest
from asyncua.sync import Client

# The regulators are as the manual has them. The networks are cut short.
QUICK = """
[stages.model]
steps = 40
hidden = [8]
forward_hidden = [8]
[stages.variance]
steps = 10
[stages.penalty]
audit_pairs = 2
[stages.policy]
steps = 300
hidden = [8]
rollouts = 30
clone_steps = 10
[stages.eval]
steps = 10
"""


def gelato(*arguments):
    done = subprocess.run(["gelato", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "plant"
    shutil.copytree(Path(__file__).parents[2] / "examples/plant", folder)
    (folder / "gelato.toml").write_text((folder / "plant.toml").read_text() + QUICK)
    (folder / ".gelato").mkdir(exist_ok=True)
    for command in [
        [sys.executable, "plant.py", "log", "plant.csv", "--rows=8000"],
        ["gelato", "run"],
        ["gelato", "export"],
    ]:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


class Plant:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        wiring = Path("opcua.toml")
        wiring.write_text(
            wiring.read_text().replace("4840", str(self.port)).replace("poll =", "deadline = 60\npoll =")
        )

    @contextmanager
    def serving(self, wait=60):
        """By default a step waits for the runner, so a busy machine changes nothing."""
        command = [sys.executable, "server.py", f"--port={self.port}", f"--wait={wait}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout.readline() == "serving\n"
                yield server
            finally:
                server.kill()

    def node(self, name, value=None):
        with Client(f"opc.tcp://127.0.0.1:{self.port}") as client:
            node = client.get_node(f"ns=2;s={name}")
            return node.read_value() if value is None else node.write_value(value)


@pytest.fixture
def plant(trained, project):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return Plant()


@contextmanager
def running(*arguments):
    with subprocess.Popen(
        ["gelato-opcua", "opcua.toml", *arguments], stderr=subprocess.PIPE, text=True
    ) as runner:
        try:
            yield runner
        finally:
            runner.kill()


def run(*arguments, code=0):
    with running(*arguments) as runner:
        said = runner.communicate(timeout=600)[1]
    assert runner.returncode == code, said
    return said


def rows():
    return len(Path("run.csv").read_bytes().splitlines()) - 1 if Path("run.csv").exists() else 0


def wait_for_rows(count):
    due = time.monotonic() + 120
    while rows() < count:
        assert time.monotonic() < due
        time.sleep(0.01)


def whole_log():
    log = pd.read_csv("run.csv", parse_dates=["time"])
    assert (log.time.diff()[1:] == pd.Timedelta(seconds=10)).all()
    return log


def test_from_watching_through_a_trial_to_a_second_round(plant):
    with plant.serving(wait=0.05):
        run("--steps=30")
        assert (plant.node("heartbeat"), plant.node("command")) == (0, 0)
    watched = pd.read_csv("run.csv")
    assert len(watched) == 30 and (watched.gelato_control == 0).all() and watched.gelato_valve.notna().all()
    Path("run.csv").unlink()

    plan = json.loads(gelato("trial", "plan", "--json", "--seed=0"))
    with plant.serving():
        run("--write", "--trial=trials/1.json", f"--steps={5 * plan['block_steps']}")
        assert "Go on" in gelato("trial", "read", "--log=run.csv")
        # It goes on where the log ends.
        run("--write", "--trial=trials/1.json", f"--steps={plan['planned_steps']}")
        assert not plant.node("engaged")
    log = whole_log()
    commanded = log[log.gelato_control == 1]
    assert log.gelato_alarm.eq(0).all() and (commanded.valve - commanded.gelato_valve).abs().max() < 1e-4
    measured = json.loads(gelato("trial", "read", "--log=run.csv", "--json"))
    assert measured["decision"] == "adopt" and 0.3 < measured["gain"] / -measured["old_reward"] < 1

    gelato("export")
    record = json.loads(Path("export/policy.json").read_text())["record"]
    assert record["trials"][0]["gain"] == measured["gain"] and record["other_columns"] == ["manual"]
    assert "Adopt" in gelato("report", "--format=html")

    gelato("round", "--log=run.csv", "--deployed=export")
    stages = {
        own["name"]: own["metrics"] for own in json.loads(gelato("run", "round-2.toml", "--json"))["stages"]
    }
    assert [own["name"] for own in stages["dataset"]["sources"]] == ["plant.csv", "run.csv"]
    doubts = {own["name"]: own["doubt"] for own in stages["policy"]["candidates"]}
    assert doubts["incumbent"] == doubts["mpc"] or doubts["incumbent"] == "no_gain_over_the_incumbent"
    assert (stages["policy"]["chosen"] == "incumbent") == (stages["policy"]["verdict"] == "unproven")

    # A trial of the second round has the first one's export as its old controller.
    gelato("export", "round-2.toml", "--candidate=descent", "--out=second")
    plan = json.loads(gelato("trial", "plan", "round-2.toml", "--candidate=descent", "--gain=50", "--json"))
    assert "is not the policy" in run("--write", "--trial=trials/2.json", "--incumbent=export", code=2)
    Path("opcua.toml").write_text(
        Path("opcua.toml").read_text().replace('"export"', '"second"').replace("run.csv", "later.csv")
    )
    with plant.serving():
        run("--write", "--trial=trials/2.json", "--incumbent=export", f"--steps={2 * plan['block_steps']}")
    assert set(pd.read_csv("later.csv").gelato_control) == {0, 1, 2}


@pytest.mark.parametrize(
    ("fault", "alarm", "code"), [("bad", "bad_reading", 2), ("frozen", "frozen_reading", 6)]
)
def test_a_faulty_sensor_leaves_the_plant_to_its_old_controller(plant, fault, alarm, code):
    with plant.serving(), running("--write") as runner:
        wait_for_rows(100)
        plant.node("fault", fault)
        wait_for_rows(rows() + 40)
        plant.node("fault", "")
        wait_for_rows(rows() + 40)
        assert not plant.node("engaged")
        runner.terminate()
        assert f"{alarm} in `temp`; the plant is left" in runner.communicate()[1]
    log = whole_log()
    first = log.gelato_alarm.ne(0).idxmax()
    assert (log.gelato_alarm[first], log.gelato_control[first - 1]) == (code, 1)
    assert (log.gelato_control[first:] == 0).all() and log.temp.isna().any() == (fault == "bad")
    # Those are the old controller's moves.
    end = log[-20:-1]
    errors = end.setpoint - end.temp
    assert (end.valve.diff() - (0.8 * errors.diff() + 0.08 * errors).clip(-5, 5))[
        end.valve.between(1, 99)
    ].abs().max() < 1e-6


def test_a_server_that_is_killed_gets_no_command_when_it_is_back_and_no_step_is_lost(plant):
    with plant.serving() as server, running("--write") as runner:
        wait_for_rows(100)
        beat = plant.node("heartbeat")
        server.kill()
        while "lost_connection" not in (line := runner.stderr.readline()):
            assert line
        before = whole_log()
        assert len(before) >= beat and before.gelato_control[90] == 1
        with plant.serving():
            wait_for_rows(len(before) + 40)
            assert (plant.node("engaged"), plant.node("command")) == (False, 0)
    assert (pd.read_csv("run.csv").gelato_control[len(before) :] == 0).all()


def test_a_late_step_writes_no_command(plant):
    Path("opcua.toml").write_text(Path("opcua.toml").read_text().replace("deadline = 60", "deadline = 1e-9"))
    with plant.serving():
        assert "late; the plant is left" in run("--write", "--steps=100", code=1)
        assert plant.node("command") == 0
    assert len(whole_log()) == 100


def test_a_trial_goes_on_with_its_next_pair_after_the_runner_only_watched(plant):
    gelato("trial", "signal", "--seed=0")
    with plant.serving():
        # The second run ends while it still watches, as one does that has handed the plant back.
        for steps in (150, 1, 5):
            run("--write", "--trial=trials/1.json", f"--steps={steps}")
    blocks = whole_log().gelato_block
    last = blocks[:150].max()
    assert last > 0 and blocks[150] == 0 and blocks[152] == last + last % 2 + 1


def test_a_signal_is_played_within_the_limits(plant):
    [size] = json.loads(gelato("trial", "signal", "--json", "--seed=0"))["sizes"]
    with plant.serving():
        run("--write", "--trial=trials/1.json", "--steps=500")
    log = whole_log()
    stepped = log[log.gelato_control == 3]
    assert len(stepped) > 100 and stepped.jacket.max() <= 90 and size > 5
    assert (log.gelato_valve - log.valve.shift())[stepped.index].abs().max() == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("heartbeat =", "hartbeat =", 2, "did you mean `heartbeat`"),
        ("heartbeat =", "#", 2, "needs the nodes `engaged` and `heartbeat`"),
        ("manual =", "#", 2, "no node for `manual`"),
        ("ns=2;s=inlet", "inlet", 2, "`read.inlet` is `inlet`, which is no node"),
        ("s=inlet", "s=outlet", 2, "no variable `ns=2;s=outlet`"),
        ("poll =", "user = 'me'\npoll =", 2, "in the clear"),
        ("run.csv", "plant.csv", 2, "has other columns"),
        ("temp =", "TEMP =", 0, "watching"),
    ],
)
def test_a_mistake_in_the_wiring_is_named_before_anything_is_written(plant, old, new, code, words):
    Path("opcua.toml").write_text(Path("opcua.toml").read_text().replace(old, new))
    with plant.serving() if "s=" in new or code == 0 else nullcontext():
        assert words in run("--write", "--steps=2", code=code)
