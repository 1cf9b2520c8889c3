"""The `gelato` command."""

import signal
import sys

from gelato import _native
from gelato._engine import command_path


def main() -> None:
    # Python's own handler would wait for Rust to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["gelato", *sys.argv[1:]], command_path()))


if __name__ == "__main__":
    main()
