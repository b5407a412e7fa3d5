"""Tables as xarray's datasets: which columns become dimensions, and where each row then lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError
from ._families import Family, column_groups

if TYPE_CHECKING:
    import xarray

Columns = dict[str, NDArray[Any]]

# For each table of a search: the columns that become dimensions, and the dimension that counts the rows
# which share those.
_KEYS: dict[str, tuple[tuple[str, ...], str | None]] = {
    "rare": (("index",), None),
    "orbits": (("orbit",), None),
    "orbit_hits": (("orbit", "hit"), None),
    "branches": (("branch",), "point"),
    "bifurcations": ((), "bifurcation"),
    "manifolds": ((), "point"),
    "equilibria": (("equilibrium",), None),
    "equilibrium_branches": (("branch",), "point"),
    "equilibrium_bifurcations": ((), "bifurcation"),
    "equilibrium_manifolds": ((), "point"),
    "residuals": (("recording", "column"), "observation"),
}


@dataclass
class _Dimension:
    name: str
    labels: NDArray[Any]
    positions: NDArray[np.intp]
    """Where each row of the table lies along it."""
    is_column: bool = False
    """Whether it stands in place of the column of its name."""


def _of_column(name: str, cells: NDArray[Any]) -> _Dimension:
    """Its labels are in the order in which they first come, as an axis has them."""
    labels, first, positions = np.unique(cells, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return _Dimension(name, labels[order], np.argsort(order)[positions], is_column=True)


def _counting(name: str, groups: NDArray[Any]) -> _Dimension:
    """Numbers the rows of each group from 0."""
    order = np.argsort(groups, kind="stable")
    positions = np.empty(len(groups), np.intp)
    positions[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return _Dimension(name, np.arange(positions.max(initial=-1) + 1), positions)


def _shape(dimensions: Sequence[_Dimension]) -> tuple[int, ...]:
    return tuple(len(dimension.labels) for dimension in dimensions)


def _flat_positions(dimensions: Sequence[_Dimension], rows: int) -> NDArray[np.intp]:
    flat = np.zeros(rows, np.intp)
    for dimension in dimensions:
        flat = flat * len(dimension.labels) + dimension.positions
    return flat


def _grid(axes: Sequence[tuple[str, int, list[float] | None]]) -> list[_Dimension]:
    """For rows that fill the axes in their order."""
    shape = [points for _, points, _ in axes]
    positions = np.unravel_index(np.arange(np.prod(shape, dtype=int)), shape) if axes else ()
    dimensions = []
    for (name, points, values), along in zip(axes, positions, strict=True):
        labels = np.arange(points) if values is None else np.array(values)
        dimensions.append(_Dimension(name, labels, along, values is not None or name == "sample"))
    return dimensions


def _placed(columns: Columns, dimensions: Sequence[_Dimension]) -> Columns:
    """Each other column as an array over the dimensions. A cell with no row is NaN, or an empty word."""
    shape = _shape(dimensions)
    size = int(np.prod(shape, dtype=int))
    flat = _flat_positions(dimensions, len(next(iter(columns.values()))))
    is_in_order = np.array_equal(flat, np.arange(size))
    replaced = {dimension.name for dimension in dimensions if dimension.is_column}
    arrays = {}
    for name, cells in columns.items():
        if name in replaced:
            continue
        array = cells
        if not is_in_order:
            array = np.full(size, "", cells.dtype) if cells.dtype.kind == "U" else np.full(size, np.nan)
            array[flat] = cells
        arrays[name] = array.reshape(shape)
    return arrays


def _dataset(
    study: _native.Study, known: list[Family], arrays: Columns, dimensions: Sequence[_Dimension]
) -> "xarray.Dataset":
    """Each array lies along the first dimensions, as many as it has. A family's members become one."""
    import xarray

    groups = column_groups(known, arrays)
    coordinates: dict[str, Any] = {}

    def add_coordinate(name: str, labels: Any) -> str:
        while name in arrays or name in groups or name in coordinates:
            name += "_"
        coordinates[name] = np.asarray(labels)
        return name

    names = [add_coordinate(dimension.name, dimension.labels) for dimension in dimensions]
    variables = {name: (names[: array.ndim], array) for name, array in arrays.items()}
    # Families with the same indices share a dimension, so that `m * x_dot` pairs their members.
    shared: dict[tuple[int, tuple[int, ...]], str] = {}
    for name, (family, suffix) in groups.items():
        members = family.members(suffix)
        if not all(member in variables for member in members):
            continue
        own = list(enumerate(family.labels))
        for rank, labels in own:
            if (rank, labels) not in shared:
                shared[rank, labels] = add_coordinate(f"{family.name}_{chr(ord('i') + rank)}", labels)
        along = variables[next(iter(members))][0]
        variables[name] = ([*along, *map(shared.__getitem__, own)], family.stacked(arrays, suffix))
        for member in members:
            del variables[member]
    return xarray.Dataset(variables, coordinates, {"study": study.to_toml()})


