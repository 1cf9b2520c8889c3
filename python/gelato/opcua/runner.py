"""The loop: wait for a sample, ask the schedule, write, and log."""

import asyncio
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from time import monotonic

from asyncua import ua

from gelato.errors import FailedError, InvalidError
from gelato.opcua.link import FAULTS, Link, connect
from gelato.opcua.log import Log
from gelato.opcua.schedule import Control, Sample, Schedule
from gelato.opcua.wiring import Wiring

# The runner's own alarms. A supervisor's have lower codes.
LOST_CONNECTION, LATE, REFUSED = 20, 21, 22
ALARMS = {LOST_CONNECTION: "lost_connection", LATE: "late", REFUSED: "write_refused"}
# The heartbeat counts up to this, which fits any integer of 16 bits.
BEATS = 30_000
RECONNECT_SECONDS = 1
# Samples that lie this many periods apart have lost one between them.
GAP = 1.5


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Runner:
    """Once it has handed the plant back it only watches, until it is started again."""

    def __init__(self, wiring: Wiring, schedule: Schedule, writes: bool, steps: int | None) -> None:
        self.wiring, self.schedule, self.steps_left = wiring, schedule, steps
        columns, place = schedule.columns, str(wiring.file)
        needed = [*columns.reading_names, *columns.action_names, *schedule.other_columns]
        known = {name.casefold() for name in needed}
        self.read = wiring.nodes(
            "read", [*needed, *(own for own in wiring.read if own.casefold() not in known)]
        )
        self.commands = list(wiring.nodes("write", columns.action_names).values()) if writes else []
        self.handshake = [node for node in (wiring.engaged, wiring.heartbeat) if node and writes]
        if writes and len(self.handshake) < 2:
            hint = "the plant must be able to tell when to fall back on its own controller"
            raise InvalidError("`--write` needs the nodes `engaged` and `heartbeat`", hint, place)
        period = wiring.period or columns.seconds
        if not period:
            raise InvalidError("the logs do not say how long a step is", "set `period`, in seconds", place)
        self.period, self.deadline, self.poll = (
            period,
            wiring.deadline or period / 2,
            wiring.poll or period / 20,
        )
        self.log = Log(wiring.log, list(self.read), columns.action_names)
        if schedule.number:
            schedule.resume_after(self.log.last_block(schedule.number))
            if schedule.is_over:
                raise InvalidError(f"`{wiring.log}` has all of trial {schedule.number} already")
        self.handed_back = self.has_started = False
        self.watched = self.beat = self.last_alarm = 0
        self.last_time: datetime | None = None
        self.start = (datetime.now(UTC), monotonic())

    @property
    def is_over(self) -> bool:
        return self.schedule.is_over or (self.steps_left is not None and self.steps_left <= 0)

    def sound(self, alarm: int, column: str | None = None) -> None:
        name = (ALARMS | self.schedule.alarm_names).get(alarm, "a limit or a bad reading")
        text = f"alarm: {name}" + (f" in `{column}`" if column else "")
        if self.has_started and not self.handed_back:
            self.handed_back = True
            say(f"{text}; the plant is left to its own controller, until the runner is started again")
        elif alarm != self.last_alarm:
            say(text)
        self.watched, self.last_alarm = 0, alarm

    def lose_track(self, alarm: int) -> None:
        self.log.end({})
        self.sound(alarm)
        for export in self.schedule.exports.values():
            export.reset()

    async def run(self) -> None:
        has_connected = False
        with closing(self.log):
            while not self.is_over:
                try:
                    async with connect(self.wiring, self.read, [*self.commands, *self.handshake]) as link:
                        has_connected = True
                        say(f"connected to {self.wiring.url}, and watching")
                        await self.play(link)
                except FAULTS as error:
                    if not has_connected:
                        raise FailedError(
                            f"cannot connect to `{self.wiring.url}`: {error or 'no answer'}"
                        ) from None
                    self.lose_track(LOST_CONNECTION)
                    await asyncio.sleep(RECONNECT_SECONDS)

    async def play(self, link: Link) -> None:
        try:
            while not self.is_over:
                await self.step(link, *await self.next_sample(link))
        finally:
            if self.handshake:
                with suppress(*FAULTS):
                    await link.write({self.handshake[0]: False})

    async def next_sample(self, link: Link) -> tuple[datetime, Sample, float]:
        """Its time, its values, and the moment by which it must be answered."""
        if not self.wiring.clock:
            ticks = (monotonic() - self.start[1]) // self.period + 1
            due = self.start[1] + ticks * self.period
            await asyncio.sleep(due - monotonic())
            return (
                self.start[0] + timedelta(seconds=ticks * self.period),
                (await link.read())[1],
                due + self.deadline,
            )
        while True:
            asked = monotonic()
            time, sample = await link.read()
            if time and time != self.last_time:
                return time, sample, asked + self.deadline
            await asyncio.sleep(self.poll)

    async def step(self, link: Link, time: datetime, sample: Sample, due: float) -> None:
        schedule = self.schedule
        if self.last_time and not 0 < (time - self.last_time).total_seconds() <= GAP * self.period:
            self.lose_track(LATE)
        self.log.end(sample)
        self.last_time = time
        if self.commands and not self.has_started and self.watched >= schedule.watch_steps:
            self.has_started = True
            say(f"starting trial {schedule.number}" if schedule.number else "taking over")
        is_playing = self.has_started and not self.handed_back
        control = schedule.control if is_playing else Control.PLANT
        action, alarm, column = schedule.propose(sample, control)
        values = schedule.columns.values(action)
        row = {"time": time.isoformat(" "), **sample, "gelato_trial": schedule.number}
        row |= {
            f"gelato_{name}": value for name, value in zip(schedule.columns.action_names, values, strict=True)
        }
        row["gelato_block"] = schedule.block + 1 if is_playing and schedule.number else 0
        # Whatever happens from here on, the step is logged.
        self.log.begin(row | {"gelato_control": Control.PLANT.value, "gelato_alarm": LOST_CONNECTION})
        if not alarm and control != Control.PLANT:
            alarm = await self.command(link, values, due)
        if alarm and schedule.signal and alarm not in ALARMS:
            # Only this step of the test is broken off.
            if control == Control.SIGNAL:
                schedule.steps_in_block = schedule.blocks[schedule.block]["steps"]
        elif alarm:
            self.sound(alarm, column)
        else:
            self.watched, self.last_alarm = self.watched + 1, 0
        control = Control.PLANT if alarm else control
        if self.handshake:
            self.beat = self.beat % BEATS + 1
            await link.write(dict(zip(self.handshake, [control != Control.PLANT, self.beat], strict=True)))
        self.log.begin(row | {"gelato_control": control.value, "gelato_alarm": alarm})
        if is_playing and not self.handed_back:
            schedule.advance()
        if self.steps_left is not None:
            self.steps_left -= 1

    async def command(self, link: Link, values: list[float | str], due: float) -> int:
        """It gives an alarm, or 0. The plant uses no command until the handshake says so."""
        try:
            if monotonic() <= due:
                await link.write(dict(zip(self.commands, values, strict=True)))
        except ua.UaStatusCodeError:
            return REFUSED
        return LATE if monotonic() > due else 0
