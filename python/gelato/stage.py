"""For a program that gelato runs as a stage, or as a penalty."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from gelato import _native
from gelato._settings import plain
from gelato.errors import InvalidError
from gelato.model import Array, Model

# From observations, actions and next observations to one penalty for each row.
Penalty = Callable[[Array, Array, Array], ArrayLike]
# The line that tells gelato that all which follows is replies.
READY = b"\ngelato: ready\n"


@dataclass(frozen=True)
class Job:
    """What gelato has handed to this program."""

    # The folder of each input, by its stage's name.
    inputs: dict[str, Path]
    settings: dict[str, Any]
    seed: int
    threads: int
    _document: dict[str, Any]

    def _path(self, name: str, hint: str) -> Path:
        if self._document[name] is None:
            raise InvalidError(f"this job has no {name}", hint)
        return Path(self._document[name])

    @property
    def output(self) -> Path:
        """The empty folder to write into."""
        return self._path("output", "a penalty writes nothing")

    @property
    def checkpoints(self) -> Path:
        """A folder that is kept if the program is stopped or fails, for its next attempt."""
        return self._path("checkpoints", "a penalty writes nothing")

    def transitions(self) -> dict[str, Array]:
        """The dataset's steps, under D4RL's names."""
        with np.load(self._path("transitions", "name a dataset in the stage's `needs`")) as arrays:
            return dict(arrays)

    def model(self) -> Model:
        """The model of a stage that needs `dataset`, `model`, `variance`, `index` and `penalty`."""
        inputs = self._document["inputs"].items()
        return Model(
            _native.Model([(name, Path(own["folder"]), json.dumps(own["metrics"])) for name, own in inputs])
        )

    def log(self, step: int, values: Mapping[str, SupportsFloat]) -> None:
        """Adds a point to each of these curves, for reports, TensorBoard and a run's callback."""
        lines = "".join(f"{' '.join(name.split())} {int(step)} {float(x)}\n" for name, x in values.items())
        with self._path("curves", "a penalty writes nothing").open("a", encoding="utf-8") as file:
            file.write(lines)

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Gives the stage its metrics, for `status` and for reports."""
        (self.output / "metrics.json").write_text(json.dumps(dict(metrics), default=plain))


def job() -> Job:
    """The job that this program was started for."""
    if "GELATO_JOB" not in os.environ:
        raise InvalidError("gelato did not start this program", 'run it as a stage with `kind = "command"`')
    own = json.loads(Path(os.environ["GELATO_JOB"]).read_bytes())
    inputs = {name: Path(about["folder"]) for name, about in own["inputs"].items()}
    return Job(inputs, own["settings"], own["seed"], own["threads"], own)


def serve_penalty(penalty: Penalty) -> None:
    """Prices imagined steps until training ends. A penalty is in mean absolute rewards, before `lambda`."""
    data = job().transitions()
    widths = [data[name].shape[1] for name in ("observations", "actions", "next_observations")]
    # What the penalty prints from now on must not be taken for a reply.
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        replies.write(READY)
        replies.flush()
        while header := sys.stdin.buffer.read(4):
            rows = int.from_bytes(header, "little")
            parts = [bytearray(sys.stdin.buffer.read(4 * rows * width)) for width in widths]
            observations, actions, arrived = (np.frombuffer(part, "<f4").reshape(rows, -1) for part in parts)
            penalties = np.asarray(penalty(observations, actions, arrived), "<f4")
            if penalties.size != rows:
                raise InvalidError(f"the penalty gave the shape {penalties.shape} for {rows} steps")
            replies.write(penalties.tobytes())
            replies.flush()
