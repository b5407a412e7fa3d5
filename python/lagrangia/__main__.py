"""The `lagrangia` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would only note a Ctrl-C, and the command never returns to look.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command_line(["lagrangia", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
