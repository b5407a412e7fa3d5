"""What can go wrong. The messages are the engine's, in the words of `_wording`."""

import os
import re
import sys
import warnings
from collections.abc import Iterable

# Control characters but the line feed, and those that reorder or break a line.
# `src/terminal.rs` has the same.
_COMMANDS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with whatever a terminal would obey spelt out. Messages quote files from anywhere."""
    return _COMMANDS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Error(Exception):
    """The base of all of Lagrangia's exceptions."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(printable(part) if isinstance(part, str) else part for part in arguments))


class InputError(Error, ValueError):
    """The study or an argument is at fault. Nothing has been written."""


class RunError(Error, RuntimeError):
    """The run could not go on, as on a full disk."""


class DeviceError(RunError):
    """A graphics adapter failed, and again when it was reopened."""


class ShardBusyError(RunError):
    """Another process is filling this shard of the run folder. The call can succeed once that has ended."""


class DisagreementError(Error):
    """The device disagrees with the f64 reference, so its results cannot be trusted."""


class InternalError(Error):
    """A bug in Lagrangia. The interpreter is unharmed."""


class StudyWarning(UserWarning):
    """Something doubtful in a study or its results, such as failed trajectories."""


def warn(messages: Iterable[str]) -> None:
    """Blames the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(printable(message), StudyWarning, stacklevel=level)
