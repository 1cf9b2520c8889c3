"""The trained model, on arrays and as an environment."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.utils.env_checker import check_env

import gelato

QUICK = {"extends": "tiny.toml", "until": "penalty", "progress": False, "reward": "-abs(next(level) - 0.3)"}
TRAINED = {"model.steps": 2000, "model.learning_rate": 0.01}


def test_predictions_are_the_plants_and_the_penalty_is_that_of_score(tank):
    result = gelato.fit(tank, action="valve", settings=TRAINED, **QUICK)
    model = result.model()
    step = model.predict(tank, tank)
    truth = 0.7 * tank.level + 0.4 * tank.valve
    assert np.abs(step.next_observations[:, 0] - truth).mean() < 0.01
    assert np.abs(step.rewards + np.abs(truth - 0.3)).mean() < 0.03 and not step.terminals.any()
    np.testing.assert_allclose(model.penalty(tank, tank), result.score(tank)["penalty"], rtol=1e-2, atol=1e-2)
    assert model.penalty([5.0], [0.0]) > 10 * step.penalties.mean()

    session = onnxruntime.InferenceSession(str(result.export(model=True)))
    inputs = {
        "observation": tank[["level"]].to_numpy("float32"),
        "action": tank[["valve"]].to_numpy("float32"),
    }
    arrived, codes = session.run(["next_observation", "code"], inputs)
    np.testing.assert_allclose(arrived, step.next_observations, atol=1e-4)
    np.testing.assert_allclose(codes, model.codes(tank, tank), atol=1e-4)


def test_a_geodesic_joins_its_ends_and_is_as_long_as_the_metric_makes_it(tank):
    model = gelato.fit(tank, action="valve", settings=TRAINED, **QUICK).model()
    codes = model.codes(tank[:40], tank[:40])
    paths = model.geodesics(codes[:20], codes[20:], segments=32)
    np.testing.assert_allclose(
        paths.points[:, [0, -1]], np.stack([codes[:20], codes[20:]], axis=1), atol=1e-5
    )
    steps, middles = np.diff(paths.points, axis=1), (paths.points[:, 1:] + paths.points[:, :-1]) / 2
    metric = model.metric(middles.reshape(-1, codes.shape[1])).reshape(*steps.shape, -1)
    lengths = np.sqrt(np.einsum("psi,psij,psj->ps", steps, metric, steps)).sum(axis=1)
    assert np.median(np.abs(lengths / paths.lengths - 1)) < 0.05

    for call, message in [
        (lambda: model.metric(codes[:, :2]), "have 2 columns"),
        (lambda: model.geodesics(codes, codes[:3]), "40 starts and 3 ends"),
        (lambda: model.codes(tank, tank[:3]), "1500 observations and 3 actions"),
    ]:
        with pytest.raises(gelato.InvalidError, match=message):
            call()


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized|not having a spec)")
@pytest.mark.parametrize(
    ("action", "method", "space"),
    [
        (["valve"], "latent", gym.spaces.Box),
        (["valve"], "ensemble", gym.spaces.Box),
        (["gear"], "latent", gym.spaces.Discrete),
        (["gear", "pump"], "latent", gym.spaces.MultiDiscrete),
        (["valve", "gear"], "latent", gym.spaces.Box),
    ],
)
def test_gymnasiums_checker_passes(tank, action, method, space):
    logs = tank.assign(gear=np.digitize(tank.valve, [-0.5, 0.5]) * 2 + 1, pump=tank.valve > 0)
    options = QUICK | {
        "settings": {"model.method": method},
        "until": "model" if method == "ensemble" else "penalty",
    }
    env = gelato.fit(logs, obs="level", action=action, discrete="auto", history=1, **options).model().env()
    assert isinstance(env.action_space, space)
    check_env(env)
    env.reset(seed=0)
    observation, *_ = env.step(env.action_space.sample())
    if "gear" in action:
        assert observation[env.model.obs_columns.index("gear[t-1]")] in (1, 3, 5)


def test_an_episode_replays_disturbances_charges_the_penalty_and_names_broken_limits(tank):
    logs = tank.assign(weather=np.sin(np.arange(len(tank)) / 9).round(4))
    model = gelato.fit(
        logs, action="valve", exogenous="weather", limits="level <= 0.5", settings=TRAINED, **QUICK
    ).model()
    env = model.env(penalty_weight=2, max_steps=12)
    _, start = env.reset(seed=1)
    for t in range(1, 13):
        (level, weather), reward, terminal, truncated, info = env.step([0.9])
        assert weather == pytest.approx(logs.weather[start["row"] + t], abs=1e-6)
        assert info["reward"] == pytest.approx(-abs(level - 0.3), abs=1e-6)
        assert reward == pytest.approx(info["reward"] - 2 * model.reward_scale * info["penalty"])
        assert (terminal, truncated) == (False, t == 12)
    assert info["penalty"] > 0 and info["broken_limits"] == ["level <= 0.5"]
