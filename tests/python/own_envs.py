"""A user's own package of environments, sound and faulty."""

import os
import time

import gymnasium as gym
import numpy as np


class Counter(gym.Env):
    """Pays 2 on every step, and prints as it goes."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Box(-3.0, 5.0, (1,))

    def __init__(self, fault=None, pay=2.0):
        self.fault, self.pay = fault, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2), {}

    def step(self, action):
        assert self.action_space.contains(action)
        print("stepping")
        if self.fault == "raise":
            raise RuntimeError("the pump is on fire")
        if self.fault == "exit":
            os._exit(7)
        if self.fault == "hang":
            time.sleep(600)
        return (
            np.full(2, np.nan) if self.fault == "nan" else self.np_random.normal(size=2),
            self.pay,
            False,
            False,
            {},
        )


class Tank(Counter):
    """Names its columns."""

    def __init__(self):
        super().__init__()
        self.metadata = {"obs_columns": ["obs_1", "obs_2"], "action_columns": ["action_1"]}


class Line(gym.Env):
    """Lists its Dict's keys out of alphabetical order, and pays each action."""

    action_space = gym.spaces.Box(-1.0, 1.0, (1,))
    observation_space = gym.spaces.Dict([("position", action_space), ("clock", action_space)])

    def reset(self, *, seed=None, options=None):
        return {"position": [0.5], "clock": [0.0]}, {}

    def step(self, action):
        return self.reset()[0], action[0], False, False, {}


class Switchboard(Counter):
    """Pays 1 for each of gear 2, a switch that is on, and a valve that is more than half open."""

    action_space = gym.spaces.Dict(
        gear=gym.spaces.Discrete(3, start=1),
        switch=gym.spaces.MultiBinary(1),
        valve=gym.spaces.Box(0, 1, (1,)),
    )

    def step(self, action):
        assert self.action_space.contains(action)
        pay = np.sum([action["gear"] == 2, action["switch"][0] == 1, action["valve"][0] > 0.5])
        return self.np_random.normal(size=2), float(pay), False, False, {}


gym.register("Switchboard-v0", Switchboard, max_episode_steps=10)
gym.register("Line-v0", Line, max_episode_steps=10)
gym.register("Tank-v0", Tank, max_episode_steps=10)
gym.register("Counter-v0", Counter, max_episode_steps=10)
for fault in ["raise", "exit", "hang", "nan"]:
    gym.register(f"{fault.title()}-v0", Counter, max_episode_steps=10, kwargs={"fault": fault})
