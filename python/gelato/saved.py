"""A result that `Result.save` wrote, which needs no cache and no logs."""

import json
import os
import warnings
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from gelato import _acting, _native
from gelato._data import Data


class SavedResult:
    """One policy of a finished run, with its verdict and its guard. `gelato.load` gives one."""

    def __init__(self, native: _native.Saved) -> None:
        self._native = native
        summary = json.loads(native.summary())
        # The name of the policy's candidate, or else of its stage.
        self.policy: str = summary["policy"]
        # Whether it is proven better than the logs, and why. Only a policy that was judged has them.
        self.verdict: Literal["better", "unproven"] | None = summary["verdict"]
        self.explanation: str | None = summary["explanation"]
        # The candidate that the run chose, and the verdict on each.
        self.chosen: str | None = summary["chosen"]
        self.candidates: list[dict[str, Any]] = summary["candidates"]

    def predict(self, observations: Data) -> NDArray[Any]:
        """The actions that `Result.predict` gives."""
        return _acting.actions(self._native, observations, self.score)

    def score(self, data: Data, *, error: bool = False) -> dict[str, NDArray[Any]]:
        """The columns of `Result.score`, without `nearest`. Distances are to the guard's centres, so the
        `penalty` is that of `guard.onnx`."""

        def score_file(path: Path) -> str:
            columns, notes = self._native.score(path, error)
            for note in notes:
                warnings.warn(note, stacklevel=4)
            return columns

        return {
            name: column for name, column in _acting.scores(data, score_file).items() if name != "nearest"
        }

    def export(self, folder: str | os.PathLike[str] = "export", *, candidate: str | None = None) -> Path:
        """Writes the files of `Result.export`, and gives the main one.

        If the verdict is `unproven`, it raises and writes nothing, unless `candidate` is the policy's name.
        """
        with _acting.options_as_keywords():
            return self._native.export(Path(folder).expanduser(), candidate)[0]

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [f"The saved policy `{self.policy}`", self.explanation]))


def load(file: str | os.PathLike[str]) -> SavedResult:
    """Opens what `Result.save` wrote. It checks the whole file, and runs nothing that is in it."""
    return SavedResult(_native.Saved(Path(file).expanduser()))
