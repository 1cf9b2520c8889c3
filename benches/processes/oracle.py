"""`pcgym`'s model-predictive oracle, as a controller under a task's limits.

It has the true equations, and is given the true state, setpoints and disturbances of the present step,
which it takes to last. It minimises the squared distance from the setpoints over its horizon."""

from typing import Any
from unittest import mock

import casadi
import do_mpc
import numpy as np
import pcgym
from pcgym.oracle import oracle
from simulators import Array

from processes.control import Controller, Reading
from processes.equations import Process
from processes.task import Actuator

# Squared errors are small, and the solver's tolerance is absolute.
ERROR_WEIGHT = 1e4


class Model:
    """A process as `pcgym` takes a custom model: its actions first, and then its disturbances."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.disturbances = [name for name in process.inputs if name not in process.actions]

    def info(self) -> dict[str, list[str]]:
        states = list(self.process.states)
        return {"states": states, "inputs": self.process.actions, "disturbances": self.disturbances}

    def __call__(self, states: Any, inputs: Any) -> Any:
        order = self.process.actions + self.disturbances
        reordered = casadi.vertcat(*(inputs[order.index(name)] for name in self.process.inputs))
        return casadi.vertsplit(self.process.derivatives(states, reordered))


def parameters(process: Process, actuators: list[Actuator], limits: list[str]) -> dict[str, Any]:
    """Each setpoint and disturbance is a series of one value, so that there is no future to see."""
    model = Model(process)
    bounds = [limit.split() for limit in limits]

    def unbounded(size: int) -> dict[str, Any]:
        return {"low": np.full(size, -np.inf, np.float32), "high": np.full(size, np.inf, np.float32)}

    return {
        "custom_model": model,
        "N": 1,
        "tsim": process.step,
        "x0": np.array(list(process.states.values())),
        "SP": {state: [0.0] for state in process.setpoints},
        "disturbances": {name: [0.0] for name in model.disturbances} or None,
        "disturbance_bounds": unbounded(len(model.disturbances)),
        "o_space": unbounded(len(process.states)),
        "a_space": {
            "low": np.array([a.low for a in actuators]),
            "high": np.array([a.high for a in actuators]),
        },
        "constraints": {state: [float(bound)] for state, _, bound in bounds},
        "cons_type": {state: [comparison] for state, comparison, _ in bounds},
        "done_on_cons_vio": False,
        "r_penalty": False,
    }


def optimiser(settings: dict[str, Any], rates: Array, horizon: int) -> Any:
    """`pcgym` sets up the problem. It has no limit on rates beside disturbances, so that is added here."""

    def setup_with_rates(mpc: Any) -> None:
        mpc.prepare_nlp()
        plan = [mpc.opt_p["_u_prev"], *(mpc.opt_x["_u", step, 0] for step in range(horizon))]
        for step in range(horizon):
            mpc.nlp_cons.append(plan[step + 1] - plan[step])
            mpc.nlp_cons_lb.append(-rates)
            mpc.nlp_cons_ub.append(rates)
        mpc.create_nlp()

    weights = {"N": horizon, "Q": ERROR_WEIGHT * np.eye(len(settings["x0"]))}
    with mock.patch.object(do_mpc.controller.MPC, "setup", setup_with_rates):
        return oracle(pcgym.make_env(settings), settings, weights).setup_mpc()[0]


def controller(process: Process, actuators: list[Actuator], limits: list[str], horizon: int) -> Controller:
    settings = parameters(process, actuators, limits)
    rates = np.array([actuator.rate for actuator in actuators])
    mpc = optimiser(settings, rates, horizon)
    mpc.x0, mpc.u0 = settings["x0"], np.array([actuator.start for actuator in actuators])
    mpc.set_initial_guess()

    def control(reading: Reading, position: Array) -> Array:
        for state, setpoint in process.setpoints.items():
            settings["SP"][state][0] = reading[setpoint]
        for name in settings["disturbances"] or {}:
            settings["disturbances"][name][0] = reading[name]
        mpc.u0 = position
        action = mpc.make_step(np.array([reading[name] for name in process.states])).ravel()
        # After a disturbance no plan may meet every limit, and the solver's best try can break a rate.
        return np.array(np.clip(action, position - rates, position + rates))

    return control
