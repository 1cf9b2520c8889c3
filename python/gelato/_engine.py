"""Calling Rust on another thread, while this one draws progress and hears Ctrl-C."""

import json
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tqdm import TqdmWarning

from gelato import _native
from gelato.events import Callback, read_event

with warnings.catch_warnings(action="ignore", category=TqdmWarning):
    # In a notebook without ipywidgets, it warns that its bars are text.
    from tqdm.auto import tqdm

T = TypeVar("T")
SECONDS_BETWEEN_DRAWS = 0.1
# All of gelato that a Slurm job needs, of which it is given a copy.
PROGRAM = Path(_native.__file__)


class Progress:
    """A bar for each stage that is running, and a line for each message."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self.bars: dict[str, Any] = {}

    def show(self, events: list[dict[str, Any]]) -> None:
        for event in events:
            stage = event.get("stage", "")
            match event["event"]:
                case "warning":
                    warnings.warn(event["text"].removeprefix("warning: "), stacklevel=5)
                case _ if not self.shown:
                    pass
                case "began":
                    self.close(stage)
                    label = f"[{stage}] {event['phase'] or ''}".strip()
                    self.bars[stage] = tqdm(
                        desc=label, initial=event["done"], total=event["total"], leave=False
                    )
                case "advanced" if stage in self.bars:
                    self.bars[stage].update(event["units"])
                case "outlook" if stage in self.bars:
                    self.bars[stage].set_postfix_str(event["text"], refresh=False)
                case "started":
                    tqdm.write(f"[{stage}] running ({event['text']}), {event['place']}", file=sys.stderr)
                case "ended":
                    self.close(stage)
                case "message":
                    tqdm.write(f"[{stage}] {event['text']}", file=sys.stderr)
                case "note":
                    tqdm.write(f"note: {event['text']}", file=sys.stderr)

    def close(self, stage: str) -> None:
        if stage in self.bars:
            self.bars.pop(stage).close()


@dataclass(frozen=True)
class Target:
    """A pipeline file with its overrides and its cache. The file is read again for each call."""

    file: Path
    overrides: tuple[str, ...]
    cache: Path
    threads: int | None
    progress: bool

    def call(self, work: Callable[[_native.Engine], T], callback: Callback | None = None) -> T:
        """On Ctrl-C, or if `callback` raises, training saves a checkpoint before the exception goes on."""
        engine = _native.Engine(
            self.file, list(self.overrides), self.cache, self.threads, callback is not None
        )
        progress = Progress(self.progress)
        pool = ThreadPoolExecutor(1)
        task = pool.submit(work, engine)
        try:
            task.add_done_callback(lambda _: engine.stop())
            while True:
                is_done = task.done()
                events = json.loads(engine.events(SECONDS_BETWEEN_DRAWS))
                progress.show(events)
                for event in events:
                    if callback is not None and (own := read_event(event, engine.stop_stage)):
                        callback(own)
                if is_done:
                    return task.result()
        finally:
            engine.stop()
            for stage in list(progress.bars):
                progress.close(stage)
            pool.shutdown()
