"""Python's, NumPy's, pandas' and SymPy's values go in; the plain ones that a study holds come out."""

import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._errors import InputError

Columns = list[tuple[str, bytes]]
_DEEPEST = 32


def _is_sympy(value: object) -> bool:
    # Nothing can be SymPy's until somebody has imported it.
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def _has_items(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def rows(value: Any, place: str) -> bytes:
    """One number, or a one-dimensional array of them. The engine refuses any that is not finite."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"it holds {array.dtype}")
        elif np.ma.isMaskedArray(value) and value.mask.any():
            raise ValueError("some are masked")
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as why:
        raise InputError(f"`{place}` must be real numbers: {why}") from None
    if array.ndim > 1:
        raise InputError(
            f"`{place}` has the shape {array.shape}: expected one value for each row, as from `.ravel()`; "
            "for an axis of a grid, use `lagrangia.values`"
        )
    return array.tobytes()


class Translator:
    """Also remembers the SymPy object behind each name, so that equations can come back in the user's own."""

    def __init__(self, symbols: Mapping[str, Any] | None = None) -> None:
        self.symbols = dict(symbols or {})

    def name(self, key: object, place: str) -> str:
        if isinstance(key, str):
            return key
        elif _is_sympy(key):
            return str(self.plain(key, place))
        raise InputError(f"`{place}` has the key {key!r}: expected a string or a SymPy symbol")

    def plain(self, value: Any, place: str, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise InputError(f"`{place}` is nested too deeply")
        elif isinstance(value, str | bool):
            return value
        elif _is_sympy(value) and not value.is_Matrix and not isinstance(value, Iterable):
            from ._from_sympy import expression

            return expression(value, place, self.symbols)
        elif isinstance(value, numbers.Integral):
            return int(value) if int(value).bit_length() < 1000 else float("inf")
        elif isinstance(value, numbers.Real):
            return float(value)
        elif isinstance(value, os.PathLike):
            return os.fspath(value)
        elif isinstance(value, Mapping):
            named = ((self.name(key, place), entry) for key, entry in value.items() if entry is not None)
            return {key: self.plain(entry, f"{place}.{key}", depth + 1) for key, entry in named}
        elif hasattr(value, "tolist"):
            # SymPy's vectors are matrices of one column.
            is_vector = getattr(value, "is_Matrix", False) and 1 in value.shape
            return self.plain(list(value) if is_vector else value.tolist(), place, depth + 1)
        elif isinstance(value, list | tuple | range) or _is_sympy(value) and value.is_iterable:
            return [self.plain(item, f"{place}.{k}", depth + 1) for k, item in enumerate(value, 1)]
        raise InputError(f"`{place}` is of the type {type(value).__name__}, which a study cannot hold")

    def columns(self, table: Any, place: str) -> Columns:
        if not _has_items(table):
            raise InputError(f"`{place}` must be a DataFrame or a dict, and is a {type(table).__name__}")
        named = [(self.name(key, place), column) for key, column in table.items()]
        names = [name for name, _ in named]
        if "status" in names and np.asarray(named[names.index("status")][1]).dtype.kind in "OUT":
            # A result table: its inputs stand before the status.
            named = [entry for entry in named[: names.index("status")] if entry[0] not in ("index", "sample")]
        return [(name, rows(column, name)) for name, column in named]

    def changes(self, sections: Mapping[str, Any]) -> tuple[list[tuple[str, object]], Columns | None]:
        """Each key that is set, or removed by `None`, and any table that is given as values."""
        changes: list[tuple[str, object]] = []
        table = None
        for section, entries in sections.items():
            if entries is None:
                changes.append((section, None))
                continue
            elif section == "plot":
                changes.append((section, self.plain([entries] if _has_items(entries) else entries, section)))
                continue
            elif not _has_items(entries):
                raise InputError(f"`{section}` must be a dict, and is a {type(entries).__name__}")
            for key, value in entries.items():
                name = self.name(key, section)
                place = f"{section}.{name}"
                if place == "ensemble.table" and _has_items(value):
                    table = self.columns(value, place)
                elif section in ("parameters", "initial") and "[" not in name and _is_array(value):
                    changes.append((place, rows(value, place)))
                else:
                    changes.append((place, None if value is None else self.plain(value, place)))
        return changes, table


def _is_array(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
