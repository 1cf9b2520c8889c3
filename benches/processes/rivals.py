"""The rivals of `regulation.py`, on a process whose actions each hold a column at a setpoint."""

import csv
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from loops import loop, rivals
from simulators import Array

from processes.control import Controller, Reading
from processes.task import ProcessTask


def scores(task: ProcessTask, table: Path) -> dict[str, object]:
    """They keep only the actuators' limits. Like the reward, they charge nothing for moves."""
    columns, setpoints, gains, integrals = zip(*task.loops, strict=True)
    with table.open() as file:
        rows = np.array(
            [
                [float(row[name]) for name in [*columns, *setpoints, *task.actions()]]
                for row in csv.DictReader(file)
            ]
        )
    # The rivals use only the limits, the tuning and the cost of this.
    design = loop.Loop(
        advance=lambda state, past, drift: state,
        outputs=lambda state: state,
        state=[],
        noise=0,
        setpoints=[],
        ranges=[(own.low, own.high) for own in task.actuators],
        rest=[],
        rate=0.98 * min(own.rate or np.inf for own in task.actuators),
        tuning=list(zip(gains, integrals, strict=True)),
        move_cost=0,
    )

    def controller(rival: Callable[[], loop.Controller]) -> Controller:
        own = rival()

        def control(reading: Reading, position: Array) -> Array:
            outputs, wanted = (
                np.array([[reading[name] for name in names]]) for names in [columns, setpoints]
            )
            return task.towards(own(outputs, wanted, position[None])[0], position)

        return control

    arx = rivals.Arx(rows, len(columns))
    tuned = {"PID": rivals.retuned_pid(design, arx), "MPC": rivals.tuned_mpc(design, arx)}
    return {name: asdict(task.score(partial(controller, rival))) for name, rival in tuned.items()}