def of_ends(study: _native.Study, known: list[Family], ends: Columns) -> "xarray.Dataset":
    if len(ends["index"]) != study.trajectories():
        raise InputError("these results are only a part of the ensemble, so they fill no grid")
    dimensions = _grid(study.axes())
    return _dataset(study, known, _placed(ends, dimensions), dimensions)


def _instants(times: NDArray[Any], owners: NDArray[np.intp]) -> _Dimension:
    """`t` itself, if one trajectory has all the times; and otherwise a count of each one's rows."""
    counted = _counting("instant", owners)
    distinct, positions = np.unique(times, return_inverse=True)
    if len(distinct) > len(counted.labels):
        return counted
    # The order of the longest path, which falls if the run goes backwards.
    labels = times[owners == owners[counted.positions.argmax()]] if len(times) else times
    return _Dimension("t", labels, np.argsort(labels)[positions], is_column=True)


def of_rows(
    study: _native.Study, known: list[Family], kind: str, rows: Columns, ends: Columns
) -> "xarray.Dataset":
    """For paths or hits. `ends` has the columns that they repeat from their trajectory, such as inputs."""
    is_whole = len(ends["index"]) == study.trajectories()
    outer = _grid(study.axes()) if is_whole else [_of_column("index", ends["index"])]
    owners = np.searchsorted(ends["index"], rows["index"])
    own = {name: cells for name, cells in rows.items() if name not in ends}
    if kind == "hits":
        hits = own["hit"]
        inner = _Dimension("hit", np.arange(hits.max(initial=0)) + 1, hits - 1, is_column=True)
    else:
        inner = _instants(own["t"], owners)
    dimensions = [_Dimension(along.name, along.labels, along.positions[owners]) for along in outer] + [inner]
    dataset = _dataset(study, known, _placed(ends, outer) | _placed(own, dimensions), dimensions)
    return dataset.set_coords("t")


def _of_attractors(columns: Columns, swept: Sequence[str]) -> list[_Dimension]:
    """The swept axes, if they tell the cells apart. They do not where a table gives the parameters."""
    numbers = columns["attractor"]
    dimensions = [_of_column(name, columns[name]) for name in [*swept, "attractor"]]
    if len(np.unique(_flat_positions(dimensions, len(numbers)))) == len(numbers):
        return dimensions
    # Each cell numbers its attractors from 1.
    cells = np.cumsum(numbers == 1) - 1
    return [_Dimension("cell", np.unique(cells), cells), dimensions[-1]]


def of_other(study: _native.Study, known: list[Family], kind: str, columns: Columns) -> "xarray.Dataset":
    """For the cells, and for the table of a search."""
    count = len(next(iter(columns.values())))
    axes = [axis for axis in study.axes() if axis[2] is not None or axis[0] == "row"]
    if kind == "fit":
        # A start comes once for each recording, so a name may repeat.
        dimensions = [_Dimension("name", columns["name"], np.arange(count), is_column=True)]
    elif kind == "cells" and count == np.prod([points for _, points, _ in axes]):
        dimensions = _grid(axes)
    elif kind == "cells":
        dimensions = [_counting("cell", np.zeros(count))]
    elif kind == "attractors":
        dimensions = _of_attractors(columns, [name for name, _, _ in axes if name in columns])
    else:
        keys, counter = _KEYS[kind]
        dimensions = [_of_column(key, columns[key]) for key in keys]
        if counter:
            dimensions.append(_counting(counter, _flat_positions(dimensions, count)))
    return _dataset(study, known, _placed(columns, dimensions), dimensions)
