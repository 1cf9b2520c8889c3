"""Runs Gymnasium environments for gelato: one JSON request a line, one JSON answer a line.

Any exception ends the process, and gelato shows the traceback.
"""

import importlib.metadata
import json
import os
import re
import sys
from typing import Any

import gymnasium as gym
import numpy as np

Env = gym.Env[Any, Any]


def make(name: str, options: dict[str, Any]) -> Env:
    if name.startswith("gym:"):
        arguments = dict(options)
        wrappers = arguments.pop("additional_wrappers", [])
        return wrap(gym.make(name.removeprefix("gym:"), disable_env_checker=True, **arguments), wrappers)
    import gelato_physics  # Only these tasks need MuJoCo.

    return gelato_physics.make(name)


def wrap(env: Env, wrappers: list[dict[str, Any]]) -> Env:
    """Adds the wrappers of a dataset's spec, after the first ones, which its registration has applied."""
    for wrapper in wrappers[len(env.spec.additional_wrappers) if env.spec else 0 :]:
        if wrapper["kwargs"] is None:
            raise SystemExit(f"the dataset does not record the arguments of its wrapper `{wrapper['name']}`")
        make_wrapper: Any = gym.envs.registration.load_env_creator(wrapper["entry_point"])
        env = make_wrapper(env=env, **wrapper["kwargs"])
    return env


def unmet(requirements: list[str]) -> list[str]:
    """A sentence for each package that is missing, or is not the version that is pinned."""
    sentences = []
    for requirement in requirements:
        name = re.split(r"[^\w.-]", requirement.strip())[0]
        versions = [package.version for package in importlib.metadata.distributions(name=name)]
        pinned = re.search(r"==\s*([\w.]*\w)", requirement)
        if not versions or (pinned and not f"{versions[0]}.".startswith(f"{pinned[1]}.")):
            found = f"{versions[0]} is" if versions else "it is not"
            sentences.append(f"the dataset requires `{requirement}`, and {found} installed")
    return sentences


def with_sorted_dicts(space: gym.Space[Any]) -> gym.Space[Any]:
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict([(key, with_sorted_dicts(space[key])) for key in sorted(space.spaces)])
    if isinstance(space, gym.spaces.Tuple):
        return gym.spaces.Tuple(map(with_sorted_dicts, space.spaces))
    return space


def members(space: gym.Space[Any]) -> list[gym.Space[Any]]:
    if isinstance(space, gym.spaces.Dict):
        return list(space.spaces.values())
    return list(space.spaces) if isinstance(space, gym.spaces.Tuple) else []


def action_columns(space: gym.Space[Any]) -> list[tuple[float, float, bool]]:
    """Each column's least and greatest value, and whether it is a choice among the whole numbers between."""
    if isinstance(space, gym.spaces.Box):
        return [
            (float(low), float(high), space.dtype == np.bool_)
            for low, high in zip(space.low.flat, space.high.flat, strict=True)
        ]
    if isinstance(space, gym.spaces.MultiBinary):
        return [(0, 1, True)] * gym.spaces.flatdim(space)
    if isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, gym.spaces.Discrete) else space.nvec)
        return [
            (int(low), int(low + n - 1), True) for low, n in zip(np.ravel(space.start), counts, strict=True)
        ]
    if not members(space):
        raise SystemExit(f"actions must be numbers, not {space}")
    return [column for member in members(space) for column in action_columns(member)]


