"""Python's, NumPy's, pandas' and SymPy's values go in; the plain ones that a study holds come out."""

import datetime
import numbers
import os
import reprlib
import sys
from collections.abc import Callable, Iterable, KeysView, Mapping
from typing import Any

import numpy as np

from ._assumptions import Assumptions, Promises
from ._errors import InputError
from ._families import Family, input_family, member_values, row_counts
from ._recordings import Recording, recordings

Columns = list[tuple[str, bytes]]
Changes = dict[str, object]
_DEEPEST = 32
# A product of SymPy's matrices gives these as a matrix of one entry.
_SCALARS = ("lagrangian", "kinetic", "potential", "dissipation")
_TIMES = (np.timedelta64, np.datetime64, datetime.timedelta, datetime.date)


def _is_sympy(value: object) -> bool:
    # Nothing can be SymPy's until somebody has imported it.
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def _has_items(value: object) -> bool:
    return callable(getattr(value, "items", None))


def _in_seconds(array: Any) -> Any:
    """NumPy would give the count of a duration's ticks, which are often nanoseconds."""
    if array.dtype.kind == "M":
        raise TypeError("dates are not numbers, so subtract a starting time to make durations of them")
    elif np.datetime_data(array.dtype)[0] in ("Y", "M", "generic"):
        raise TypeError(f"{array.dtype} has no length in seconds")
    return array / np.timedelta64(1, "s")


def _time_in_seconds(value: Any) -> float:
    if isinstance(value, datetime.date):
        value = np.datetime64(0, "s")
    elif isinstance(value, datetime.timedelta):
        # pandas' own kind has nanoseconds, which `total_seconds` drops.
        value = value.to_timedelta64() if hasattr(value, "to_timedelta64") else np.timedelta64(value)
    return float(_in_seconds(np.asarray(value)))


def _without_times(array: "np.ndarray[Any, Any]") -> "np.ndarray[Any, Any]":
    if array.dtype.kind in "mM":
        return np.asarray(_in_seconds(array))
    elif array.dtype.kind == "O" and any(issubclass(kind, _TIMES) for kind in set(map(type, array.flat))):
        cells = [_time_in_seconds(cell) if isinstance(cell, _TIMES) else cell for cell in array.flat]
        return np.array(cells, object).reshape(array.shape)
    return array


def _reals(value: Any, place: str) -> "np.ndarray[Any, Any]":
    """The engine refuses any that is not finite."""
    try:
        array = _without_times(np.asarray(value))
        if value is None or array.dtype.kind not in "fiubO":
            raise TypeError(f"it is {reprlib.repr(value)}")
        elif np.ma.isMaskedArray(value) and value.mask.any():
            raise ValueError("some are masked")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as why:
        raise InputError(f"`{place}` must be real numbers: {why}") from None


def rows(value: Any, place: str) -> bytes:
    """One number, or a one-dimensional array of them."""
    array = _reals(value, place)
    if array.ndim > 1:
        raise InputError(
            f"`{place}` has the shape {array.shape}: expected one value for each row, as from `.ravel()`; "
            "for an axis of a grid, use `lagrangia.values`"
        )
    return array.tobytes()


def _rows_or_sequences(value: Any, place: str) -> tuple[bytes, int | None]:
    """Two dimensions are a signal's sequences, whose length comes too."""
    array = _reals(value, place)
    if array.ndim > 2:
        raise InputError(
            f"`{place}` has the shape {array.shape}: expected one value for each row or, for a signal, "
            "the shape (trajectories, samples)"
        )
    return array.tobytes(), array.shape[1] if array.ndim == 2 else None


