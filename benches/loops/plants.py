"""Plants from published equations. Their noise, drift, setpoints and logged controllers are our own."""

from collections.abc import Callable

import numpy as np

from loops.loop import Array, Loop


def lagged(state: Array, towards: Array, time_constant: Array | float) -> Array:
    """One step of first-order lags."""
    return np.asarray(towards + (state - towards) * np.exp(-1 / np.asarray(time_constant)))


def integrated(state: Array, slope: Callable[[Array], Array], seconds: float, parts: int = 4) -> Array:
    """The midpoint rule."""
    for _ in range(parts):
        state = state + seconds / parts * slope(state + 0.5 * seconds / parts * slope(state))
    return state


def first(state: Array) -> Array:
    return state[:, :1]


def column() -> Loop:
    """Wood and Berry's (1973) column, under Luyben's (1986) tuning. Only the setpoints excite it."""

    def advance(state: Array, past: Array, drift: Array) -> Array:
        reflux, steam, feed = past[..., 0], past[..., 1], 0.1 * drift
        top, bottom = (
            [12.8 * reflux[1], -18.9 * steam[3], 3.8 * feed],
            [6.6 * reflux[7], -19.4 * steam[3], 4.9 * feed],
        )
        return lagged(state, np.transpose(top + bottom), np.array([16.7, 21.0, 14.9, 10.9, 14.4, 13.2]))

    return Loop(
        advance,
        lambda state: state.reshape(-1, 2, 3).sum(2),
        [0.0] * 6,
        noise=0.02,
        setpoints=[(-0.5, 0.5)] * 2,
        ranges=[(-1, 1), (-0.7, 0.8)],
        rest=[0.0, 0.0],
        rate=0.2,
        tuning=[(0.375, 8.29), (-0.075, 23.6)],
        move_cost=1.0,
    )


def level(stickiness: float = 0.0) -> Loop:
    """A tank that integrates its inflow, behind a valve that may stick (He et al., 2007)."""

    def advance(state: Array, past: Array, drift: Array) -> Array:
        height, flow, valve = state.T
        gap = past[1, :, 0] - valve
        valve = np.where(np.abs(gap) > stickiness, valve + gap - 0.5 * stickiness * np.sign(gap), valve)
        flow = lagged(flow, valve, 3.0)
        return np.transpose([height + 0.05 * (flow - 50 - 4 * drift), flow, valve])

    return Loop(
        advance,
        first,
        [50.0, 50.0, 50.0],
        noise=0.1,
        setpoints=[(45, 55)],
        ranges=[(0, 100)],
        rest=[50.0],
        rate=10,
        tuning=[(1.0, 25)],
        move_cost=0.05,
        hold=250,
        manual_chance=0.002,
    )


def dead_time() -> Loop:
    """A lag of 8 steps behind a dead time of 20, under the SIMC rule (Skogestad, 2003)."""
    return Loop(
        lambda state, past, drift: lagged(state, past[20] + 0.15 * drift[:, None], 8.0),
        first,
        [0.0],
        noise=0.02,
        setpoints=[(-1, 1)],
        ranges=[(-3, 3)],
        rest=[0.0],
        rate=1.0,
        tuning=[(0.2, 8)],
        move_cost=0.2,
        hold=200,
        drift_steps=400,
    )


def cone() -> Loop:
    """A conical tank that drains by Torricelli's law. It is far quicker at the bottom than at the top."""

    def advance(state: Array, past: Array, drift: Array) -> Array:
        inflow = past[1] * (1 + 0.04 * drift[:, None])
        return integrated(
            state, lambda height: (inflow - np.sqrt(height.clip(0))) / (12 * height.clip(0.1) ** 2), 1
        )

    return Loop(
        advance,
        first,
        [1.0],
        noise=0.004,
        setpoints=[(0.35, 1.5)],
        ranges=[(0.3, 2.0)],
        rest=[1.0],
        rate=0.3,
        tuning=[(0.4, 12)],
        move_cost=0.05,
        manual_chance=0.002,
    )


def four_lags() -> Loop:
    """1 / (s + 1)⁴, of Åström and Hägglund's (2000) test batch, under a well-tuned PI controller."""

    def advance(state: Array, past: Array, drift: Array) -> Array:
        feed = past[0] + 0.2 * drift[:, None]
        return integrated(state, lambda x: np.c_[x[:, 1:], feed] - x, 0.5)

    return Loop(
        advance,
        first,
        [0.0] * 4,
        noise=0.02,
        setpoints=[(-1, 1)],
        ranges=[(-3, 3)],
        rest=[0.0],
        rate=1.0,
        tuning=[(0.9, 7.0)],
        move_cost=0.3,
        hold=100,
    )


