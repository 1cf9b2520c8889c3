"""The heater of `plant.py` behind an OPC UA server on loopback, with a PLC that runs its old controller.

    python server.py --port 4840

The PLC uses `command` on a step only if `engaged` is set and `heartbeat` has changed since its last one.
Its time is simulated: a step lasts until the heartbeat changes, or else for `--wait` seconds. Writing `bad`
or `frozen` to `fault` breaks the sensor of `temp`.
"""

import argparse
import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import Any

from asyncua import Server, ua
from plant import Heater, PIController, moved

READ = ["temp", "jacket", "setpoint", "inlet", "valve", "manual"]
WRITTEN = {"command": 0.0, "engaged": False, "heartbeat": 0, "fault": ""}


async def serve(port: int, wait: float, seed: int, start: datetime) -> None:
    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    space = await server.register_namespace("heater")
    nodes = {}
    for name, value in (dict.fromkeys(READ, 0.0) | {"time": start} | WRITTEN).items():
        nodes[name] = await server.nodes.objects.add_variable(ua.NodeId(name, space), name, value)
        await nodes[name].set_writable(name in WRITTEN)

    async def publish(name: str, value: Any, status: int = ua.StatusCodes.Good) -> None:
        await nodes[name].write_value(ua.DataValue(ua.Variant(value), ua.StatusCode(status)))

    heater, old_controller, time, beat, temp = Heater(seed), PIController(), start, 0, 0.0
    async with server:
        print("serving", flush=True)
        while True:
            reading, fault = heater.read(), await nodes["fault"].read_value()
            temp = temp if fault == "frozen" else reading["temp"]
            for name, value in (reading | {"valve": heater.valve}).items():
                await publish(name, float(value))
            await publish("temp", float(temp), ua.StatusCodes.BadSensorFailure if fault == "bad" else 0)
            # The time comes last, so that a new one says that the sample is whole.
            await publish("time", time)
            due = monotonic() + wait
            while await nodes["heartbeat"].read_value() == beat and monotonic() < due:
                await asyncio.sleep(0.001)

            last_beat, beat = beat, await nodes["heartbeat"].read_value()
            valve = old_controller(reading, heater.valve)
            if beat != last_beat and await nodes["engaged"].read_value():
                valve = moved(heater.valve, await nodes["command"].read_value() - heater.valve)
            heater.step(valve)
            time += timedelta(seconds=10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", type=int, default=4840)
    parser.add_argument("--wait", type=float, default=0.5)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(args.port, args.wait, args.seed, datetime.now(UTC).replace(microsecond=0)))


if __name__ == "__main__":
    main()
