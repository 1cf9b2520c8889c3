"""A trained model as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from gelato._data import Data
from gelato.errors import InvalidError
from gelato.model import Array, Model

FEWEST_EPISODES = 10
LONGEST_EPISODE = 1000


def action_space(model: Model) -> gym.Space[Any]:
    """Choices are numbered from 0. Beside amounts, a choice is an amount that takes its nearest level."""
    counts = [len(levels) for levels in model.action_levels]
    if not all(counts):
        return gym.spaces.Box(model.action_low, model.action_high)
    return gym.spaces.Discrete(counts[0]) if len(counts) == 1 else gym.spaces.MultiDiscrete(counts)


class ModelEnv(gym.Env[Array, Any]):
    """`Model.env` makes one. A step follows the model's mean, endings are sampled, and disturbances are
    replayed from the logs. After a start that the user gave, they keep their values.

    `info` has the step's `penalty`, its `reward` before that, and the `broken_limits`. A step on which the
    model breaks down has an infinite penalty, earns the least logged reward, and truncates its episode.
    """

    def __init__(self, model: Model, penalty_weight: float, max_steps: int | None, starts: Data) -> None:
        self.model, self.penalty_weight = model, penalty_weight
        self.logged, episodes = model._native.logged()
        lengths = [end - start for start, end in episodes]
        self.given = None if starts is None or isinstance(starts, str) else self.checked(starts)
        starts = starts if self.given is None else None
        if starts not in (None, "episodes", "anywhere"):
            raise InvalidError(
                f"episodes cannot start at `{starts}`",
                "the choices are `episodes`, `anywhere`, or observations",
            )
        anywhere = starts == "anywhere" or (starts is None and len(episodes) < FEWEST_EPISODES)
        self.starts = np.arange(len(self.logged)) if anywhere else np.array(episodes)[:, 0]
        self.last_rows = np.repeat([end - 1 for _, end in episodes], lengths)
        self.max_steps = max_steps or min(max(lengths), LONGEST_EPISODE)
        self.least_reward = float(model.transitions()["rewards"].min())
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.logged.shape[1:], np.float32)
        self.action_space = action_space(model)
        self.observation: Array | None = None
        # The logged step that disturbances are replayed from. After a given start there is none.
        self.row: int | None = None
        self.steps = 0

    def checked(self, observations: Data) -> Array:
        rows, width = self.model._observations.read(observations)[0], self.logged.shape[1]
        if not len(rows):
            raise InvalidError("the observations to start from have no rows")
        if rows.shape[1] != width:
            raise InvalidError(
                f"the start has {rows.shape[1]} columns, and the model takes {width}",
                "its `obs_columns` name them",
            )
        if not np.isfinite(rows).all():
            raise InvalidError("the observation to start from is not finite")
        return rows.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`options={"observation": …}` starts this episode there."""
        super().reset(seed=seed)
        asked = (options or {}).get("observation")
        given = self.given if asked is None else self.checked(asked)
        if given is None:
            self.row = int(self.np_random.choice(self.starts))
            observation = self.logged[self.row]
        else:
            self.row, observation = None, given[self.np_random.integers(len(given))]
        self.observation, self.steps = observation, 0
        return observation.copy(), {} if self.row is None else {"row": self.row}

    def in_units(self, action: Any) -> Array:
        model = self.model
        values = np.array(model._actions.read(action)[0]).reshape(-1)
        if len(values) != len(model.action_columns):
            raise InvalidError(
                f"the action has {len(values)} values, and the model takes {model.action_columns}"
            )
        is_numbered = all(model.action_levels)
        for col, levels in enumerate(model.action_levels):
            if is_numbered and not 0 <= values[col] <= len(levels) - 1:
                raise InvalidError(
                    f"`{model.action_columns[col]}` has no choice {values[col]:g}",
                    f"its levels {levels} are numbered from 0",
                )
            if levels:
                nearest = np.abs((np.arange(len(levels)) if is_numbered else np.array(levels)) - values[col])
                values[col] = levels[int(nearest.argmin())]
        return np.clip(values, model.action_low, model.action_high)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self.observation is None:
            raise gym.error.ResetNeeded("call `reset` before `step`")
        replayed = None if self.row is None else [self.row]
        step = self.model._native.predict(self.observation[None], self.in_units(action)[None], replayed)
        [arrived], [reward], [end_probability], [penalty], [broken] = step
        if self.row is not None:
            self.row = min(self.row + 1, int(self.last_rows[self.row]))
        self.steps += 1
        info = {
            "penalty": float(penalty),
            "reward": float(reward),
            "broken_limits": [self.model.limits[i] for i in broken],
        }
        if not np.isfinite([penalty, reward, *arrived]).all():
            return self.observation.copy(), self.least_reward, False, True, info
        self.observation, terminal = arrived, bool(self.np_random.random() < end_probability)
        earned = float(reward) - self.penalty_weight * self.model.reward_scale * float(penalty)
        return arrived.copy(), earned, terminal, not terminal and self.steps >= self.max_steps, info
