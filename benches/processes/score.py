"""A controller's score on a task, and gelato's formulas worked out over what it did."""

import re
from dataclasses import dataclass, field

import numpy as np
from simulators import Array

# A column for each name. `next(level)` is kept as `next_level`, and `prev(valve)` as `prev_valve`.
Steps = dict[str, Array]

# Exported policies compute in 32 bits, and the oracle's solver stops near a limit, not on it.
TOLERANCE = 1e-4


@dataclass
class Score:
    value: float
    # What `value` is.
    unit: str
    # For each limit, the share of steps that break it.
    violations: dict[str, float] = field(default_factory=dict)
    # For each action, its mean absolute change in a step.
    movement: dict[str, float] = field(default_factory=dict)


def evaluate(formula: str, steps: Steps) -> Array:
    """The formulas of these tasks are also Python, once `next` and `prev` are parts of names."""
    expression = re.sub(r"(next|prev)\((\w+)\)", r"\1_\2", formula)
    return np.asarray(eval(expression, {"abs": np.abs}, steps), dtype=np.float64)


def violation_rate(limit: str, steps: Steps) -> float:
    left, comparison, right = re.split(r"(<=|>=)", limit)
    difference = evaluate(left, steps) - evaluate(right, steps)
    excess = difference if comparison == "<=" else -difference
    return float(np.mean(excess > TOLERANCE))
