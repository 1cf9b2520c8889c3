"""Users' own programs, and the examples of them."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gelato

PROGRAM = """
import numpy as np, gelato
job = gelato.stage.job()
data = job.transitions()
weight = np.linalg.lstsq(data["observations"], np.arctanh(0.9 * data["actions"]))[0].T
gelato.save_policy(job.output / "policy.safetensors", [(weight, [0, job.settings["bias"]])])
step = job.model().predict(data["observations"], data["actions"])
error = np.abs(step.next_observations - data["next_observations"]).mean()
rewards = data["rewards"]
job.save_metrics({"steps": len(rewards), "return": rewards.sum(), "weight": weight, "error": error})
"""
STAGE = """
extends = "walk.toml"
[stages.mine]
kind = "command"
makes = "policy"
needs = ["model", "variance", "index", "penalty"]
command = "python mine.py"
settings.bias = 0.5
"""


def test_a_program_reads_its_job_and_its_policy_acts_as_it_was_written():
    Path("mine.py").write_text(PROGRAM)
    Path("mine.toml").write_text(STAGE)
    result = gelato.Pipeline("mine.toml").run(until="mine")
    own, logged = result["mine"].metrics, result["dataset"].metrics
    assert own["steps"] == logged["transitions"] and own["error"] < 0.5
    assert own["return"] == pytest.approx(logged["mean_return"] * logged["episodes"], rel=1e-4)
    rows = np.random.default_rng(0).uniform(-1, 1, (9, 2))
    expected = np.tanh(rows @ np.transpose(own["weight"]) + [0, 0.5])
    np.testing.assert_allclose(result.predict(rows, candidate="mine"), expected, atol=1e-5)


def test_wrong_layers_and_a_job_outside_gelato_are_refused():
    with pytest.raises(gelato.InvalidError, match="layer 1 has a weight of shape"):
        gelato.save_policy("p", [(np.zeros((4, 2)), np.zeros(4)), (np.zeros((4, 1)), np.zeros(1))])
    with pytest.raises(gelato.InvalidError, match="`obs_mean` has 3 values, not 2"):
        gelato.save_policy("p", [(np.zeros((1, 2)), [0])], obs_mean=[0, 0, 0])
    with pytest.raises(gelato.InvalidError, match="did not start this program"):
        gelato.stage.job()


def test_the_ten_line_penalty_keeps_the_policy_out_of_the_pit_as_gelatos_does(repository):
    shutil.copytree(repository / "examples/own_penalty", "example")
    assert len([line for line in Path("example/nearest.py").read_text().splitlines() if line]) <= 10
    result = gelato.Pipeline("example/sweep.toml", {"seed": 0}, progress=False).run()
    returns = result.frame().set_index("penalty").mean_return
    assert (
        min(returns["gelato"], returns["nearest"])
        > result["dataset"].metrics["mean_return"]
        > returns["none"]
    )
    assert result["model"].state == "ran"


@pytest.mark.slow
def test_d3rlpys_iql_is_judged_beside_gelatos_candidates(repository):
    shutil.copytree(repository / "examples/own_algorithm", "example")
    settings = {f"{name}.enabled": False for name in ("careful", "far", "bold", "long")} | {
        "policy.steps": 3000,
        "model.steps": 3000,
        "judge.steps": 2000,
        "iql.settings.steps": 2000,
    }
    result = gelato.Pipeline("example/iql.toml", settings).run()
    [iql] = [own for own in result["eval"].metrics["candidates"] if own["name"] == "iql"]
    assert iql["mean_return"] > 0.9 * result["dataset"].metrics["mean_return"]
    assert iql["judged_return"] == pytest.approx(iql["mean_return"], rel=0.25)
    assert result.export(candidate="iql").exists()


@pytest.mark.slow
def test_stable_baselines_trains_in_the_model_and_beats_the_logs_in_the_simulator(repository):
    Path("demo.toml").write_text(
        'extends = "demo"\n[stages.import]\nfile = "sb3.safetensors"\n[stages.eval]\nneeds = ["import"]'
    )
    subprocess.run(
        [sys.executable, repository / "examples/train_in_model.py", "demo.toml", "sb3.safetensors"],
        check=True,
    )
    result = gelato.Pipeline("demo.toml").run(until="eval")
    assert result["eval"].metrics["mean_return"] > result["dataset"].metrics["mean_return"]


@pytest.mark.slow
def test_a_stable_baselines_policy_as_onnx_is_judged(repository):
    Path("demo.toml").write_text('extends = "demo"')
    script = repository / "examples/train_in_model.py"
    subprocess.run([sys.executable, script, "demo.toml", "sb3.onnx", "--steps=3000"], check=True)
    Path("judged.toml").write_text("""
        extends = "auto"
        env = "windy-detour"
        [stages]
        dataset.collect = [{ policy = "detour-walker", steps = 20_000 }]
        judge.steps = 2000
        sb3 = { kind = "import", file = "sb3.onnx", candidate_of = "policy" }
    """)
    judged = gelato.Pipeline("judged.toml").run(until="policy.sb3")["policy.sb3"].metrics
    print(judged)
    assert 0 < judged["judged_return"] < 100 and judged["logged_return"] > 0
