"""The state of a pipeline's stages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gelato.errors import InvalidError

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Stage:
    """One stage of one variant. Its fields are those that `gelato run --json` prints."""

    name: str
    label: str
    kind: str
    variant: dict[str, Any]
    state: str
    reason: str
    hint: str | None
    key: str | None
    output: str | None
    path: Path | None
    seconds: float | None
    estimated_seconds: float | None
    checkpoint: dict[str, Any] | None
    metrics: dict[str, Any]
    notes: list[str]
    summary: str | None
    # In a plan, each resolved setting by its name.
    settings: dict[str, Any]


def read_stage(stage: dict[str, Any]) -> Stage:
    stage["path"] = stage["path"] and Path(stage["path"])
    stage["settings"] = {own["name"]: own["value"] for own in stage.get("settings", [])}
    return Stage(**{field.name: stage[field.name] for field in fields(Stage)})


class Status:
    """The stages of a plan or a run. `status["model"]` is the one with that name or label."""

    def __init__(self, document: str) -> None:
        self.stages = [read_stage(stage) for stage in json.loads(document)["stages"]]

    def __iter__(self) -> Iterator[Stage]:
        return iter(self.stages)

    def __getitem__(self, name: str) -> Stage:
        found = self._named(name)
        if len(found) > 1:
            raise InvalidError(
                f"{len(found)} stages are called `{name}`", f"give a label, such as `{found[0].label}`"
            )
        return found[0]

    def _named(self, name: str) -> list[Stage]:
        found = [stage for stage in self.stages if name in (stage.name, stage.label)]
        if not found:
            names = "`, `".join(dict.fromkeys(stage.name for stage in self.stages))
            raise InvalidError(f"there is no stage `{name}`", f"the choices are `{names}`")
        return found

    def records(self, stage: str | None = None) -> list[dict[str, Any]]:
        """One row for each variant of a stage, by default the last: its swept values, its state, and each
        of its metrics that is a single value."""

        def record(own: Stage) -> dict[str, Any]:
            single = {name: x for name, x in own.metrics.items() if not isinstance(x, list | dict)}
            return (
                own.variant
                | {"state": own.state}
                | {name: x for name, x in single.items() if name not in own.variant}
            )

        return [record(own) for own in self._named(stage or self.stages[-1].name)]

    def frame(self, stage: str | None = None) -> "pandas.DataFrame":
        """Those rows as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.records(stage))

    def __repr__(self) -> str:
        width = max(len(stage.label) for stage in self.stages)

        def line(stage: Stage) -> str:
            text = (stage.summary or stage.reason).replace("\n", "\n" + " " * (width + 11))
            return f"{stage.label:{width}}  {stage.state:7}  {text}"

        return "\n".join(map(line, self.stages))