def van_de_vusse() -> Loop:
    """The reactor of van de Vusse (1964). It responds inversely, and its gain falls as the flow rises."""

    def advance(state: Array, past: Array, drift: Array) -> Array:
        flow, feed = past[0, :, 0], 10 + 0.15 * drift

        def slope(x: Array) -> Array:
            a, b = x.T
            return np.transpose([flow * (feed - a) - 50 * a - 10 * a**2, 50 * a - (100 + flow) * b])

        return integrated(state, slope, 0.002)

    return Loop(
        advance,
        lambda state: state[:, 1:],
        [2.5, 1.0],
        noise=0.003,
        setpoints=[(0.7, 1.17)],
        ranges=[(5, 60)],
        rest=[25.0],
        rate=10,
        tuning=[(20, 10)],
        move_cost=0.002,
        hold=100,
        manual_chance=0.002,
    )


def exchanger() -> Loop:
    """The Hammerstein model of a heat exchanger that Eskinat et al. (1991) identified."""

    def advance(state: Array, past: Array, drift: Array) -> Array:
        heat = np.polyval([68.634, -24.201, 41.732, -31.549, 0], past[:2, :, 0]) + 0.5 * drift
        now = 1.608 * state[:, 0] - 0.6385 * state[:, 1] + 0.207 * heat[0] - 0.1764 * heat[1]
        return np.transpose([now, state[:, 0]])

    return Loop(
        advance,
        first,
        [0.0, 0.0],
        noise=0.05,
        setpoints=[(-3, 16)],
        ranges=[(-0.5, 0.25)],
        rest=[0.0],
        rate=0.15,
        tuning=[(-0.01, 5)],
        move_cost=2.0,
        hold=100,
    )


def four_tanks() -> Loop:
    """Johansson's (2000) quadruple tank at its minimum-phase point. The upper tanks are not measured."""
    areas, outlets = np.array([28, 32, 28, 32]), np.array([0.071, 0.057, 0.071, 0.057])

    def advance(state: Array, past: Array, drift: Array) -> Array:
        left, right = 3.33 * past[0, :, 0] * (1 + 0.03 * drift), 3.35 * past[0, :, 1]
        pumped = np.transpose([0.7 * left, 0.6 * right, 0.4 * right, 0.3 * left])

        def slope(heights: Array) -> Array:
            drained = outlets * np.sqrt(2 * 981 * heights.clip(0))
            return np.asarray(
                (pumped - drained + np.c_[drained[:, 2:], np.zeros_like(drained[:, 2:])]) / areas
            )

        return integrated(state, slope, 5, parts=2)

    return Loop(
        advance,
        lambda state: state[:, :2],
        [12.4, 12.7, 1.8, 1.4],
        noise=0.05,
        setpoints=[(9, 15)] * 2,
        ranges=[(0, 8)] * 2,
        rest=[3.0, 3.0],
        rate=1.5,
        tuning=[(0.5, 12), (0.5, 16)],
        move_cost=0.2,
    )


def neutralisation() -> Loop:
    """The pH process of Hall and Seborg (1989), with a drifting flow of buffer."""
    grid = np.linspace(2, 12, 501)
    carbonate = (1 + 2 * 10 ** (grid - 10.25)) / (1 + 10 ** (6.35 - grid) + 10 ** (grid - 10.25))

    def ph(state: Array) -> Array:
        charge = state[:, :1] + 10 ** (grid - 14) - 10**-grid + state[:, 1:] * carbonate
        return np.array([[np.interp(0, own, grid)] for own in charge])

    def advance(state: Array, past: Array, drift: Array) -> Array:
        buffer, base = 0.55 + 0.04 * drift, past[1, :, 0]
        flow = (16.6 + buffer + base)[:, None]
        fed = np.transpose([3e-3 * 16.6 - 3e-2 * buffer - 3.05e-3 * base, 3e-2 * buffer + 5e-5 * base])
        return lagged(state, fed / flow, 2900 / 15 / flow)

    return Loop(
        advance,
        ph,
        [-4.32e-4, 5.28e-4],
        noise=0.02,
        setpoints=[(6, 9.3)],
        ranges=[(8, 22)],
        rest=[15.6],
        rate=2,
        tuning=[(0.5, 7)],
        move_cost=0.05,
        hold=100,
    )


# The regulators' rules were chosen on the first. The others were not run until those were fixed.
DEVELOPED_ON = {
    "column": column(),
    "level": level(),
    "sticky-valve": level(3.0),
    "dead-time": dead_time(),
    "cone": cone(),
}
UNSEEN = {
    "four-lags": four_lags(),
    "van-de-vusse": van_de_vusse(),
    "exchanger": exchanger(),
    "four-tanks": four_tanks(),
    "neutralisation": neutralisation(),
}
