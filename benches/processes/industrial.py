"""The task on Siemens' industrial benchmark (Hein et al., 2017), which is noisy and has hidden state."""

import numpy as np
from industrial_benchmark_python.IDS import IDS
from simulators import Array, Jumping

from processes.control import PI, Controller, Reading
from processes.task import Actuator, ProcessTask

# The benchmark still uses this name, which NumPy has dropped.
np.float = float  # type: ignore[attr-defined]

# The benchmark's own action is the change of each steering, from -1 to 1, times these.
FULL_MOVES = np.array([1, 10, 100 * np.sin(np.pi / 12) / 0.9 / 5])


class IndustrialPlant:
    """Its actions are the three steerings themselves, as a historian would log them."""

    def __init__(self, seed: int) -> None:
        self.setpoint = Jumping(np.random.default_rng(seed), (30, 70), (100, 301))
        self.benchmark = IDS(self.setpoint.value, inital_seed=seed)

    def values(self) -> Reading:
        state = self.benchmark.state
        return {"fatigue": state["f"], "consumption": state["c"], "setpoint": self.setpoint.value}

    def step(self, action: Array) -> None:
        state = self.benchmark.state
        state["p"] = self.setpoint.value
        self.benchmark.step((action - [state["v"], state["g"], state["h"]]) / FULL_MOVES)
        self.setpoint.step()


def controller() -> Controller:
    """A slow loop raises the velocity against fatigue. Gain and shift drift back to where they started."""
    loop = PI(0.005, 0.005)

    def control(reading: Reading, position: Array) -> Array:
        moves = 0.05 * (50 - position)
        moves[0] = loop.move(reading["fatigue"] - 42)
        return position + moves

    return control


def industrial() -> ProcessTask:
    return ProcessTask(
        plant=IndustrialPlant,
        sensors={"fatigue": 0, "consumption": 0},
        exogenous=["setpoint"],
        actuators=[
            Actuator("velocity", 0, 100, start=50, rate=1, manual_move=25),
            Actuator("gain", 0, 100, start=50, rate=10, manual_move=30),
            Actuator("shift", 0, 100, start=50, rate=5.75, manual_move=30),
        ],
        seconds=60,
        reward="-3 * next(fatigue) - next(consumption)",
        state_limits=["consumption <= 100"],
        controller=controller,
        settings={"history": "auto"},
        manual_chance=0.005,
        manual_steps=(10, 31),
        episodes=10,
    )
