"""Runs an export on a plant over OPC UA, and logs each step. It only watches, unless it has --write."""

import argparse
import asyncio
import logging
import signal
import sys
from pathlib import Path

from gelato.errors import Error, InvalidError


def main() -> None:
    parser = argparse.ArgumentParser("gelato-opcua", description=__doc__)
    parser.add_argument("file", type=Path, help="the TOML file that maps columns to nodes")
    parser.add_argument("--write", action="store_true", help="take the plant over")
    parser.add_argument(
        "--trial", type=Path, metavar="FILE", help="play this trial or test signal, and then end"
    )
    parser.add_argument(
        "--incumbent", type=Path, metavar="DIR", help="the export that the trial compares with"
    )
    parser.add_argument("--steps", type=int, metavar="N", help="end after this many")
    args = parser.parse_args()
    try:
        from gelato.opcua.runner import Runner
        from gelato.opcua.schedule import Schedule
        from gelato.opcua.wiring import Wiring
    except ModuleNotFoundError as error:
        sys.exit(f"error: there is no `{error.name}`\nhint: install the wheel with its extra `opcua`")

    # The runner says itself what a lost connection means.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        wiring = Wiring.load(args.file)
        if args.trial and not args.write:
            raise InvalidError("a trial moves the actuators", "add `--write`")
        runner = Runner(wiring, Schedule(wiring.export, args.trial, args.incumbent), args.write, args.steps)
        asyncio.run(runner.run())
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(1 if runner.handed_back else 0)


if __name__ == "__main__":
    main()
