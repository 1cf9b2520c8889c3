"""A trained model, to call on arrays or to train in."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gelato import _native
from gelato._columns import Columns, matrix
from gelato._data import Data
from gelato.errors import InvalidError

if TYPE_CHECKING:
    from gelato.env import ModelEnv

Array = NDArray[np.float32]
# A stage that a model is made from: its role, the contents of its files by their names, and its metrics.
Stored = tuple[str, dict[str, bytes], str]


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


def restore(stages: list[Stored]) -> "Model":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for i, (_, files, _) in enumerate(stages):
            Path(folder, str(i)).mkdir()
            for name, contents in files.items():
                Path(folder, str(i), name).write_bytes(contents)
        inputs = [(role, Path(folder, str(i)), metrics) for i, (role, _, metrics) in enumerate(stages)]
        model = Model(_native.Model(inputs))
    model._stages = stages
    return model


class Model:
    """The dynamics model and its penalty.

    Observations and actions are in the data's units, with one row for each step. They are arrays in the order
    of `obs_columns` and `action_columns`, or frames, Series or dicts that have those columns.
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
        self._observations = Columns(self.obs_columns, about["schema"])
        self._actions = Columns(self.action_columns, about["schema"])
        # The word of each level, for the actions that were logged as text.
        self.action_labels: dict[str, list[str]] = self._actions.words
        self._stages: list[Stored] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model's files, so that it opens where there is no cache."""

        def contents(folder: Path) -> dict[str, bytes]:
            if not folder.exists():
                raise InvalidError("the model has left the cache", "run its pipeline again")
            return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}

        stages = self._stages or [
            (role, contents(own), metrics) for role, own, metrics in self._native.inputs()
        ]
        return restore, (stages,)

    def _steps(self, observations: Data, actions: Data) -> tuple[Array, Array]:
        return self._observations.read(observations)[0], self._actions.read(actions)[0]

    def transitions(self) -> dict[str, Array]:
        """The logged steps, under D4RL's names."""
        return as_transitions(dict(self._native.transitions()))

    def predict(self, observations: Data, actions: Data) -> Prediction:
        """The mean outcome of each step, and whether it is likely to end. Disturbances keep their values."""
        arrived, rewards, endings, penalties, _ = self._native.predict(
            *self._steps(observations, actions), None
        )
        return Prediction(arrived, rewards, endings > 0.5, penalties)

    def end_probabilities(self, observations: Data, actions: Data) -> Array:
        """The probability that each step ends its episode."""
        return self._native.predict(*self._steps(observations, actions), None)[2]

    def penalty(self, observations: Data, actions: Data) -> Array:
        """How far each step lies from the data, before `lambda`."""
        return self.predict(observations, actions).penalties

    def codes(self, observations: Data, actions: Data) -> Array:
        """The point of each step in the latent space."""
        return self._native.codes(*self._steps(observations, actions))

    def metric(self, codes: ArrayLike) -> Array:
        """The Riemannian metric at each code, as [codes, code, code]."""
        return self._native.metric(matrix(codes))

    def geodesics(self, starts: ArrayLike, ends: ArrayLike, segments: int = 16) -> Geodesics:
        """The shortest curve between each pair of codes."""
        lengths, points, converged = self._native.geodesics(matrix(starts), matrix(ends), segments)
        return Geodesics(lengths, points, np.array(converged, bool))

    def env(
        self,
        *,
        penalty_weight: float = 0.0,
        max_steps: int | None = None,
        starts: Literal["episodes", "anywhere"] | Data = None,
    ) -> "ModelEnv":
        """The model as a Gymnasium environment, which needs the package `gymnasium`.

        Each reward loses `penalty_weight` times the penalty, as with `lambda`. By default an episode starts
        where a logged one does, or anywhere if there are under ten, and lasts as long as the longest, up to
        1,000 steps. `starts` may also be observations of your own, among which each episode draws one.
        """
        from gelato.env import ModelEnv

        return ModelEnv(self, penalty_weight, max_steps, starts)
