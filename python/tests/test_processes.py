"""The package in other processes: forked children, pickles and Slurm's jobs."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import gelato

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="it forks"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_environments_in_other_processes_step_as_they_do_here(context):
    result = gelato.Pipeline("walk.toml", threads=2, progress=False).run(until="penalty")
    model = result.model()
    here = gym.vector.SyncVectorEnv([model.env] * 2)
    actions = np.float32([[0.5, 0.1], [-0.2, 0.3]])
    here.reset(seed=0)
    expected = here.step(actions)
    there = gym.vector.AsyncVectorEnv([model.env, lambda: result.model().env()], context=context)
    try:
        there.reset(seed=0)
        there.step_async(actions)
        found = there.step_wait(timeout=60)
    finally:
        there.close(terminate=True)
    for own, other in zip(found[:4], expected[:4], strict=True):
        np.testing.assert_array_equal(own, other)


def test_a_forked_child_predicts_many_rows():
    result = gelato.Pipeline("walk.toml", threads=2, progress=False).run(until="policy")
    rows = np.random.default_rng(0).uniform(-1, 1, (5000, 2))
    expected = result.predict(rows)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(result.predict(rows), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).predict(rows), expected)


def test_a_pickled_environment_carries_on_without_the_cache():
    env = gelato.Pipeline("walk.toml", progress=False).run(until="penalty").model().env()
    env.reset(seed=0)
    saved = pickle.dumps(env)
    shutil.rmtree(".gelato")
    copy = pickle.loads(pickle.dumps(pickle.loads(saved)))
    np.testing.assert_equal(copy.step([0.5, 0.1]), env.step([0.5, 0.1]))
    with pytest.raises(gelato.InvalidError, match="has left the cache"):
        pickle.dumps(env)


def test_a_queued_job_runs_after_the_package_is_uninstalled(monkeypatch):
    for name, body in {"sbatch": "echo 7", "squeue": ""}.items():
        Path("bin").mkdir(exist_ok=True)
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        Path("bin", name).chmod(0o755)
    shutil.copytree(Path(gelato.__file__).parent, "gelato")
    submit = ["run", "walk.toml", "--until", "dataset", "--executor", "slurm", "--detach"]
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    subprocess.run([sys.executable, "-m", "gelato", *submit], check=True)

    shutil.rmtree("gelato")
    Path("gelato.py").write_text("raise SystemExit('another version')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    [script] = Path(".gelato/slurm").glob("*/job.sh")
    subprocess.run(["bash", script], check=True)
    assert gelato.Pipeline("walk.toml").plan()["dataset"].state == "cached"
