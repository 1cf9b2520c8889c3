"""From logs to a judged policy, in one call."""

import hashlib
import json
import os
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gelato import _native, _settings
from gelato._data import Contents, Data, as_source
from gelato.errors import InvalidError
from gelato.pipeline import Pipeline, StrPath, listed
from gelato.result import Result

MISSING = {
    "`columns.action`": ("no column has the usual name of an action", 'name yours, as in `action="valve"`'),
    "`reward`": (
        "no column has the usual name of a reward",
        'give one, or a formula such as `reward="-abs(next(temp) - 65)"`',
    ),
}


def store(contents: Contents, cache: Path) -> Path:
    """Keeps a file under the hash of its contents, so that a second call finds the same one."""
    path = cache / "fits" / hashlib.sha256(contents.data).hexdigest()[:32] / contents.name
    if not path.exists() or path.read_bytes() != contents.data:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, "draft").write_bytes(contents.data)
            os.replace(Path(folder, "draft"), path)
    return path


def fit(
    data: Data,
    *,
    action: str | Sequence[str] | None = None,
    obs: str | Sequence[str] | None = None,
    exogenous: str | Sequence[str] | None = None,
    reward: str | None = None,
    seed: int | None = None,
    extends: StrPath = "auto",
    settings: Mapping[str, Any] | None = None,
    until: str | Sequence[str] = (),
    cache: StrPath | None = None,
    threads: int | None = None,
    progress: bool = True,
    **dataset: Any,
) -> Result:
    """Trains several policies on some logs, chooses one, and says whether it is proven better than they are.

    `data` is a pandas or Polars frame, a dict of NumPy arrays, a Minari dataset or a path. A table's columns
    are guessed as `gelato init` guesses them, where they are not named here. Any other keyword is a setting
    of the `dataset` stage, such as `limits` or `history`. `settings` holds those of other stages, as in
    `{"policy.steps": 5000}`.
    """
    folder = Path(cache).expanduser().absolute() if cache else _native.default_cache()
    source = as_source(data)
    if isinstance(source, Contents):
        source = str(store(source, folder))
    named = {"action": action, "obs": obs, "exogenous": exogenous}
    columns = dict(dataset.pop("columns", {})) | {
        part: listed(names) for part, names in named.items() if names is not None
    }

    draft = json.loads(_native.draft(source, json.dumps(columns), reward))
    for setting in draft["to_fill_in"]:
        raise InvalidError(*MISSING[setting])
    if progress:
        for guess in draft["guesses"]:
            print(f"note: {guess}", file=sys.stderr)

    document = tomllib.loads(draft["text"])
    is_file = isinstance(extends, os.PathLike) or extends.endswith(".toml")
    document["extends"] = Path(extends) if is_file else extends
    own = {f"dataset.{name}": value for name, value in dataset.items() if value is not None}
    _settings.merge(document, own | ({} if seed is None else {"seed": seed}))
    given = dict(settings or {})
    # They are checked as overrides, since a file would take a misspelt stage for a new one.
    base = store(Contents("gelato.toml", _settings.toml(document, whole_file=True).encode()), folder)
    Pipeline(base, given, cache=folder, threads=threads, progress=False)
    text = _settings.toml(_settings.merge(document, given), whole_file=True)
    file = store(Contents("gelato.toml", text.encode()), folder)
    return Pipeline(file, cache=folder, threads=threads, progress=progress).run(until)
