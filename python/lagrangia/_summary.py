"""What a run found, and how far to trust it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._errors import warn
from ._options import Path, options, path
from ._progress import Bar, Progress


class Summary(Mapping[str, Any]):
    """The keys of a `.json` output, as in `summary["check"]["horizon"]`. It prints as the command does."""

    def __init__(self, native: _native.Summary) -> None:
        self._entries: dict[str, Any] = json.loads(native.to_json())
        self._text = native.to_text()

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return self._text.rstrip()


def report(folder: Path, *outputs: Path, progress: Progress = True) -> Summary:
    """Summarises a run folder and writes any `outputs`, without integrating or holding its rows in memory."""
    with Bar(progress) as listener:
        wanted = [path(output, "outputs") for output in outputs]
        summary = Summary(_native.Summary.report(path(folder, "folder"), wanted, options(listener)))
    warn(summary["warnings"])
    return summary
