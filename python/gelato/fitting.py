"""From logs to a judged policy, in one call."""

import json
import os
import sys
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from gelato import _native, _settings
from gelato._data import Contents, Data, as_source
from gelato._settings import listed
from gelato.errors import InvalidError
from gelato.events import Callback
from gelato.pipeline import Pipeline, StrPath
from gelato.result import Result

MISSING = {
    "`columns.action`": ("no column has the usual name of an action", 'name yours, as in `action="valve"`'),
    "`reward`": (
        "no column has the usual name of a reward",
        'give one, or a formula such as `reward="-abs(next(temp) - 65)"`',
    ),
}


def by_action(setting: str, value: Any, actions: list[str]) -> Any:
    """A bound that is given for each action by its name, as a list in their order."""
    bounds = _settings.labelled(value)
    if not isinstance(bounds, Mapping) or not actions:
        return value
    if missing := [name for name in actions if name not in bounds]:
        raise InvalidError(f"`{setting}` has no value for `{missing[0]}`")
    return [bounds[name] for name in actions]


def drafted(source: str, columns: Mapping[str, Any], reward: str | None, progress: bool) -> dict[str, Any]:
    """The pipeline that `gelato init` would write."""
    draft = json.loads(_native.draft(source, json.dumps(columns), reward))
    for setting in draft["to_fill_in"]:
        raise InvalidError(*MISSING[setting])
    if progress:
        for guess in draft["guesses"]:
            print(f"note: {guess}", file=sys.stderr)
    return tomllib.loads(draft["text"])


def fit(
    data: Data,
    *,
    action: str | Sequence[str] | None = None,
    obs: str | Sequence[str] | None = None,
    exogenous: str | Sequence[str] | None = None,
    reward: str | None = None,
    time: str | None = None,
    episode: str | None = None,
    terminal: str | None = None,
    timeout: str | None = None,
    seed: int | None = None,
    extends: StrPath = "auto",
    settings: Mapping[str, Any] | None = None,
    until: str | Sequence[str] = (),
    cache: StrPath | None = None,
    threads: int | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **dataset: Any,
) -> Result:
    """Trains several policies on some logs, chooses one, and says whether it is proven better than they are.

    `data` is a pandas, Polars or Arrow table, a dict of arrays, a Minari dataset or a path. A table's columns
    are guessed as `gelato init` guesses them, where they are not named here. Any other keyword is a setting
    of the `dataset` stage, such as `limits` or `history`. `settings` holds those of other stages, as in
    `{"policy.steps": 5000}`. `callback` follows the run, as in `Pipeline.run`.
    """
    folder = Path(cache).expanduser().absolute() if cache else _native.default_cache()
    lists = {"action": action, "obs": obs, "exogenous": exogenous}
    singles = {"time": time, "episode": episode, "terminal": terminal, "timeout": timeout}
    columns = dict(dataset.pop("columns", {}))
    columns |= {part: listed(names) for part, names in lists.items() if names is not None}
    columns |= {part: name for part, name in singles.items() if name is not None}
    own = {name: value for name, value in dataset.items() if value is not None}
    source = as_source(data)

    with closing(_native.FitFiles(folder)) as files:

        def stored(document: dict[str, Any]) -> Path:
            return files.store("gelato.toml", _settings.toml(document, whole_file=True).encode())

        if isinstance(source, Contents):
            own = source.settings | own
            source = str(files.store(source.name, source.data))
        document = drafted(source, columns, reward, progress)
        is_file = isinstance(extends, os.PathLike) or extends.endswith(".toml")
        document["extends"] = Path(extends) if is_file else extends
        actions = listed(document["stages"]["dataset"].get("columns", {}).get("action", []))
        for bound in own.keys() & {"action_low", "action_high"}:
            own[bound] = by_action(bound, own[bound], actions)
        _settings.merge(document, {f"dataset.{name}": value for name, value in own.items()})
        _settings.merge(document, {} if seed is None else {"seed": seed})
        given = dict(settings or {})
        # They are checked as overrides, since a file would take a misspelt stage for a new one.
        Pipeline(stored(document), given, cache=folder, threads=threads, progress=False)
        file = stored(_settings.merge(document, given))
        return Pipeline(file, cache=folder, threads=threads, progress=progress).run(until, callback=callback)
