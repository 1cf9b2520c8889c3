"""Gymnasium's and Minari's ways, from the data to the model's environment."""

import subprocess
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest

import gelato

SPACE = gym.spaces.Dict(
    position=gym.spaces.Box(-1, 1, (2,)),
    gear=gym.spaces.Discrete(2, start=1),
    arm=gym.spaces.Dict(angle=gym.spaces.Box(-1, 1, (1,))),
)
QUICK = {"extends": "tiny.toml", "until": "policy", "progress": False}


@pytest.fixture
def dataset(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("minari").absolute()))
    batches = gym.vector.utils.batch_space(SPACE, 31)
    batches.seed(0)
    rng = np.random.default_rng(0)
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=batches.sample(),
            actions=rng.uniform(-1, 1, (30, 1)).astype("float32"),
            rewards=list(rng.normal(size=30)),
            terminations=[False] * 30,
            truncations=[False] * 29 + [True],
        )
        for _ in range(20)
    ]
    with pytest.warns(UserWarning):
        return minari.create_dataset_from_buffers(
            "arm-v0",
            episodes,
            env="MountainCarContinuous-v0",
            observation_space=SPACE,
            action_space=gym.spaces.Box(-1, 1, (1,)),
        )


def test_a_dicts_members_keep_their_names_and_predict_takes_them(dataset):
    result = gelato.fit(dataset, limits=["position_1 <= 2"], **QUICK)
    model = result.model()
    assert model.obs_columns == ["arm_angle", "gear=1", "gear=2", "position_0", "position_1"]
    batch, rows = dataset[0].observations, model.transitions()["observations"][:30]
    np.testing.assert_array_equal(result.predict(batch)[:30], result.predict(rows))

    one = {
        "position": batch["position"][3],
        "gear": batch["gear"][3],
        "arm": {"angle": batch["arm"]["angle"][3]},
    }
    assert result.predict(one).shape == (1,)
    np.testing.assert_array_equal(result.predict(one), result.predict(rows[3]))
    np.testing.assert_array_equal(gelato.load(result.save("arm.gelato")).predict(one), result.predict(one))
    np.testing.assert_array_equal(model.env().reset(options={"observation": one})[0], rows[3])
    for change, message in [
        ({"gear": 3}, "none of its choices"),
        ({"position": np.zeros(3)}, "has the shape"),
    ]:
        with pytest.raises(gelato.InvalidError, match=message):
            result.predict(one | change)


def test_a_pipeline_that_numbers_a_dicts_columns_still_runs(dataset):
    result = gelato.fit(dataset, limits=["obs_4 <= 2"], **QUICK | {"until": "dataset"})
    assert result["dataset"].metrics["obs_columns"] == [f"obs_{col}" for col in range(5)]


def test_init_names_the_environment_of_a_minari_dataset(dataset):
    for source, line in [
        ("minari/arm-v0", '# env = "gym:MountainCarContinuous-v0"'),
        ("minari:arm-v0", "# env = false"),
    ]:
        Path("gelato.toml").unlink(missing_ok=True)
        told = subprocess.run(
            ["gelato", "init", "--data", source], check=True, capture_output=True, text=True
        )
        assert (
            line in Path("gelato.toml").read_text().splitlines()
            and "`gym:MountainCarContinuous-v0`" in told.stderr
        )


def test_the_models_environment_starts_from_a_given_state():
    model = gelato.Pipeline("walk.toml", progress=False).run(until="penalty").model()
    state, action = np.float32([0.25, -0.5]), np.float32([0.5, 0.1])
    expected = model.predict(state, action).next_observations[0]
    for env, options in [(model.env(starts=state), None), (model.env(), {"observation": state})]:
        np.testing.assert_array_equal(env.reset(seed=0, options=options)[0], state)
        np.testing.assert_array_equal(env.step(action)[0], expected)
    env = model.env(starts=[[0, 0], [0.5, 0.5]])
    assert {env.reset(seed=seed)[0][0] for seed in range(20)} == {0, 0.5}
    for wrong, message in [
        ([0, 0, 0], "3 columns"),
        ([0, np.nan], "not finite"),
        (np.zeros((0, 2)), "no rows"),
    ]:
        with pytest.raises(gelato.InvalidError, match=message):
            model.env(starts=wrong)
