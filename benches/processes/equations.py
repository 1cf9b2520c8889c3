"""A process of `pcgym` (Bloor et al., 2024), stepped by its own equations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import casadi
import numpy as np
from pcgym import model_classes
from simulators import Array, Jumping

from processes.control import Reading

# `pcgym` calls NumPy's functions on symbols, which CasADi warns of unless its older behaviour is asked for.
casadi.GlobalOptions.setNumpyMode(-1)


@dataclass
class Process:
    # The name of its class in `pcgym`.
    model: str
    # Our name for each of that model's states, in order, and its value at the start.
    states: dict[str, float]
    # Our names for the model's inputs, in order. Each is an action, a jumping column or a constant.
    inputs: list[str]
    actions: list[str]
    # Each state that is controlled, and the column of its setpoint.
    setpoints: dict[str, str]
    # For setpoints and disturbances, the bounds of their values and of the steps between jumps.
    jumping: dict[str, tuple[tuple[float, float], tuple[int, int]]]
    constants: dict[str, float]
    # A step's length, in the model's unit of time.
    step: float

    def derivatives(self, states: Any, inputs: Any) -> Any:
        equations = getattr(model_classes, self.model)(int_method="casadi")
        return casadi.vertcat(*equations(states, inputs))

    @cached_property
    def integrator(self) -> Any:
        """As in `pcgym`'s environment, which builds it anew for every step."""
        states, inputs = casadi.SX.sym("x", len(self.states)), casadi.SX.sym("u", len(self.inputs))
        problem = {"x": states, "p": inputs, "ode": self.derivatives(states, inputs)}
        return casadi.integrator("step", "cvodes", problem, 0, self.step, {"reltol": 1e-8})


class ProcessPlant:
    def __init__(self, process: Process, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.process, self.states = process, list(process.states.values())
        self.jumping = {name: Jumping(rng, *bounds) for name, bounds in process.jumping.items()}
        self.constants = dict(process.constants)

    def values(self) -> Reading:
        states = dict(zip(self.process.states, self.states, strict=True))
        return states | {name: column.value for name, column in self.jumping.items()} | self.constants

    def step(self, action: Array) -> None:
        known = self.values() | dict(zip(self.process.actions, action, strict=True))
        inputs = [known[name] for name in self.process.inputs]
        self.states = self.process.integrator(x0=self.states, p=inputs)["xf"].elements()
        for column in self.jumping.values():
            column.step()
