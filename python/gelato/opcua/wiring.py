"""The file that says which server has the plant, and which node has each column."""

import difflib
import tomllib
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from asyncua import ua

from gelato.errors import InvalidError

SECONDS = {"period", "deadline", "poll"}
TABLES = {"read", "write"}
PATHS = {"export": "export", "log": "run.csv"}


def suggestion(name: str, known: Iterable[str]) -> str | None:
    return next((f"did you mean `{near}`?" for near in difflib.get_close_matches(name, list(known), 1)), None)


def check(name: str, value: Any) -> None:
    if name in SECONDS:
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e9:
            raise ValueError(f"`{name}` must be a number of seconds above 0")
    elif name in TABLES:
        if not isinstance(value, dict):
            raise ValueError(f"`{name}` must be a table of columns and their nodes")
        for column, node in value.items():
            check(f"{name}.{column}", node)
    elif not isinstance(value, str):
        raise ValueError(f"`{name}` must be a string")
    elif "." in name or name in ("heartbeat", "engaged", "clock"):
        try:
            ua.NodeId.from_string(value)
        except ua.UaError:
            raise ValueError(f"`{name}` is `{value}`, which is no node such as `ns=2;s=temp`") from None


@dataclass(frozen=True)
class Wiring:
    file: Path
    url: str
    export: Path
    log: Path
    # The node of each column, and the one that takes each action. An action is read as it really stands.
    read: dict[str, str]
    write: dict[str, str] = field(default_factory=dict)
    heartbeat: str | None = None
    engaged: str | None = None
    # A node with the time of the plant's latest sample. Without one, the runner keeps time itself.
    clock: str | None = None
    period: float | None = None
    deadline: float | None = None
    poll: float | None = None
    security: str | None = None
    user: str | None = None

    @classmethod
    def load(cls, file: Path) -> "Wiring":
        try:
            given = PATHS | tomllib.loads(file.read_text("utf-8-sig"))
            known = {own.name: own for own in fields(cls)[1:]}
            for name, value in given.items():
                if name not in known:
                    raise InvalidError(f"unknown setting `{name}`", suggestion(name, known), str(file))
                check(name, value)
            for name, own in known.items():
                if name not in given and own.default is own.default_factory is MISSING:
                    raise ValueError(f"`{name}` is missing")
            if "user" in given and "security" not in given:
                raise ValueError("`user` needs `security`, or the password would travel in the clear")
        except InvalidError:
            raise
        except (OSError, ValueError) as error:
            raise InvalidError(str(error), None, str(file)) from None
        settings: dict[str, Any] = given | {name: file.parent / given[name] for name in PATHS}
        return cls(file, **settings)

    def nodes(self, table: str, columns: Iterable[str]) -> dict[str, str]:
        """Those of some columns, whose names may be written in another case."""
        written = {name.casefold(): node for name, node in getattr(self, table).items()}
        for column in columns:
            if column.casefold() not in written:
                raise InvalidError(f"`[{table}]` has no node for `{column}`", None, str(self.file))
        return {column: written[column.casefold()] for column in columns}
