"""What a run tells its callback."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    """Something that happened to a stage. The fields that its `kind` does not name are `None`.

    - `started`: it runs, for the reason in `text`.
    - `point`: its `curve` has reached this `value` at this `step`. A stage that resumes repeats its points.
    - `message`: it says `text`.
    - `ended`: it is in this `state`, with these `metrics`. A cached stage has only this event.
    """

    kind: Literal["started", "point", "message", "ended"]
    # Its name, and in a sweep its values, as in `penalty[penalty.k=5]`.
    stage: str
    _stop_stage: Callable[[str], None] = field(repr=False, compare=False)
    text: str | None = None
    curve: str | None = None
    step: int | None = None
    value: float | None = None
    state: Literal["ran", "cached", "failed", "skipped"] | None = None
    metrics: dict[str, Any] | None = None

    def stop(self) -> None:
        """Stops this stage at a checkpoint. It is skipped, with all that reads it, and the rest goes on.

        To stop the whole run, raise an exception.
        """
        self._stop_stage(self.stage)


# It is called on the thread that started the run. A stage waits for it, other than after a message.
Callback = Callable[[Event], object]


def read_event(event: dict[str, Any], stop_stage: Callable[[str], None]) -> Event | None:
    """`None` for one that only the bars need."""
    match event["event"]:
        case "started" | "message" as kind:
            return Event(kind, event["stage"], stop_stage, text=event["text"])
        case "point":
            point = {name: event[name] for name in ("curve", "step", "value")}
            return Event("point", event["stage"], stop_stage, **point)
        case "settled":
            return Event("ended", event["stage"], stop_stage, state=event["state"], metrics=event["metrics"])
    return None
