"""A control loop, simulated for many runs at once. Arrays are [run, column] or [step, run, column]."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# From the outputs, their setpoints and the actuators' positions, to the positions that are wanted.
Controller = Callable[[Array, Array, Array], Array]
LONGEST_DELAY = 32
SETTLING = 150


@dataclass
class Loop:
    """Action i holds output i at setpoint i."""

    # The next state, from the state, the actions of 0, 1, 2… steps ago, and the unmeasured drift.
    advance: Callable[[Array, Array, Array], Array]
    outputs: Callable[[Array], Array]
    state: list[float]
    noise: float
    setpoints: list[tuple[float, float]]
    ranges: list[tuple[float, float]]
    rest: list[float]
    rate: float
    # The logged PI controller: each loop's gain, and its integral time in steps.
    tuning: list[tuple[float, float]]
    move_cost: float
    # The mean steps between changes of a setpoint, and the time constant of the drift.
    hold: int = 150
    drift_steps: int = 200
    # The share of steps on which an operator takes over.
    manual_chance: float = 0.0
    # The logged controller's gain on the drift, which it measures though no column has it.
    unlogged_feedforward: float = 0.0
    # Whether costs are of the noisy readings, as the declared reward is, and not of the true outputs.
    scored_as_read: bool = False

    def cost(self, outputs: Array, setpoints: Array, moves: Array) -> Array:
        return np.asarray(np.abs(outputs - setpoints).sum(-1) + self.move_cost * np.abs(moves).sum(-1))

    def allowed(self, wanted: Array, position: Array) -> Array:
        low, high = np.transpose(self.ranges)
        return np.asarray(np.clip(np.clip(wanted, position - self.rate, position + self.rate), low, high))


class Pid:
    """Loops in velocity form. A tuning is [..., loop, (gain, integral steps, derivative steps)]."""

    def __init__(self, tuning: Array) -> None:
        self.gain, self.integral, self.derivative = np.moveaxis(tuning, -1, 0)
        self.past: list[tuple[Array, Array]] = []

    def __call__(self, outputs: Array, setpoints: Array, position: Array) -> Array:
        error = setpoints - outputs
        (last_error, last), (_, earlier) = self.past or [(error, outputs)] * 2
        self.past = [(error, outputs), (last_error, last)]
        bend = outputs - 2 * last + earlier
        move = self.gain * (error - last_error + error / self.integral - self.derivative * bend)
        return np.asarray(position + move)


def logged_pid(loop: Loop) -> Pid:
    return Pid(np.array([[gain, integral, 0.0] for gain, integral in loop.tuning]))


class Plant(Protocol):
    position: Array

    def read(self) -> tuple[Array, Array]:
        """The outputs as the sensors give them, and their setpoints."""

    def step(self, position: Array) -> Array:
        """The cost of the step."""


class TruePlant:
    """With another `gain`, each actuator's distance from rest counts that many times."""

    def __init__(self, loop: Loop, runs: int, seed: int, gain: float = 1.0) -> None:
        self.loop, self.gain, self.rng = loop, gain, np.random.default_rng(seed)
        self.state, self.position = np.tile(loop.state, (runs, 1)), np.tile(loop.rest, (runs, 1))
        self.past = np.tile(self.position, (LONGEST_DELAY, 1, 1))
        self.setpoints, self.drift = self.new_setpoints(), self.rng.normal(size=runs)
        settling = self.logged_controller()
        for _ in range(SETTLING):
            self.step(loop.allowed(settling(*self.read(), self.position), self.position))

    def logged_controller(self) -> Controller:
        pid, drifts = logged_pid(self.loop), [self.drift]

        def control(outputs: Array, setpoints: Array, position: Array) -> Array:
            change, drifts[0] = self.drift - drifts[0], self.drift
            return pid(outputs, setpoints, position) + self.loop.unlogged_feedforward * change[:, None]

        return control

    def new_setpoints(self) -> Array:
        low, high = np.transpose(self.loop.setpoints)
        return np.asarray(self.rng.uniform(low, high, self.position.shape).round(3))

    def read(self) -> tuple[Array, Array]:
        outputs = self.loop.outputs(self.state)
        return outputs + self.rng.normal(0, self.loop.noise, outputs.shape), self.setpoints

    def step(self, position: Array) -> Array:
        loop, rest = self.loop, np.array(self.loop.rest)
        self.past = np.concatenate([[rest + self.gain * (position - rest)], self.past[:-1]])
        self.state = loop.advance(self.state, self.past, self.drift)
        outputs = self.read()[0] if loop.scored_as_read else loop.outputs(self.state)
        cost = loop.cost(outputs, self.setpoints, position - self.position)
        kept = np.exp(-1 / loop.drift_steps)
        self.drift = kept * self.drift + np.sqrt(1 - kept**2) * self.rng.normal(size=len(position))
        changes = self.rng.random(position.shape) < 1 / loop.hold
        self.setpoints, self.position = np.where(changes, self.new_setpoints(), self.setpoints), position
        return cost


def mean_costs(loop: Loop, plant: Plant, controller: Controller, steps: int) -> Array:
    """Each run's cost a step."""
    total = np.zeros(len(plant.position))
    for _ in range(steps):
        total += plant.step(loop.allowed(controller(*plant.read(), plant.position), plant.position))
    return total / steps


def log(loop: Loop, steps: int, seed: int) -> Array:
    """A row for each step: the outputs, the setpoints, the actions, and whether an operator set them."""
    plant, rng = TruePlant(loop, 1, seed), np.random.default_rng([seed, 1])
    controller = plant.logged_controller()
    rows, by_hand, manual_steps = [], plant.position, 0
    for _ in range(steps):
        outputs, setpoints = plant.read()
        wanted = controller(outputs, setpoints, plant.position)
        if manual_steps == 0 and rng.random() < loop.manual_chance:
            spans = np.ptp(loop.ranges, axis=1)
            manual_steps, by_hand = (
                int(rng.integers(4, 12)),
                plant.position + rng.uniform(-0.15, 0.15, len(spans)) * spans,
            )
        plant.step(loop.allowed(by_hand if manual_steps else wanted, plant.position))
        rows.append(np.r_[outputs[0], setpoints[0], plant.position[0], manual_steps > 0])
        manual_steps = max(manual_steps - 1, 0)
    return np.array(rows).round(5)
