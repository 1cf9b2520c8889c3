"""What a run gives: its verdict, its policy, its model and its report."""

import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from gelato import _acting, _native
from gelato._data import Data
from gelato._engine import Target
from gelato.errors import Error, InvalidError
from gelato.model import Model
from gelato.status import Status


@dataclass(frozen=True, repr=False)
class Report:
    """One page of HTML, which shows by itself in a notebook."""

    html: str

    def save(self, file: str | os.PathLike[str]) -> None:
        Path(file).write_bytes(self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook's.
        style = "width: 100%; height: 48em; border: 0; background: white"
        return f'<iframe style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


class Result(Status):
    """A finished run. Where a method takes `candidate`, that is used in place of the chosen policy."""

    def __init__(self, document: str, target: Target) -> None:
        super().__init__(document)
        self._target = target
        self._policies: dict[str | None, _native.Policy] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_policies": {}}

    @property
    def file(self) -> Path:
        """The pipeline file, which the `gelato` command can run too."""
        return self._target.file

    def _choice(self) -> dict[str, Any]:
        choices = [stage for stage in self.stages if stage.kind == "choice"]
        if len(choices) > 1:
            raise InvalidError(f"the run has {len(choices)} verdicts", "`frame()` has each variant's")
        return choices[0].metrics if choices else {}

    @property
    def verdict(self) -> Literal["better", "unproven"] | None:
        """Whether the chosen policy is proven better than the logs. Only a pipeline with a judge has one."""
        return self._choice().get("verdict")

    @property
    def explanation(self) -> str | None:
        """The verdict, in one paragraph."""
        return self._choice().get("explanation")

    @property
    def chosen(self) -> str | None:
        """The name of the chosen candidate."""
        return self._choice().get("chosen")

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """Each candidate's judged return, with its interval and its own verdict."""
        return list(self._choice().get("candidates", []))

    def _policy(self, candidate: str | None) -> _native.Policy:
        if candidate not in self._policies:
            self._policies[candidate] = self._target.call(lambda engine: engine.policy(candidate))
        return self._policies[candidate]

    def predict(self, observations: Data, *, candidate: str | None = None) -> NDArray[Any]:
        """The policy's action for one observation, for each row of an array, or for each row of a frame.

        An action that was logged as text is given as its word. A regulator remembers its past, so it reads a
        frame as a log, as `score` does, unless the frame has that past in columns.
        """
        return _acting.actions(
            self._policy(candidate),
            observations,
            lambda log: self.score(log, candidate=candidate or self.chosen or "policy"),
        )

    def score(
        self, data: Data, *, error: bool = False, candidate: str | None = None, stage: str | None = None
    ) -> dict[str, NDArray[Any]]:
        """The columns of `gelato score` for new logs: how far each row lies from the data, and what the
        policy would have done. A row that has no score has NaN."""
        return _acting.scores(
            data, lambda path: self._target.call(lambda engine: engine.score(path, error, stage, candidate))
        )

    def export(
        self,
        folder: str | os.PathLike[str] = "export",
        *,
        candidate: str | None = None,
        stage: str | None = None,
        model: bool = False,
    ) -> Path:
        """Writes the policy and its guard as ONNX, or else the `model`, and gives the main file.

        If the verdict is `unproven`, it raises and writes nothing, unless a `candidate` is named.
        """
        path = Path(folder).expanduser()
        with _acting.options_as_keywords():
            return self._target.call(lambda engine: engine.export(path, stage, candidate, model))[0]

    def save(
        self, file: str | os.PathLike[str], *, candidate: str | None = None, stage: str | None = None
    ) -> Path:
        """Writes the policy, its verdict and its guard as one file, which `gelato.load` opens anywhere.

        Like an export, it holds weights, names and statistics, and no logged row.
        """
        path = Path(file).expanduser()
        self._target.call(lambda engine: engine.save(path, stage, candidate))
        return path

    def model(self, stage: str | None = None) -> Model:
        """The trained model. `stage` names its penalty, where there are several."""
        return Model(self._target.call(lambda engine: engine.model(stage)))

    def report(self, candidate: str | None = None) -> Report:
        """The page of `gelato report`, which opens with the review of a judged policy."""
        return Report(self._target.call(lambda engine: engine.report(candidate)))

    def _repr_html_(self) -> str | None:
        try:
            return self.report()._repr_html_()
        except Error:
            # A notebook then shows the stages as text.
            return None

    def __repr__(self) -> str:
        verdicts = [stage.metrics.get("explanation") for stage in self.stages if stage.kind == "choice"]
        return "\n\n".join([super().__repr__(), *filter(None, verdicts)])
