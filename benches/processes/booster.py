"""The task with mixed actions: a water tank that is filled through a valve, and a booster pump that is on
or off. The pump costs power, and without it the tank cannot meet a high demand."""

import numpy as np
from simulators import Array, Jumping

from processes.control import PI, Controller, Reading
from processes.task import Actuator, ProcessTask


class Tank:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.setpoint = Jumping(rng, (50, 70), (80, 201))
        self.demand = Jumping(rng, (0.5, 3.0), (40, 161))
        self.level = 60.0

    def values(self) -> Reading:
        return {"level": self.level, "setpoint": self.setpoint.value, "demand": self.demand.value}

    def step(self, action: Array) -> None:
        valve, pump = action
        inflow = valve / 100 * (4.0 if pump > 0.5 else 2.0)
        outflow = self.demand.value * np.sqrt(self.level / 60)
        self.level = float(np.clip(self.level + inflow - outflow, 0, 100))
        self.setpoint.step()
        self.demand.step()


def controller() -> Controller:
    """A slow loop moves the valve. The pump starts when the level is far too low, and stops when too high."""
    loop = PI(2.0, 0.1)

    def control(reading: Reading, position: Array) -> Array:
        valve, pump = position
        error = reading["setpoint"] - reading["level"]
        if abs(error) > 6:
            pump = float(error > 0)
        return np.array([valve + loop.move(error), pump])

    return control


def booster() -> ProcessTask:
    return ProcessTask(
        plant=Tank,
        sensors={"level": 0.05},
        exogenous=["setpoint", "demand"],
        actuators=[
            Actuator("valve", 0, 100, start=50, rate=10, manual_move=30),
            Actuator("pump", 0, 1, start=1),
        ],
        seconds=60,
        reward="-abs(next(level) - setpoint) - pump - abs(pump - prev(pump))",
        state_limits=["level <= 72"],
        controller=controller,
    )
