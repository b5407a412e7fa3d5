"""A family such as `x[1..N]` as one array. The engine knows only its members, `x1`, `x2` and so on."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError

# How the names of a state's starts may end.
_START_SUFFIXES = ("", "_dot", "_start", "_dot_start")


@dataclass(frozen=True)
class Family:
    name: str
    indices: list[list[int]]
    """Those of each member."""
    section: str | None
    """`initial` or `parameters`, if that section gives the members their values."""

    @cached_property
    def labels(self) -> list[tuple[int, ...]]:
        """The values that each index takes."""
        return [tuple(sorted(set(values))) for values in zip(*self.indices, strict=True)]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels))

    @cached_property
    def _members(self) -> dict[str, tuple[int, ...]]:
        positions = [{label: k for k, label in enumerate(labels)} for labels in self.labels]
        members = {}
        for indices in self.indices:
            position = tuple(known[index] for known, index in zip(positions, indices, strict=True))
            members[self.name + "_".join(map(str, indices))] = position
        return members

    def members(self, suffix: str) -> dict[str, tuple[int, ...]]:
        """Each member's name with a suffix such as `_dot`, and its position in an array of `shape`."""
        return {name + suffix: position for name, position in self._members.items()}

    def suffixes(self, columns: Collection[str]) -> Iterator[str]:
        """Those with which every member is among the columns."""
        first = next(iter(self._members))
        for column in columns:
            suffix = column.removeprefix(first)
            is_member = column.startswith(first) and (suffix == "" or suffix.startswith("_"))
            if is_member and all(name in columns for name in self.members(suffix)):
                yield suffix

    def stacked(self, columns: Mapping[str, NDArray[Any]], suffix: str) -> NDArray[Any]:
        """The members' columns, along one more dimension for each index. NaN stands where there is none."""
        members = {position: columns[name] for name, position in self.members(suffix).items()}
        absent = np.full(next(iter(members.values())).shape, np.nan)
        stack = np.stack([members.get(position, absent) for position in np.ndindex(self.shape)], axis=-1)
        return stack.reshape(absent.shape + self.shape)


def families(base: _native.Study | str | None, changes: Sequence[tuple[str, object]] = ()) -> list[Family]:
    """Those of a study, after any changes."""
    return [Family(*fields) for fields in _native.Study.families(base, changes)]


def column_groups(known: Iterable[Family], columns: Iterable[str]) -> dict[str, tuple[Family, str]]:
    """The families among a table's columns, each with its suffix, by a name such as `x_dot`."""
    names = dict.fromkeys(columns)
    groups = {}
    for family in known:
        for suffix in family.suffixes(names):
            if family.name + suffix not in names:
                groups[family.name + suffix] = family, suffix
    return groups


def input_family(known: Iterable[Family], name: str) -> tuple[Family, str] | None:
    """The family of parameters or starts that a name stands for, with its suffix."""
    name = name.replace("'", "_dot")
    for family in known:
        suffixes = {"initial": _START_SUFFIXES, "parameters": ("",), None: ()}[family.section]
        for suffix in suffixes:
            if name == family.name + suffix:
                return family, suffix
    return None


def member_values(
    family: Family, suffix: str, array: NDArray[np.float64], place: str, rows: Mapping[str, int]
) -> dict[str, NDArray[np.float64]]:
    """Each member's share of an array: one value, or one for each row.

    `rows` has the lengths of the call's other arrays that pair up as rows.
    """
    shape = family.shape
    by_row = f"(rows, {', '.join(map(str, shape))})"
    if array.ndim == 0:
        array = np.broadcast_to(array, shape)
    elif array.shape == shape:
        for other, count in rows.items():
            if array.shape == (count,) and count > 1:
                raise InputError(
                    f"`{place}` has {count} values, which may be one for each member of the family or, like "
                    f"`{other}`, one for each row: give it the shape (1, {count}) or ({count}, 1)"
                )
    elif array.shape[1:] in (shape, (1,) * len(shape)):
        array = np.broadcast_to(array, (len(array), *shape))
    else:
        raise InputError(
            f"`{place}` has the shape {array.shape}, but is a family: expected {shape} for its members, or "
            f"{by_row} to give each row its own"
        )
    # The members' dimensions come first, so that a position picks a member.
    by_member = np.moveaxis(array, 0, -1) if array.ndim > len(shape) else array
    return {name: by_member[position] for name, position in family.members(suffix).items()}


def row_counts(arrays: Mapping[str, NDArray[Any]], ranks: Mapping[str, int]) -> dict[str, int]:
    """The rows of each array that has any. `ranks` has the number of indices of those that are families."""
    return {name: len(array) for name, array in arrays.items() if array.ndim > ranks.get(name, 0)}
