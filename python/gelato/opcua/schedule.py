"""Who acts on each step, and the graphs that give their actions."""

import hashlib
import json
import math
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from gelato.errors import InvalidError

# A value is a number or a word. One of bad quality is None.
Sample = Mapping[str, float | str | None]
TRIAL_FORMAT = 1


class Control(IntEnum):
    PLANT = 0
    NEW = 1
    INCUMBENT = 2
    SIGNAL = 3


class Proposal(NamedTuple):
    action: list[float]
    alarm: int
    # The reading that the alarm is about.
    column: str | None = None


def document(file: Path) -> dict[str, Any]:
    try:
        about = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InvalidError(f"cannot read `{file}`: {error}") from None
    if not isinstance(about, dict) or not about.get("schema"):
        raise InvalidError(f"`{file}` describes no controller or trial that gelato made from logs")
    return about


def session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


class Columns:
    """Between a plant's values and a graph's numbers."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.readings = [own for own in schema["columns"] if own["role"] == "observation"]
        self.actions = [own for own in schema["columns"] if own["role"] == "action"]
        self.action_names = [own["name"] for own in self.actions]
        self.reading_names = list(dict.fromkeys(map(self.source, self.readings)))
        unit = schema.get("time_unit")
        self.seconds: float | None = schema["time_step"] * unit if unit else None

    @staticmethod
    def source(column: dict[str, Any]) -> str:
        return str(column["category"]["column"] if "category" in column else column["name"])

    def number(self, column: dict[str, Any], sample: Sample) -> float:
        value = sample[self.source(column)]
        word = f"{value:g}" if isinstance(value, float) else str(value).strip().casefold()
        if "category" in column:
            rivals = [own for own in self.readings if self.source(own) == self.source(column)]
            is_known = word in [own["category"]["word"].casefold() for own in rivals]
            return float(word == column["category"]["word"].casefold()) if is_known else math.nan
        if labels := [label.casefold() for label in column.get("labels", [])]:
            return labels.index(word) if word in labels else math.nan
        return value if isinstance(value, float) else math.nan

    def inputs(self, sample: Sample) -> dict[str, Any]:
        parts = {"reading": self.readings, "previous_action": self.actions}
        with np.errstate(over="ignore"):
            return {
                name: np.array([[self.number(own, sample) for own in part]], np.float32)
                for name, part in parts.items()
            }

    def values(self, action: list[float]) -> list[float | str]:
        return [
            own["labels"][int(value)] if "labels" in own else value
            for own, value in zip(self.actions, action, strict=True)
        ]


class Export:
    def __init__(self, folder: Path) -> None:
        self.about = document(folder / "policy.json")
        if "supervisor" not in self.about:
            raise InvalidError(f"`{folder}` has no supervisor", "export it again")
        graph = (folder / "supervised.onnx").read_bytes()
        if hashlib.sha256(graph).hexdigest() != self.about["sha256"]["supervised.onnx"]:
            raise InvalidError(f"`{folder / 'supervised.onnx'}` is not as it was exported", "export it again")
        self.policy: str = self.about["sha256"]["policy.safetensors"]
        self.session, self.columns = session(graph), Columns(self.about["schema"])
        self.reset()

    def reset(self) -> None:
        self.state = np.zeros((1, self.about["supervisor"]["state_size"]), np.float32)

    def step(self, sample: Sample, engaged: bool) -> Proposal:
        inputs = self.columns.inputs(sample) | {
            "engaged": np.full((1, 1), engaged, np.float32),
            "state": self.state,
        }
        action, alarm, column, self.state = self.session.run(None, inputs)
        about = Columns.source(self.columns.readings[int(column.item())]) if column.item() >= 0 else None
        return Proposal(action[0].tolist(), int(alarm.item()), about)


class Schedule:
    """The blocks of a trial, or else the export for good."""

    def __init__(self, export: Path, trial: Path | None, incumbent: Path | None) -> None:
        plan = document(trial) if trial else {}
        if trial and plan.get("format") != TRIAL_FORMAT:
            raise InvalidError(f"`{trial}` is no trial that this gelato can play")
        self.number: int = plan.get("number", 0)
        self.blocks: list[dict[str, Any]] = plan.get("blocks", [{"control": "new", "steps": math.inf}])
        self.block = self.steps_in_block = 0
        self.exports: dict[Control, Export] = {}
        self.signal = (
            session(trial.with_suffix(".onnx").read_bytes()) if trial and not plan["policy"] else None
        )
        self.start = np.zeros((1, 0), np.float32)
        if bool(incumbent) != bool(plan.get("incumbent")):
            raise InvalidError(
                "`--incumbent` goes with a trial that compares two exports, and only with that"
            )
        for control, folder, name in [
            (Control.NEW, export, "policy"),
            (Control.INCUMBENT, incumbent, "incumbent"),
        ]:
            if folder and not self.signal:
                self.exports[control] = Export(folder)
                if trial and self.exports[control].policy != plan[name]:
                    raise InvalidError(f"`{folder}` is not the {name} that `{trial}` was planned for")
        about = plan or self.exports[Control.NEW].about
        self.columns = Columns(about["schema"])
        self.other_columns: list[str] = about.get("record", about)["other_columns"]
        supervisors = [own.about["supervisor"] for own in self.exports.values()]
        self.watch_steps: int = max((own["watch_steps"] for own in supervisors), default=1)
        self.alarm_names = {code: name for own in supervisors for name, code in own["alarms"].items()}

    def resume_after(self, block: int) -> None:
        """A pair that was broken off is left out. Blocks are counted from 1 here, as in a log."""
        self.block = block + block % 2

    @property
    def is_over(self) -> bool:
        return self.block >= len(self.blocks)

    @property
    def control(self) -> Control:
        return Control[self.blocks[self.block]["control"].upper()]

    def advance(self) -> None:
        self.steps_in_block += 1
        if self.steps_in_block >= self.blocks[self.block]["steps"]:
            self.block, self.steps_in_block = self.block + 1, 0

    def propose(self, sample: Sample, control: Control) -> Proposal:
        """Every export sees each step, so that it is ready to take over."""
        if self.signal:
            inputs = self.columns.inputs(sample)
            if control != Control.SIGNAL or self.steps_in_block == 0:
                self.start = inputs["previous_action"]
            offsets = np.array(self.blocks[self.block].get("offsets", 0), np.float32)
            action, alarm = self.signal.run(None, inputs | {"wanted": self.start + offsets})
            return Proposal(action[0].tolist(), int(alarm.item()))
        proposals = {who: export.step(sample, who == control) for who, export in self.exports.items()}
        return proposals.get(control, proposals[Control.NEW])
