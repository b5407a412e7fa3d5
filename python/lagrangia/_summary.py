"""What a run found, and how far to trust it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import _html, _native
from ._errors import warn
from ._options import Path, options, path
from ._progress import Bar, Progress
from ._wording import reworded, without_flags


class Summary(Mapping[str, Any]):
    """The keys of a `.json` output, as in `summary["check"]["horizon"]`. It prints as the command does."""

    def __init__(self, native: _native.Summary) -> None:
        self._entries: dict[str, Any] = json.loads(native.to_json())
        for part in (self._entries, self._entries["fit"], self._entries["rare"]):
            if part and "warnings" in part:
                part["warnings"] = [reworded(message) for message in part["warnings"]]
        self._text = without_flags(native.to_text())
        self._tables = native.tables()

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        facts, *tables = self._tables
        parts = [_html.facts((label, without_flags(fact)) for label, fact in facts)]
        parts += [_html.paragraph("Warning:", message) for message in self["warnings"]]
        parts += [_html.table(header, rows) for header, *rows in tables]
        return _html.block(parts)


def report(folder: Path, *outputs: Path, progress: Progress = True) -> Summary:
    """Summarises a run folder and writes any `outputs`, without integrating or holding its rows in memory."""
    with Bar(progress) as listener:
        wanted = [path(output, "outputs") for output in outputs]
        summary = Summary(_native.Summary.report(path(folder, "folder"), wanted, options(listener)))
    warn(summary["warnings"])
    return summary
