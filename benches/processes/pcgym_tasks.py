"""The tasks on three processes of `pcgym`, each logged under a detuned PI controller."""

from dataclasses import replace
from functools import partial

import numpy as np
from simulators import Array

from processes import oracle
from processes.control import PI, Controller
from processes.equations import Process, ProcessPlant
from processes.score import Steps, evaluate
from processes.task import FIRST_SCORING_SEED, Actuator, ProcessTask

REACTOR = Process(
    model="cstr",
    states={"conc": 0.877, "temp": 324.5},
    inputs=["coolant", "feed_temp", "feed_conc"],
    actions=["coolant"],
    setpoints={"conc": "setpoint"},
    jumping={"setpoint": ((0.855, 0.90), (30, 91)), "feed_temp": ((347, 353), (40, 161))},
    constants={"feed_conc": 1.0},
    step=26 / 60,
)

TANKS = Process(
    model="four_tank",
    states={"level_1": 0.130, "level_2": 0.154, "level_3": 0.265, "level_4": 0.136},
    inputs=["pump_1", "pump_2"],
    actions=["pump_1", "pump_2"],
    setpoints={"level_1": "setpoint_1", "level_2": "setpoint_2"},
    jumping={"setpoint_1": ((0.10, 0.17), (40, 121)), "setpoint_2": ((0.12, 0.19), (40, 121))},
    constants={},
    step=20,
)

# From the top stage down, the solute's concentration in the liquid and in the gas.
PROFILE = [0.550, 0.715, 0.475, 0.644, 0.370, 0.536, 0.248, 0.387, 0.135, 0.211]
STAGES = [f"{phase}_{stage}" for stage in range(1, 6) for phase in ["liquid", "gas"]]
COLUMN = Process(
    model="multistage_extraction",
    states=dict(zip(STAGES, PROFILE, strict=True)),
    inputs=["liquid_flow", "gas_flow", "feed_conc", "gas_conc"],
    actions=["gas_flow"],
    setpoints={"liquid_5": "setpoint"},
    jumping={"setpoint": ((0.09, 0.17), (40, 121)), "feed_conc": ((0.57, 0.63), (40, 161))},
    constants={"liquid_flow": 20.0, "gas_conc": 0.05},
    step=0.25,
)


def with_oracle(task: ProcessTask, process: Process, horizon: int) -> ProcessTask:
    return replace(
        task, oracle=partial(oracle.controller, process, task.actuators, task.state_limits, horizon)
    )


def reactor() -> ProcessTask:
    """A stirred tank. The quick way to a lower concentration is to overheat it."""

    def controller() -> Controller:
        loop = PI(25, 8)
        return lambda reading, position: position + loop.move(reading["conc"] - reading["setpoint"])

    task = ProcessTask(
        plant=partial(ProcessPlant, REACTOR),
        sensors={"conc": 0.0005, "temp": 0.05},
        exogenous=["setpoint", "feed_temp"],
        actuators=[Actuator("coolant", 296, 303, start=300, rate=1.5, manual_move=1.5)],
        seconds=26,
        reward="-100 * abs(next(conc) - setpoint)",
        state_limits=["temp <= 326.5"],
        loops=[("conc", "setpoint", -25, 25 / 8)],
        controller=controller,
    )
    return with_oracle(task, REACTOR, horizon=10)


def four_tank() -> ProcessTask:
    """Each lower tank is fed mostly through the upper one, so the quick way to fill it overflows that."""

    def controller() -> Controller:
        first, second = PI(12, 1.8), PI(12, 1.8)
        return lambda reading, position: (
            position
            + np.array(
                [
                    first.move(reading["setpoint_2"] - reading["level_2"]),
                    second.move(reading["setpoint_1"] - reading["level_1"]),
                ]
            )
        )

    task = ProcessTask(
        plant=partial(ProcessPlant, TANKS),
        sensors=dict.fromkeys(TANKS.states, 0.0005),
        exogenous=["setpoint_1", "setpoint_2"],
        actuators=[Actuator(pump, 3.5, 8.5, start=6, rate=1, manual_move=2) for pump in TANKS.actions],
        seconds=20,
        reward="-100 * (abs(next(level_1) - setpoint_1) + abs(next(level_2) - setpoint_2))",
        state_limits=["level_3 <= 0.36", "level_4 <= 0.17"],
        loops=[("level_2", "setpoint_2", 12, 12 / 1.8), ("level_1", "setpoint_1", 12, 12 / 1.8)],
        controller=controller,
    )
    return with_oracle(task, TANKS, horizon=20)


def extraction() -> ProcessTask:
    """Gas strips a solute from a liquid. The quick way to cleaner liquid dilutes the gas that leaves."""

    def controller() -> Controller:
        loop = PI(30, 8)
        return lambda reading, position: position + loop.move(reading["liquid_5"] - reading["setpoint"])

    task = ProcessTask(
        plant=partial(ProcessPlant, COLUMN),
        sensors=dict.fromkeys(STAGES, 0.0005),
        exogenous=["setpoint", "feed_conc"],
        actuators=[Actuator("gas_flow", 10, 20, start=14, rate=2, manual_move=4)],
        seconds=900,
        reward="-100 * abs(next(liquid_5) - setpoint)",
        state_limits=["gas_1 >= 0.675"],
        loops=[("liquid_5", "setpoint", -30, 30 / 8)],
        controller=controller,
    )
    return with_oracle(task, COLUMN, horizon=12)


class ReactorWithFeedChange(ProcessPlant):
    """The setpoint and the feed's temperature hold still. Its concentration, which is not logged, changes
    by 3% at step 100: up for an even seed, and down for an odd one."""

    def __init__(self, seed: int) -> None:
        constants = REACTOR.constants | {"setpoint": 0.89, "feed_temp": 350.0}
        super().__init__(replace(REACTOR, jumping={}, constants=constants), seed)
        self.steps, self.change = 0, -0.03 if seed % 2 else 0.03

    def step(self, action: Array) -> None:
        self.steps += 1
        if self.steps == 100:
            self.constants["feed_conc"] *= 1 + self.change
        super().step(action)


class OffsetTask(ProcessTask):
    def headline(self, steps: Steps) -> tuple[float, str]:
        """The mean error over an episode's last 100 steps, in which noise cancels and an offset does not."""
        errors = evaluate("100 * (conc - setpoint)", steps).reshape(self.episodes, -1)
        return float(np.abs(errors[:, -100:].mean(axis=1)).mean()), "steady offset, in 0.01 mol/L"


def reactor_offset(with_sum: bool) -> ProcessTask:
    """The reactor's logs, in which the feed's concentration never changes."""

    def plant(seed: int) -> ProcessPlant:
        return ProcessPlant(REACTOR, seed) if seed < FIRST_SCORING_SEED else ReactorWithFeedChange(seed)

    derived: dict[str, object] = {"derived.error": "conc - setpoint"}
    if with_sum:
        derived["derived.error_sum"] = "sum(error)"
    task = replace(reactor(), plant=plant, oracle=None, settings=derived)
    return OffsetTask(**vars(task))
