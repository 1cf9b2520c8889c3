"""The run's log: a CSV file that `gelato trial read` and `gelato round` take."""

import csv
import os
from collections.abc import Mapping
from pathlib import Path

from gelato.errors import InvalidError

MARKS = ["gelato_control", "gelato_alarm", "gelato_trial", "gelato_block"]


class Log:
    """A row's actions are where the actuators stand at the next step, so the row waits for that."""

    def __init__(self, path: Path, columns: list[str], actions: list[str]) -> None:
        self.actions, self.waiting = actions, dict[str, object]()
        header = ["time", *columns, *(f"gelato_{name}" for name in actions), *MARKS]
        self.file = path.open("a+", newline="", encoding="utf-8", errors="replace")
        self.writer = csv.DictWriter(self.file, header)
        self.file.seek(0)
        earlier = csv.DictReader(self.file)
        if earlier.fieldnames not in (None, header):
            raise InvalidError(f"`{path}` has other columns than this run", "name another `log`")
        # The last block of each trial. Rows that were only watched have the block 0.
        played = (row for row in earlier if row["gelato_block"] not in (None, "", "0"))
        self.blocks = {row["gelato_trial"]: row["gelato_block"] for row in played}
        if earlier.fieldnames is None:
            self.writer.writeheader()
        elif not ends_a_line(path):
            self.file.write("\r\n")

    def last_block(self, trial: int) -> int:
        return int(self.blocks.get(str(trial), 0))

    def begin(self, row: Mapping[str, object]) -> None:
        self.waiting = dict(row)

    def end(self, positions: Mapping[str, object]) -> None:
        """Writes the row that waits. With no `positions`, its actions stay blank."""
        if self.waiting:
            self.waiting |= {name: positions.get(name) for name in self.actions}
            self.writer.writerow(self.waiting)
            self.waiting = {}
            self.file.flush()
            os.fsync(self.file.fileno())

    def close(self) -> None:
        with self.file:
            self.end({})


def ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
