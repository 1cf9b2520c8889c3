"""Each test runs against the installed wheel, in a folder and with a cache of its own."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

TINY = """
extends = "gelato"
[stages.model]
steps = 60
latent_dim = 4
hidden = [16]
forward_hidden = [16]
[stages.variance]
steps = 30
hidden = [16]
[stages.penalty]
audit_pairs = 2
[stages.policy]
steps = 60
hidden = [16]
rollouts = 100
[stages.eval]
episodes = 3
steps = 20
"""
WALK = """
extends = "tiny.toml"
env = "detour"
[stages.dataset]
collect = [{ policy = "detour-walker", steps = 2000 }]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GELATO_CACHE", "GELATO_REMOTE"):
        monkeypatch.delenv(name, raising=False)
    Path(".gelato").mkdir()
    Path("tiny.toml").write_text(TINY)
    Path("walk.toml").write_text(WALK)
    Path("tiny-auto.toml").write_text(
        TINY.replace('"gelato"', '"auto"') + "[stages.judge]\nsteps = 300\nhidden = [16]\n"
    )


@pytest.fixture
def repository():
    return Path(__file__).parents[2]


@pytest.fixture
def command():
    """Runs the `gelato` command with `--json`, and gives its stages by name."""

    def run(*arguments):
        printed = subprocess.run(["gelato", *arguments, "--json"], check=True, capture_output=True).stdout
        return {stage["name"]: stage for stage in json.loads(printed)["stages"]}

    return run


@pytest.fixture
def tank():
    """A frame of a level that follows `0.7 level + 0.4 valve`, under random settings of the valve."""
    import pandas as pd

    rng = np.random.default_rng(0)
    valve, level = rng.uniform(-1, 1, 1500).round(3), [0.0]
    for setting in valve[:-1]:
        level.append(round(0.7 * level[-1] + 0.4 * setting + rng.normal(0, 0.005), 4))
    return pd.DataFrame(
        {"time": pd.date_range("2025-01-01", periods=len(valve), freq="10s"), "level": level, "valve": valve}
    )