class Translator:
    """Also remembers the SymPy object behind each name, so that equations can come back in the user's own."""

    def __init__(self, functions: Iterable[str] = ()) -> None:
        self.symbols: dict[str, Any] = {}
        self.assumptions = Assumptions()
        # The places that `changes` sets or removes.
        self.places: set[str] = set()
        # Those of `fit.data`, if `changes` is given them as values.
        self.recordings: list[Recording] = []
        # For each name that `[define]` gives arguments, its key and its value if `changes` sets it.
        self._functions: dict[str, tuple[Any, Any] | None] = dict.fromkeys(functions)
        # The coordinates and states that change continuously.
        self._moving: set[str] = set()

    def _expression(self, value: Any, place: str) -> tuple[str | int | float, Promises]:
        from ._from_sympy import expression

        return expression(value, place, self.symbols, self._functions, self._moving)

    def name(self, key: object, place: str) -> str:
        if isinstance(key, str):
            return key
        elif _is_sympy(key) and isinstance(key, sys.modules["sympy"].IndexedBase):
            return self.name(key.label, place)
        elif _is_sympy(key):
            name, promises = self._expression(key, place)
            self.assumptions.keys[f"{place}.{name}"] = promises
            return str(name)
        raise InputError(f"`{place}` has the key {key!r}: expected a string or a SymPy symbol")

    def plain(self, value: Any, place: str, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise InputError(f"`{place}` is nested too deeply")
        elif isinstance(value, str | bool):
            return value
        elif _is_sympy(value) and not value.is_Matrix and not isinstance(value, Iterable):
            text, self.assumptions.formulas[place] = self._expression(value, place)
            return text
        elif isinstance(value, _TIMES):
            return float(np.frombuffer(rows(value, place))[0])
        elif isinstance(value, numbers.Integral):
            return int(value) if int(value).bit_length() < 1000 else float("inf")
        elif isinstance(value, numbers.Real):
            return float(value)
        elif isinstance(value, os.PathLike):
            return os.fspath(value)
        elif isinstance(value, Mapping):
            named = ((self.name(key, place), entry) for key, entry in value.items() if entry is not None)
            return {key: self.plain(entry, f"{place}.{key}", depth + 1) for key, entry in named}
        elif getattr(getattr(value, "dtype", None), "kind", None) in ("m", "M"):
            return np.frombuffer(rows(value, place)).reshape(np.shape(value)).tolist()
        elif hasattr(value, "tolist"):
            # SymPy's vectors are matrices of one column.
            is_vector = getattr(value, "is_Matrix", False) and 1 in value.shape
            return self.plain(list(value) if is_vector else value.tolist(), place, depth + 1)
        elif isinstance(value, list | tuple | range) and _are_plain_numbers(value):
            return list(value)
        elif isinstance(value, list | tuple | range | KeysView) or _is_sympy(value) and value.is_iterable:
            return [self.plain(item, f"{place}.{k}", depth + 1) for k, item in enumerate(value, 1)]
        raise InputError(f"`{place}` is of the type {type(value).__name__}, which a study cannot hold")

    def columns(self, table: Any, place: str) -> Columns:
        return [(name, rows(column, name)) for name, column in self._named(table, place)]

    def arrays(self, table: Any, place: str, known: list[Family]) -> list[tuple[str, bytes, int | None]]:
        """As `columns`, but a signal may have a sequence for each row, and a family an array of its shape."""
        named = self._named(table, place)
        # A frame's columns are rows, whatever their number.
        found = {} if hasattr(table, "columns") else {name: input_family(known, name) for name, _ in named}
        if any(found.values()):
            given = {name: _reals(column, name) for name, column in named}
            counts = row_counts(given, {name: len(own[0].shape) for name, own in found.items() if own})
            named = []
            for name, array in given.items():
                own = found[name]
                members = member_values(*own, array, name, counts) if own else {name: array}
                # As in a study, a member's own entry overrides the family's.
                named += [
                    (member, share) for member, share in members.items() if not own or member not in given
                ]
        return [(name, *_rows_or_sequences(column, name)) for name, column in named]

    def _named(self, table: Any, place: str) -> list[tuple[str, Any]]:
        if not _has_items(table):
            raise InputError(f"`{place}` must be a DataFrame or a dict, and is a {type(table).__name__}")
        elif hasattr(table, "columns") and hasattr(table, "compute"):
            # Dask's index does not list its names.
            table = table.compute()
        if hasattr(table, "columns") and any(getattr(table.index, "names", [])):
            table = table.reset_index()
        named = [(self.name(key, place), column) for key, column in table.items()]
        # The engine knows a result table by its `status`, and skips its results.
        is_result = any(name == "status" and _holds_words(column) for name, column in named)
        words = ("status", "stopped_by") if is_result else ()
        return [(name, 0 if name in words else column) for name, column in named]

    def _note_names(self, sections: Mapping[str, Any]) -> None:
        """How a formula is written depends on names that other sections declare."""
        define, system = sections.get("define"), sections.get("system")
        for key, value in define.items() if isinstance(define, Mapping) else ():
            name, bracket, _ = self.name(key, "define").partition("(")
            if bracket and value is not None:
                self._functions[name.strip()] = key, value
        if isinstance(system, Mapping) and isinstance(system.get("rates"), Mapping):
            for key, rate in system["rates"].items():
                if not (isinstance(rate, numbers.Real | str) and str(rate) in ("0", "0.0")):
                    self._moving.add(self.name(key, "system.rates"))
        if isinstance(system, Mapping) and isinstance(system.get("map"), Mapping):
            self._moving.update(self.name(key, "system.map") for key in system["map"])
        if isinstance(noise := sections.get("noise"), Mapping):
            self._moving.update(self.name(key, "noise") for key in noise)

    def changes(
        self, sections: Mapping[str, Any], families: Callable[[Changes], list[Family]]
    ) -> tuple[Changes, Columns]:
        """Each key that is set, or removed by `None`, and any table that is given as values.

        `families` gives those that the study has after some changes.
        """
        changes: Changes = {}
        table: Columns = []

        def add(path: list[str], value: Any) -> None:
            section, place = path[0], ".".join(path)
            key = ".".join([*path[:2], *(f'"{name}"' for name in path[2:])])
            is_input = len(path) == 2 and section in ("parameters", "initial")
            is_whole = (
                is_input or section == "measure" or (len(path) == 4 and path[:2] == ["system", "links"])
            )
            merges = isinstance(value, Mapping) and value and not is_whole
            if key in changes:
                raise InputError(f"`{place}` is given twice")
            elif value is None:
                changes[key] = None
            elif place == "plot":
                changes[key] = self.plain([value] if _has_items(value) else value, place)
            elif place == "ensemble.table" and _has_items(value):
                table.extend(self.columns(value, place))
            elif place == "fit.data" and (given := recordings(value, lambda key: self.name(key, place))):
                self.recordings = given
            elif len(path) == 1 and not _has_items(value):
                raise InputError(f"`{place}` must be a dict, and is a {type(value).__name__}")
            elif place == "equilibria" and len(value) == 0:
                changes[key] = {}
            elif len(path) == 1 or (merges and len(path) < _DEEPEST):
                for name, entry in value.items():
                    add([*path, self.name(name, place)], entry)
            elif is_input and "[" not in path[1] and _is_array(value):
                changes[key] = _reals(value, place)
            elif section == "signals" and path[2:] == ["values"] and _has_sequences(value):
                changes[key] = _rows_or_sequences(value, place)
            else:
                is_scalar = path[-1] in _SCALARS and _is_matrix_of_one(value)
                changes[key] = self.plain(value[0, 0] if is_scalar else value, place)
            if key in changes:
                self.places.add(place)

        self._note_names(sections)
        for section, entries in sections.items():
            add([section], entries)
        return _with_rows(changes, table, families), table


def _with_rows(changes: Changes, table: Columns, families: Callable[[Changes], list[Family]]) -> Changes:
    """Makes each array among the changes a column of rows or, if it is a family's, its members' values."""
    arrays = {key: value for key, value in changes.items() if isinstance(value, np.ndarray)}
    if not arrays:
        return changes
    try:
        known = families({key: value for key, value in changes.items() if key not in arrays})
    except InputError:
        # An array may stand where a size should, which the whole study's reading says more exactly.
        if any(array.ndim > 1 for array in arrays.values()):
            raise
        known = []
    found = {}
    for key in arrays:
        section, name = key.split(".", 1)
        own = input_family(known, name)
        # Beside `"m[1..N]": "m"`, `m` is a parameter of its own.
        is_namesake = section == "parameters" and any(other.startswith(f"{key}[") for other in changes)
        if own and own[0].section == section and not is_namesake:
            found[key] = own
    counts = row_counts(arrays, {key: len(family.shape) for key, (family, _) in found.items()})
    counts |= {name: len(np.frombuffer(column)) for name, column in table}
    result: Changes = {}
    for key, value in changes.items():
        if key in found:
            family, suffix = found[key]
            members = member_values(family, suffix.removesuffix("_start"), arrays[key], key, counts)
            for name, share in members.items():
                member = f"{family.section}.{name}"
                if member in result and member not in changes:
                    raise InputError(f"`{key}` is given twice")
                # A member's own key overrides the family's.
                if member not in changes and member.replace("_dot", "'") not in changes:
                    result[member] = float(share) if share.ndim == 0 else share.tobytes()
        else:
            result[key] = rows(value, key) if key in arrays else value
    return result


def _are_plain_numbers(values: list[Any] | tuple[Any, ...] | range) -> bool:
    """Whether the engine takes them as they are, which saves looking at each of a million in turn."""
    kinds = set(map(type, values))
    return kinds <= {float, np.float64} or (kinds <= {float, int} and max(map(abs, values)) < 1e300)


def _is_matrix_of_one(value: Any) -> bool:
    # SymPy's `Indexed` raises an error of its own for a shape that it lacks.
    is_array = value.is_Matrix if _is_sympy(value) else hasattr(value, "shape")
    return bool(is_array and value.shape == (1, 1))


def _holds_words(column: Any) -> bool:
    return np.asarray(column).dtype.kind in "OUT"


def _is_array(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _has_sequences(value: Any) -> bool:
    is_nested = isinstance(value, list | tuple) and len(value) > 0 and _is_array(value[0])
    return is_nested or getattr(value, "ndim", 0) > 1