def to_action(space: gym.Space[Any], values: list[float]) -> Any:
    """Takes this space's columns from the front of `values`."""
    if isinstance(space, gym.spaces.Dict):
        return {key: to_action(member, values) for key, member in space.spaces.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(to_action(member, values) for member in space.spaces)
    own = np.array([values.pop(0) for _ in range(int(np.prod(space.shape or ())))]).reshape(space.shape or ())
    if isinstance(space, gym.spaces.Discrete):
        return round(float(own))
    return (own if isinstance(space, gym.spaces.Box) else own.round()).astype(space.dtype)


def describe_actions(space: gym.Space[Any]) -> dict[str, Any]:
    if isinstance(space, gym.spaces.Discrete) and space.start == 0:
        return {"discrete": int(space.n)}
    columns = action_columns(space)
    bounds = {"low": [low for low, _, _ in columns], "high": [high for _, high, _ in columns]}
    is_bounded = np.isfinite(list(bounds.values())).all()
    levels = [list(range(int(low), int(high) + 1)) if is_choice else [] for low, high, is_choice in columns]
    box = {"dim": len(columns), "bounds": bounds if is_bounded else None}
    return {"box": box | {"levels": levels if any(levels) else []}}


def column_names(env: Env, part: str, space: gym.Space[Any]) -> list[str]:
    """Those in the environment's metadata, else the keys of a Dict of single numbers, else none."""
    size = len(action_columns(space)) if part == "action" else gym.spaces.flatdim(space)
    declared = env.unwrapped.metadata.get(f"{part}_columns")
    if declared is not None:
        if len(declared) != size:
            raise SystemExit(f"`{part}_columns` in the metadata has {len(declared)} names for {size} columns")
        return [str(name) for name in declared]
    if isinstance(space, gym.spaces.Dict) and len(space.spaces) == size:
        return [str(key) for key in space.spaces]
    return []


def finite(values: Any, what: str) -> list[float]:
    array = np.asarray(values, dtype=np.float32).ravel()
    if not np.isfinite(array).all():
        raise SystemExit(f"the environment gave {what} that is not finite: {array}")
    numbers: list[float] = array.tolist()
    return numbers


class Lanes:
    """Copies of one environment, made when first used. Each public method is a request."""

    def __init__(self) -> None:
        self.name = ""
        self.options: dict[str, Any] = {}
        self.envs: dict[int, Env] = {}
        # The space that observations are flattened by.
        self.space: gym.Space[Any] = gym.Space()
        # The same for actions.
        self.actions: gym.Space[Any] = gym.Space()

    def open(
        self, env: str, options: dict[str, Any], sorts_dicts: bool, requirements: list[str]
    ) -> tuple[dict[str, Any], int | None, dict[str, Any], list[str]]:
        self.name, self.options = env, options
        lacking = unmet(requirements)
        try:
            first = self._lane(0)
        except (ImportError, gym.error.Error) as error:
            advice = "install what it needs in an interpreter, and set `GELATO_PYTHON` to that"
            raise SystemExit("\n".join([f"{type(error).__name__}: {error}", *lacking, advice])) from error
        self.space = with_sorted_dicts(first.observation_space) if sorts_dicts else first.observation_space
        self.actions = with_sorted_dicts(first.action_space) if sorts_dicts else first.action_space
        spec = {
            "observations": {"vector": gym.spaces.flatdim(first.observation_space)},
            "actions": describe_actions(self.actions),
        }
        names = {
            "observations": column_names(first, "obs", self.space),
            "actions": column_names(first, "action", self.actions),
        }
        return spec, first.spec.max_episode_steps if first.spec else None, names, lacking

    def reset(self, lane: int, seed: int) -> list[float]:
        return self._observe(self._lane(lane).reset(seed=seed)[0])

    def step(self, moves: list[tuple[int, list[float]]]) -> list[Any]:
        return [self._act(self.envs[lane], action) for lane, action in moves]

    def replay(
        self, qpos: list[list[float]], qvel: list[list[float]], actions: list[list[float]]
    ) -> list[list[float]] | None:
        env = self._lane(0)
        model = getattr(env.unwrapped, "model", None)
        sizes = getattr(model, "nq", None), getattr(model, "nv", None)
        if not (qpos and hasattr(env.unwrapped, "set_state") and sizes == (len(qpos[0]), len(qvel[0]))):
            return None
        observations = []
        for position, velocity, action in zip(qpos, qvel, actions, strict=True):
            env.reset(seed=0)
            env.get_wrapper_attr("set_state")(np.array(position), np.array(velocity))
            observations.append(self._act(env, action)[0])
        return observations

    def _lane(self, lane: int) -> Env:
        if lane not in self.envs:
            self.envs[lane] = make(self.name, self.options)
        return self.envs[lane]

    def _observe(self, observation: Any) -> list[float]:
        return finite(gym.spaces.flatten(self.space, observation), "an observation")

    def _act(self, env: Env, action: list[float]) -> tuple[list[float], float, bool, bool]:
        observation, reward, terminated, truncated, _ = env.step(to_action(self.actions, action))
        reward = finite(reward, "a reward")[0]
        return self._observe(observation), reward, bool(terminated), bool(truncated)


def main() -> None:
    # Environments print. Keep the real stdout for answers, and send the rest to stderr.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # As under `python -m`, a user's package may lie in the working directory.
    sys.path.append(os.getcwd())
    lanes = Lanes()
    for line in sys.stdin:
        request = json.loads(line)
        answers.write(json.dumps(getattr(lanes, request.pop("op"))(**request)) + "\n")
        answers.flush()


if __name__ == "__main__":
    main()
