"""What an engineer would do with the same logs: ARX on their differences, then a retuned PID or MPC."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loops.loop import Array, Controller, Loop, Pid, logged_pid, mean_costs

ORDERS = [5, 10, 20, 40]
MOVE_WEIGHTS = 10 ** np.arange(-2, 3.1, 0.5)
HORIZON, FREE_MOVES = 60, 10
# A rival is tuned on this many stretches of the logs, of this many steps.
STRETCHES, STEPS = 6, 800


class Arx:
    """A past is [run, step, output or action], with the changes of each and the latest last."""

    def __init__(self, rows: Array, loops: int) -> None:
        self.outputs, self.setpoints, self.actions = (rows[:, i * loops : (i + 1) * loops] for i in range(3))
        signals = np.c_[self.outputs, self.actions]
        self.changes, self.loops = np.diff(signals, axis=0, prepend=signals[:1]), loops
        self.order = min(ORDERS, key=self.held_out_error)
        pasts, targets = self.examples(self.order)
        self.weights = np.linalg.lstsq(pasts, targets)[0]
        self.residuals = np.r_[np.zeros((self.order, loops)), targets - pasts @ self.weights]

    def examples(self, order: int) -> tuple[Array, Array]:
        windows = sliding_window_view(self.changes[:-1], order, axis=0).swapaxes(1, 2)
        return windows.reshape(len(windows), -1), self.changes[order:, : self.loops]

    def held_out_error(self, order: int) -> float:
        pasts, targets = (part[max(ORDERS) - order :] for part in self.examples(order))
        cut = len(pasts) * 3 // 4
        return float(
            np.mean((pasts[cut:] @ np.linalg.lstsq(pasts[:cut], targets[:cut])[0] - targets[cut:]) ** 2)
        )

    def advance(self, past: Array, move: Array, noise: Array | float = 0.0) -> Array:
        """The past after a move. Its latest row holds the outputs' changes, and no move yet."""
        past[:, -1, self.loops :] = move
        change = past.reshape(len(past), -1) @ self.weights + noise
        return np.concatenate([past[:, 1:], np.c_[change, 0 * change][:, None]], axis=1)


class ArxPlant:
    """The model with the logs' residuals and setpoints. Several controllers get the same stretches."""

    def __init__(self, loop: Loop, arx: Arx, controllers: int) -> None:
        self.loop, self.arx = loop, arx
        self.rows = np.tile(
            np.linspace(100, len(arx.outputs) - STEPS - 2, STRETCHES).astype(int), controllers
        )
        self.past = arx.changes[self.rows[:, None] + np.arange(1 - arx.order, 1)]
        self.outputs, self.position = arx.outputs[self.rows], arx.actions[self.rows - 1]

    def read(self) -> tuple[Array, Array]:
        return self.outputs, self.arx.setpoints[self.rows]

    def step(self, position: Array) -> Array:
        setpoints, move, self.rows = self.arx.setpoints[self.rows], position - self.position, self.rows + 1
        self.past = self.arx.advance(self.past, move, self.arx.residuals[self.rows])
        self.outputs, self.position = self.outputs + self.past[:, -1, : self.arx.loops], position
        return self.loop.cost(self.outputs, setpoints, move)


def modelled_costs(loop: Loop, arx: Arx, controller: Controller, count: int) -> Array:
    costs = mean_costs(loop, ArxPlant(loop, arx, count), controller, STEPS)
    return np.asarray(np.nan_to_num(costs, nan=np.inf).reshape(count, STRETCHES).mean(1))


def retuned_pid(loop: Loop, arx: Arx) -> Callable[[], Controller]:
    """By the cross-entropy method, over the logarithms of the tuning."""
    logged, rng, size = logged_pid(loop), np.random.default_rng(0), 48
    signs = np.transpose([np.sign(logged.gain), np.ones(arx.loops), np.ones(arx.loops)])
    centre = np.log(np.transpose([np.abs(logged.gain), logged.integral, np.full(arx.loops, 0.3)]))
    best, spread = centre, np.ones_like(centre)
    for _ in range(6):
        tried = np.r_[[best], rng.normal(centre, spread, (size - 1, *centre.shape))]
        costs = modelled_costs(loop, arx, Pid(np.repeat(signs * np.exp(tried), STRETCHES, axis=0)), size)
        elite = tried[np.argsort(costs)[:8]]
        best, centre, spread = elite[0], elite.mean(0), 1.2 * elite.std(0)
    return lambda: Pid(signs * np.exp(best))


class Mpc:
    """Generalised predictive control (Clarke et al., 1987), whose moves the limits then clip."""

    def __init__(self, arx: Arx, weight: float) -> None:
        loops, known = arx.loops, arx.order * 2 * arx.loops
        # A run for each unit of the past, and one for each planned move.
        units = np.eye(known + FREE_MOVES * loops)
        past, plans = (
            units[:, :known].reshape(-1, arx.order, 2 * loops).copy(),
            units[:, known:].reshape(len(units), -1, loops),
        )
        changes = []
        for t in range(HORIZON):
            past = arx.advance(past, plans[:, t] if t < FREE_MOVES else 0 * plans[:, 0])
            changes.append(past[:, -1, :loops].copy())
        effects = np.cumsum(np.stack(changes, 1), 1).reshape(len(units), -1)
        free, forced = effects[:known], effects[known:]
        scales = np.tile(arx.outputs.var(0).mean() / arx.actions.var(0), FREE_MOVES)
        first = np.linalg.solve(forced @ forced.T + np.diag(weight * scales), forced)[:loops]
        self.of_errors, self.of_past = first.reshape(loops, HORIZON, loops).sum(1).T, free @ first.T
        self.order, self.seen = arx.order, list[Array]()

    def __call__(self, outputs: Array, setpoints: Array, position: Array) -> Array:
        now = np.c_[outputs, position]
        self.seen = [*(self.seen or [now] * (self.order + 1))[1:], now]
        changes, loops = np.diff(np.stack(self.seen, 1), axis=1), outputs.shape[1]
        # A position was taken one step before the reading that it comes with.
        changes[:, :, loops:] = np.concatenate([changes[:, 1:, loops:], 0 * changes[:, :1, loops:]], axis=1)
        return np.asarray(
            position + (setpoints - outputs) @ self.of_errors - changes.reshape(len(now), -1) @ self.of_past
        )


def tuned_mpc(loop: Loop, arx: Arx) -> Callable[[], Controller]:
    weight = min(MOVE_WEIGHTS, key=lambda own: modelled_costs(loop, arx, Mpc(arx, own), 1)[0])
    return lambda: Mpc(arx, weight)
