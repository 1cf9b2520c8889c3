"""A trained model, to call on arrays or to train in."""

import json
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gelato import _native
from gelato._data import Data, rows_of

if TYPE_CHECKING:
    from gelato.env import ModelEnv

Array = NDArray[np.float32]


class Prediction(NamedTuple):
    next_observations: Array
    rewards: Array
    terminals: NDArray[np.bool_]
    penalties: Array


class Geodesics(NamedTuple):
    lengths: Array
    # The codes along each curve, as [curves, segments + 1, code].
    points: Array
    converged: NDArray[np.bool_]


def as_transitions(arrays: dict[str, Array]) -> dict[str, Array]:
    """The same arrays, with one number for each step where there is only one."""
    flat = ("rewards", "terminals", "timeouts")
    return {name: array.reshape(-1) if name in flat else array for name, array in arrays.items()}


class Model:
    """The dynamics model and its penalty.

    Observations and actions are in the data's units, with one row for each step. They are arrays in the order
    of `obs_columns` and `action_columns`, or frames that have those columns.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        about = json.loads(native.description())
        self.obs_columns: list[str] = about["obs_columns"]
        self.action_columns: list[str] = about["action_columns"]
        self.action_low: Array = np.array(about["action_low"], np.float32)
        self.action_high: Array = np.array(about["action_high"], np.float32)
        # The values that each action chooses among. An amount has none.
        self.action_levels: list[list[float]] = about["action_levels"]
        self.limits: list[str] = about["limits"]
        # The mean absolute reward, which is the unit of a penalty.
        self.reward_scale: float = about["reward_scale"]

    def _steps(self, observations: Data, actions: Data) -> tuple[Array, Array]:
        return rows_of(observations, self.obs_columns)[0], rows_of(actions, self.action_columns)[0]

    def transitions(self) -> dict[str, Array]:
        """The logged steps, under D4RL's names."""
        return as_transitions(dict(self._native.transitions()))

    def predict(self, observations: Data, actions: Data) -> Prediction:
        """The mean outcome of each step. Disturbances keep their values."""
        arrived, rewards, terminals, penalties, _ = self._native.predict(
            *self._steps(observations, actions), None
        )
        return Prediction(arrived, rewards, np.array(terminals, bool), penalties)

    def penalty(self, observations: Data, actions: Data) -> Array:
        """How far each step lies from the data, before `lambda`."""
        return self.predict(observations, actions).penalties

    def codes(self, observations: Data, actions: Data) -> Array:
        """The point of each step in the latent space."""
        return self._native.codes(*self._steps(observations, actions))

    def metric(self, codes: ArrayLike) -> Array:
        """The Riemannian metric at each code, as [codes, code, code]."""
        return self._native.metric(rows_of(codes, None)[0])

    def geodesics(self, starts: ArrayLike, ends: ArrayLike, segments: int = 16) -> Geodesics:
        """The shortest curve between each pair of codes."""
        lengths, points, converged = self._native.geodesics(
            rows_of(starts, None)[0], rows_of(ends, None)[0], segments
        )
        return Geodesics(lengths, points, np.array(converged, bool))

    def env(
        self,
        *,
        penalty_weight: float = 0.0,
        max_steps: int | None = None,
        starts: Literal["episodes", "anywhere"] | None = None,
    ) -> "ModelEnv":
        """The model as a Gymnasium environment, which needs the package `gymnasium`.

        Each reward loses `penalty_weight` times the penalty, as with `lambda`. By default an episode starts
        where a logged one does, or anywhere if there are under ten, and lasts as long as the longest, up to
        1,000 steps.
        """
        from gelato.env import ModelEnv

        return ModelEnv(self, penalty_weight, max_steps, starts)
