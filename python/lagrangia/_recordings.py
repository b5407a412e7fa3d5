"""Data frames and arrays go in as `fit.data`; columns of f64 come out, with NaN for a missing observation."""

import datetime
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._errors import InputError

Recording = list[tuple[str, bytes]]
# A key's name, which may be a SymPy symbol's.
Namer = Callable[[object], str]


def _is_table(value: object) -> bool:
    has_fields = getattr(getattr(value, "dtype", None), "names", None)
    return isinstance(value, Mapping) or hasattr(value, "columns") or bool(has_fields)


def recordings(data: Any, name: Namer) -> list[Recording]:
    """Empty if `data` names files."""
    listed = list(data) if isinstance(data, list | tuple) else [data]
    if any(isinstance(item, np.ndarray) and not _is_table(item) for item in listed):
        raise InputError('`fit.data` needs names for its arrays, as in {"t": times, "angle": angles}')
    tables = [item for item in listed if _is_table(item)]
    if 0 < len(tables) < len(listed):
        raise InputError("`fit.data` must be all files, or all data frames and dicts of arrays")
    return [_columns(table, name, number) for number, table in enumerate(tables, 1)]


def _columns(table: Any, name: Namer, number: int) -> Recording:
    """Columns of words are left out, as a file's are not read."""
    if hasattr(table, "reset_index"):
        # An index that only numbers the rows is no time.
        if any(table.index.names) or table.index.dtype.kind in "fmM":
            is_taken = "t" in table.columns or table.index.nlevels > 1
            table = (
                table.reset_index() if any(table.index.names) or is_taken else table.reset_index(names="t")
            )
        named = list(table.items())
    elif isinstance(table, Mapping):
        named = list(table.items())
    else:
        keys = table.dtype.names if hasattr(table, "dtype") else getattr(table, "column_names", table.columns)
        named = [(key, table[key]) for key in keys]
    columns: Recording = []
    for key, column in named:
        label = f"column_{key}" if isinstance(key, int) else name(key)
        if np.ndim(column) != 1:
            raise InputError(
                f"in recording {number}, `{label}` has the shape {np.shape(column)}: expected one axis"
            )
        values = _numbers(column, f"in recording {number}, `{label}`")
        if values is not None:
            columns.append((label, values.tobytes()))
    return columns


def _seconds(cells: "np.ndarray[Any, Any]") -> "np.ndarray[Any, Any]":
    """Python's and pandas' own dates and durations, which NumPy keeps as objects."""
    origin = cells[0] if isinstance(cells[0], datetime.date) else datetime.timedelta(0)
    return np.array([(cell - origin) / datetime.timedelta(seconds=1) for cell in cells])


def _numbers(column: Any, place: str) -> "np.ndarray[Any, Any] | None":
    """Durations become seconds, and dates the seconds since the first. `None` for a column of words."""
    array = np.ma.asarray(column) if np.ma.isMaskedArray(column) else np.asarray(column)
    if array.dtype.kind == "M":
        array = array - array[:1]
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    if array.dtype.kind not in "fiubO":
        return None
    if array.dtype.kind == "O" and hasattr(column, "isna"):
        array = np.where(np.asarray(column.isna()), np.array(None), array)
    if array.dtype.kind == "O" and not any(map(_is_quantity, array)):
        return None
    try:
        if array.dtype.kind == "O" and isinstance(array[0], datetime.date | datetime.timedelta):
            array = _seconds(array)
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    except (TypeError, ValueError) as why:
        raise InputError(f"{place} mixes numbers with other things: {why}") from None


def _is_quantity(cell: object) -> bool:
    return isinstance(cell, numbers.Number | datetime.date | datetime.timedelta)
