"""The `gelato` command."""

import signal
import sys

from gelato import _native
from gelato._engine import PROGRAM


def main() -> None:
    # Python's own handler would wait for Rust to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["gelato", *sys.argv[1:]], PROGRAM))


if __name__ == "__main__":
    main()
