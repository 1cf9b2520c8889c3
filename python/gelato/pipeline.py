"""Loading, editing, planning and running a pipeline file."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from gelato import _native, _settings
from gelato._engine import PROGRAM, Target
from gelato._settings import listed
from gelato.errors import FailedError, InvalidError
from gelato.events import Callback
from gelato.history import Runs
from gelato.model import Model
from gelato.result import Result
from gelato.status import Status

if TYPE_CHECKING:
    import pandas

StrPath = str | os.PathLike[str]


class Pipeline:
    """A pipeline file, with settings that win over it as those of `--set` do.

    By default the cache is the one that the `gelato` command would use, and there is a thread for each core.
    """

    def __init__(
        self,
        file: StrPath = "gelato.toml",
        settings: Mapping[str, Any] | None = None,
        *,
        cache: StrPath | None = None,
        threads: int | None = None,
        progress: bool = True,
    ) -> None:
        if threads is not None and not 1 <= threads <= 4096:
            raise InvalidError(f"`threads` must be from 1 to 4096, not {threads}")
        self.file = Path(file).expanduser().absolute()
        self.cache = Path(cache).expanduser().absolute() if cache else _native.default_cache()
        self.threads, self.progress = threads, progress
        self.settings: dict[str, Any] = {}
        self.set(settings or {})

    def _target(self, settings: Mapping[str, Any] | None = None) -> Target:
        given = self.settings if settings is None else settings
        return Target(self.file, tuple(_settings.overrides(given)), self.cache, self.threads, self.progress)

    def set(self, settings: Mapping[str, Any]) -> Self:
        """Changes settings, as in `{"penalty.k": 10}`. If one is wrong, it raises and changes none."""
        edited = {name: value for name, value in self.settings.items() if name not in settings} | dict(
            settings
        )
        self._target(edited).call(lambda _: None)
        self.settings = edited
        return self

    def __setitem__(self, name: str, value: Any) -> None:
        self.set({name: value})

    def save(self, file: StrPath, *, sweep: Mapping[str, Sequence[Any]] | None = None) -> "Pipeline":
        """Writes a new file that extends this one with its edits and any `sweep`, and loads that."""
        path = Path(file).expanduser().absolute()
        base = Path(os.path.relpath(self.file, path.parent)).as_posix()
        kept = {name: value for name, value in self.settings.items() if name not in (sweep or {})}
        document = _settings.merge({"extends": base}, kept) | ({"sweep": dict(sweep)} if sweep else {})
        text = _settings.toml(document, whole_file=True)
        if path.exists() and (path.samefile(self.file) or path.read_bytes() != text.encode()):
            raise InvalidError(f"`{file}` exists already", "name another file")
        path.write_bytes(text.encode())
        return Pipeline(path, cache=self.cache, threads=self.threads, progress=self.progress)

    def plan(self, until: str | Sequence[str] = ()) -> Status:
        """Each stage's state, its reason and its settings. It runs nothing."""
        return Status(self._target().call(lambda engine: engine.plan(listed(until))))

    def check(self) -> str:
        """What `gelato check` says of the data."""
        return self._target().call(lambda engine: engine.check())

    def run(
        self,
        until: str | Sequence[str] = (),
        *,
        force: str | Sequence[str] = (),
        jobs: int | None = None,
        keep_going: bool = False,
        executor: Literal["local", "slurm"] = "local",
        callback: Callback | None = None,
    ) -> Result:
        """Runs what is stale. After Ctrl-C, the same call resumes.

        A stage that fails raises `FailedError`, unless `keep_going` leaves that to its `state`.
        `callback` is given each `Event`. An exception from it stops the run as Ctrl-C does.
        """
        if executor not in ("local", "slurm"):
            raise InvalidError(f"there is no executor `{executor}`", "the choices are `local`, `slurm`")
        if executor == "slurm" and callback is not None:
            raise InvalidError("a callback cannot follow Slurm's jobs", "TensorBoard shows their curves")
        target, slurm = self._target(), PROGRAM if executor == "slurm" else None
        document = target.call(
            lambda engine: engine.run(listed(until), listed(force), jobs, keep_going, slurm), callback
        )
        result = Result(document, target)
        for stage in result:
            if stage.state == "failed" and not keep_going:
                reason = stage.reason.removesuffix(f"\nhint: {stage.hint}")
                raise FailedError(f"stage `{stage.label}` failed: {reason}", stage.hint)
        return result

    def frame(self, stage: str | None = None) -> "pandas.DataFrame":
        """What the cache holds of a sweep, with one row for each variant."""
        return self.plan().frame(stage)

    def runs(self) -> Runs:
        """Every finished run of its file, whatever has been edited since."""
        return Runs(self.file, cache=self.cache)

    def model(self, stage: str | None = None) -> Model:
        """The cached model. `stage` names its penalty, where there are several."""
        return Model(self._target().call(lambda engine: engine.model(stage)))

    def push(self, remote: StrPath | None = None) -> dict[str, Any]:
        """Copies its results to a shared cache, and gives what `gelato cache push --json` prints."""
        return self._share(True, remote)

    def pull(self, remote: StrPath | None = None) -> dict[str, Any]:
        """Copies them from one."""
        return self._share(False, remote)

    def _share(self, push: bool, remote: StrPath | None) -> dict[str, Any]:
        address = None if remote is None else os.fspath(remote)
        done: dict[str, Any] = json.loads(self._target().call(lambda engine: engine.share(push, address)))
        if done["faults"]:
            raise FailedError("\n".join(done["faults"]))
        return done

    def __repr__(self) -> str:
        return f"Pipeline({str(self.file)!r}, {self.settings!r})"
