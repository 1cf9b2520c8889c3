"""The finished runs in a cache, as `gelato runs` has them."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gelato import _native, _settings
from gelato.result import Report

if TYPE_CHECKING:
    import pandas


def warned(noted: tuple[str, list[str]]) -> str:
    text, notes = noted
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return text


class Runs:
    """Every finished run of a pipeline file, or else of all pipelines, with each call of `fit`.

    Each variant of a sweep is a run. A run goes by its name, or by the start of its id.
    """

    def __init__(
        self, file: str | os.PathLike[str] | None = None, *, cache: str | os.PathLike[str] | None = None
    ) -> None:
        self.file = None if file is None else Path(file).expanduser().absolute()
        self.cache = Path(cache).expanduser().absolute() if cache else _native.default_cache()

    def records(self, metrics: str | Sequence[str] = ()) -> list[dict[str, Any]]:
        """A row for each run, the oldest first: its `id`, `name`, `date` and `pipeline`, the settings that
        differ, and its scores or else these `metrics`, as in `model.one_step_error`."""

        def record(run: dict[str, Any]) -> dict[str, Any]:
            settings, measured = run.pop("settings"), run.pop("metrics")
            run["date"] = datetime.fromisoformat(run["date"])
            for name, value in [*settings.items(), *measured.items()]:
                run.setdefault(name, value)
            return run

        listing = warned(_native.Runs(self.cache).listing(self.file, _settings.listed(metrics)))
        return [record(run) for run in json.loads(listing)["runs"]]

    def frame(self, metrics: str | Sequence[str] = ()) -> "pandas.DataFrame":
        """Those rows as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.records(metrics))

    def compare(self, first: str, second: str) -> dict[str, tuple[Any, Any]]:
        """Both values of each setting and each metric in which two runs differ."""
        runs = json.loads(warned(_native.Runs(self.cache).compare(first, second)))["runs"]
        own, other = (run["settings"] | run["metrics"] | run["settings"] for run in runs)
        return {name: (value, other[name]) for name, value in own.items()}

    def name(self, run: str, name: str | None) -> None:
        """Names a run, so that `gelato cache gc` keeps its results. `None` takes its name away."""
        warned(_native.Runs(self.cache).name(run, name))

    def toml(self, run: str, settings: Mapping[str, Any] | None = None) -> str:
        """A pipeline file that repeats a run. `settings` has a program's command or text settings as they
        were, where the run's file no longer does."""
        return warned(_native.Runs(self.cache).toml(run, _settings.overrides(settings or {})))

    def report(self, *runs: str) -> Report:
        """The page of `gelato report` for these runs."""
        return Report(warned(_native.Runs(self.cache).report(list(runs))))
