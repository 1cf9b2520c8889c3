"""Runs Gymnasium environments for gelato: one JSON request a line, one JSON answer a line.

Any exception ends the process, and gelato shows the traceback.
"""

import json
import os
import sys
from typing import Any

import gymnasium as gym
import numpy as np

Env = gym.Env[Any, Any]


def make(name: str, options: dict[str, Any]) -> Env:
    if name.startswith("gym:"):
        return gym.make(name.removeprefix("gym:"), disable_env_checker=True, **options)
    import gelato_physics  # Only these tasks need MuJoCo.

    return gelato_physics.make(name)


def describe_actions(space: gym.Space[Any]) -> dict[str, Any]:
    if isinstance(space, gym.spaces.Discrete):
        return {"discrete": int(space.n)}
    if not isinstance(space, gym.spaces.Box):
        raise SystemExit(f"actions must be a Box or Discrete, not {space}")
    bounds = {"low": space.low.ravel().tolist(), "high": space.high.ravel().tolist()}
    return {"box": {"dim": space.low.size, "bounds": bounds if space.is_bounded() else None}}


def column_names(env: Env, part: str, space: gym.Space[Any]) -> list[str]:
    """Those in the environment's metadata, else the keys of a Dict of single numbers, else none."""
    size = 1 if isinstance(space, gym.spaces.Discrete) and part == "action" else gym.spaces.flatdim(space)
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

    def open(self, env: str, options: dict[str, Any]) -> tuple[dict[str, Any], int | None, dict[str, Any]]:
        self.name, self.options = env, options
        first = self._lane(0)
        spec = {
            "observations": {"vector": gym.spaces.flatdim(first.observation_space)},
            "actions": describe_actions(first.action_space),
        }
        names = {
            "observations": column_names(first, "obs", first.observation_space),
            "actions": column_names(first, "action", first.action_space),
        }
        return spec, first.spec.max_episode_steps if first.spec else None, names

    def reset(self, lane: int, seed: int) -> list[float]:
        env = self._lane(lane)
        return self._observe(env, env.reset(seed=seed)[0])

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

    def _observe(self, env: Env, observation: Any) -> list[float]:
        return finite(gym.spaces.flatten(env.observation_space, observation), "an observation")

    def _act(self, env: Env, action: list[float]) -> tuple[list[float], float, bool, bool]:
        space = env.action_space
        if isinstance(space, gym.spaces.Discrete):
            answer = env.step(int(space.start) + round(action[0]))
        else:
            answer = env.step(np.array(action, dtype=space.dtype).reshape(space.shape or ()))
        observation, reward, terminated, truncated, _ = answer
        reward = finite(reward, "a reward")[0]
        return self._observe(env, observation), reward, bool(terminated), bool(truncated)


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
