"""From logs to a deployed policy."""

import html
import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import gelato

TANK = {
    "action": "valve",
    "reward": "-abs(next(level) - 0.3)",
    "extends": "tiny-auto.toml",
    "progress": False,
}


def test_the_readmes_five_lines_give_a_policy_that_holds_the_level_with_no_rust_and_no_pytorch(
    tank, repository
):
    assert shutil.which("cargo") is None
    lines = re.search(r"```python\n(.*?)```", (repository / "README.md").read_text(), re.S)[1]
    assert len([line for line in lines.splitlines() if line]) <= 5
    tank.assign(temp=62 + 10 * tank.level).drop(columns="level").to_csv("logs.csv", index=False)
    check = "import sys; assert 'torch' not in sys.modules"
    printed = subprocess.run(
        [sys.executable, "-c", lines + check], check=True, capture_output=True, text=True
    )
    assert printed.stdout.startswith("Better")

    session, level, valve = onnxruntime.InferenceSession("export/controller.onnx"), 0.0, np.float32([[0]])
    state = np.zeros((1, session.get_inputs()[2].shape[1]), np.float32)
    for _ in range(20):
        reading = np.float32([[62 + 10 * level]])
        valve, state = session.run(None, {"reading": reading, "previous_action": valve, "state": state})
        level = 0.7 * level + 0.4 * valve.item()
    assert 62 + 10 * level == pytest.approx(65, abs=0.3)


def test_a_result_predicts_scores_exports_and_reports_alike(tank, command):
    result = gelato.fit(tank, limits=["valve <= 0.5"], **TANK)
    assert result.verdict in ("better", "unproven") and result.explanation in repr(result)
    assert result.chosen in [candidate["name"] for candidate in result.candidates]
    assert {stage["state"] for stage in command("status", str(result.file)).values()} == {"cached"}

    actions = result.predict(tank, candidate="bold")
    session = onnxruntime.InferenceSession(str(result.export("out", candidate="bold")))
    exported = session.run(None, {"observation": tank[["level"]].to_numpy("float32")})[0]
    np.testing.assert_allclose(actions, exported, atol=1e-5)
    assert actions.max() <= 0.5
    np.testing.assert_allclose(result.predict([tank.level[7]], candidate="bold"), actions[7], atol=1e-6)
    np.testing.assert_array_equal(result.predict(tank.level.to_numpy(), candidate="bold"), actions)
    assert json.loads(Path("out/policy.json").read_text())["sample_period"] == 10

    today = tank[:200].copy()
    today.loc[100:, "valve"] *= 30
    scores = result.score(today, error=True, candidate="bold")
    assert np.median(scores["penalty"][100:]) > 5 * scores["penalty"][:100].mean()
    np.testing.assert_allclose(scores["policy_valve"], actions[:200, 0], atol=1e-5)
    assert scores["time"][1].endswith("00:00:10")

    page = result.report().html
    assert result.verdict in page.lower() and html.escape(page) in result._repr_html_()


def test_a_regulator_predicts_along_a_log_as_its_export_acts(tank):
    result = gelato.fit(tank, **TANK)
    session = onnxruntime.InferenceSession(str(result.export("out").with_name("controller.onnx")))
    state, actions = np.zeros((1, session.get_inputs()[2].shape[1]), np.float32), result.predict(tank)
    assert result.chosen in ("pid", "mpc", "descent") and actions.shape == (len(tank), 1)
    for row in range(30):
        reading, last = np.float32([[tank.level[row]]]), np.float32([[tank.valve[max(row - 1, 0)]]])
        action, state = session.run(None, {"reading": reading, "previous_action": last, "state": state})
        np.testing.assert_allclose(actions[row], action[0], atol=1e-4)
    with pytest.raises(gelato.Error, match="valve"):
        result.predict(tank.drop(columns="valve"))


def test_an_unproven_policy_is_exported_only_by_name(tank):
    # No action moves this reward, so no policy can beat the logs.
    logs = tank.assign(noise=np.random.default_rng(1).normal(size=len(tank)))
    result = gelato.fit(logs, **TANK | {"obs": "level", "reward": "noise"})
    assert result.verdict == "unproven"
    with pytest.raises(gelato.Error, match=r"(?si)keep the present.*`candidate=") as caught:
        result.export("out")
    assert "--candidate" not in str(caught.value) and not Path("out").exists()
    assert result.export("out", candidate=result.chosen).exists()


def test_the_distribution_has_a_name_of_its_own_and_brings_what_reads_a_frame():
    assert metadata.version("gelato-rl") == gelato.__version__
    assert any(re.fullmatch("pyarrow[^;]*", needed) for needed in metadata.requires("gelato-rl"))


def test_a_columns_name_stays_text_in_the_notebook(tank):
    name = '"><script>alert(1)</script>'
    result = gelato.fit(tank.assign(**{name: tank.level**2}), **TANK)
    assert "alert(1)" in result.report().html and "<script>alert" not in result.report().html
    assert "<script" not in result._repr_html_()


@pytest.mark.parametrize(
    ("changes", "message", "hint"),
    [
        ({"action": None}, "usual name of an action", "action="),
        ({"action": "valv"}, "valv", ""),
        ({"reward": None}, "usual name of a reward", "reward="),
        ({"reward": "level +"}, "at character", ""),
        ({"limts": ["valve <= 1"]}, "unknown setting `limts`", "did you mean `limits`?"),
        ({"settings": {"polcy.steps": 5}}, "there is no stage `polcy`", "did you mean `policy`?"),
        ({"settings": {"policy.steps": None}}, "cannot be", ""),
        ({"settings": {"policy.lambda": float("nan")}}, "cannot be a setting", ""),
        ({"threads": 0}, "`threads` must be", ""),
    ],
)
def test_a_wrong_argument_is_an_exception_with_its_hint(tank, changes, message, hint):
    with pytest.raises(gelato.Error, match=re.escape(message)) as caught:
        gelato.fit(tank, **TANK | changes)
    assert hint in (caught.value.hint or "") and hint in str(caught.value)


def test_a_wrong_observation_is_refused(tank):
    result = gelato.fit(tank, history=1, **TANK)
    for wrong, message in [
        (tank, r"no column `level\[t-1\]`"),
        (np.zeros((2, 2)), "takes 3"),
        ([0, np.nan, 0], "not finite"),
    ]:
        with pytest.raises(gelato.InvalidError, match=message):
            result.predict(wrong, candidate="bold")
    assert result.predict(np.zeros((0, 3)), candidate="bold").shape == (0, 1)
