"""Random loops, whose logs range from telling to misleading."""

import numpy as np

from loops.loop import Array, Loop
from loops.plants import first, lagged

# What is peculiar to each, beside random lags, dead time, noise, drift, tuning and length.
FITTED = ["plain", "integrating", "inverse", "curved", "sticky", "one-setpoint", "unlogged-feedforward"]
# No rule or setting was chosen on these.
UNSEEN = ["ringing", "saturating", "asymmetric", "backlash", "drifting-gain", "periodic-load"]


def generate(kind: str, seed: int) -> tuple[Loop, int]:
    """A loop, and the rows of its log."""
    rng = np.random.default_rng([seed, 2])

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

    # How strong the peculiarity of an unseen kind is.
    strength = np.random.default_rng([seed, 3]).uniform(0.3, 1)

    def moved(valve: Array, gap: Array) -> Array:
        if kind == "backlash":
            return np.asarray(valve + gap - np.clip(gap, -0.15 * strength, 0.15 * strength))
        return np.where(np.abs(gap) > band, valve + gap - 0.5 * band * np.sign(gap), valve)

    def effect(valve: Array, drift: Array, clock: Array) -> Array:
        match kind:
            case "curved":
                valve = np.expm1(curvature * valve) / curvature
            case "saturating":
                valve = np.tanh(0.6 * strength * valve) / (0.6 * strength)
            case "drifting-gain":
                valve = valve * np.exp(0.3 * strength * drift)
            case "periodic-load":
                valve = valve + load * np.sin(clock / (2 + 30 * (1 - strength)))
        return np.asarray(valve + load * drift)

    def advance(state: Array, past: Array, drift: Array) -> Array:
        _, main, flow, valve, speed, clock = state.T
        valve = moved(valve, past[dead_time, :, 0] - valve)
        towards = effect(valve, drift, clock)
        if kind == "ringing":
            frequency = 1 / (1.5 + quick)
            speed = speed + frequency * (frequency * (towards - flow) - (1.3 - strength) * speed)
        flow = flow + speed if kind == "ringing" else lagged(flow, towards, quick)
        lag = slow * (1 + 2 * strength * (flow < main) * (kind == "asymmetric"))
        main = main + flow / slow if kind == "integrating" else lagged(main, flow, lag)
        return np.transpose([main + inverse * (main - flow), main, flow, valve, speed, clock + 1])

    # The SIMC rule, from as tight as it advises to six times as slow.
    delay = dead_time + 1 + quick + inverse * slow + (kind == "ringing") * (1.5 + quick)
    settling = delay * (1 + between(1, 11))
    integral = 4 * settling if kind == "integrating" else min(slow + quick / 2, 4 * settling)
    loop = Loop(
        advance,
        first,
        [0.0] * 6,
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
    return loop, int(between(2000, 12_000))
