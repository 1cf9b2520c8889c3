"""Random loops, whose logs range from telling to misleading."""

import numpy as np

from loops.loop import Array, Loop
from loops.plants import first, lagged

# What is peculiar to each, beside random lags, dead time, noise, drift, tuning and length.
KINDS = ["plain", "integrating", "inverse", "curved", "sticky", "one-setpoint", "unlogged-feedforward"]


def generate(seed: int) -> tuple[str, Loop, int]:
    """A kind, its loop, and the rows of its log."""
    rng, kind = np.random.default_rng([seed, 2]), KINDS[seed % len(KINDS)]

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    slow, quick, dead_time, load = (
        between(3, 30),
        between(0.3, 4),
        int(between(1, 14)) - 1,
        between(0.03, 0.4),
    )
    curvature = rng.uniform(0.3, 0.8) * (kind == "curved")
    band = between(0.03, 0.2) * (kind == "sticky")
    inverse = rng.uniform(0.5, 2) * quick / slow * (kind == "inverse")

    def advance(state: Array, past: Array, drift: Array) -> Array:
        _, main, flow, valve = state.T
        gap = past[dead_time, :, 0] - valve
        valve = np.where(np.abs(gap) > band, valve + gap - 0.5 * band * np.sign(gap), valve)
        effect = np.expm1(curvature * valve) / curvature if curvature else valve
        flow = lagged(flow, effect + load * drift, quick)
        main = main + flow / slow if kind == "integrating" else lagged(main, flow, slow)
        return np.transpose([main + inverse * (main - flow), main, flow, valve])

    # The SIMC rule, from as tight as it advises to six times as slow.
    delay = dead_time + 1 + quick + inverse * slow
    settling = delay * (1 + between(1, 11))
    integral = 4 * settling if kind == "integrating" else min(slow + quick / 2, 4 * settling)
    loop = Loop(
        advance,
        first,
        [0.0] * 4,
        noise=between(0.003, 0.06),
        setpoints=[(0, 0) if kind == "one-setpoint" else (-1, 1)],
        ranges=[(-3, 3)],
        rest=[0.0],
        rate=between(0.3, 3),
        tuning=[(slow / settling, integral)],
        move_cost=between(0.03, 1),
        hold=int(between(80, 600)),
        drift_steps=int(between(30, 600)),
        manual_chance=float(rng.choice([0, 0.002])),
        scored_as_read=True,
        unlogged_feedforward=-load * rng.uniform(0.5, 1) * (kind == "unlogged-feedforward"),
    )
    return kind, loop, int(between(2000, 12_000))
