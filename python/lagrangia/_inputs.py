"""Axes and distributions for parameters and starts. Each is the table that a study file would hold."""

from collections.abc import Iterable
from typing import Any

import numpy as np

Input = dict[str, Any]


def grid(
    start: Any, stop: Any, points: int, *, log: bool = False, endpoint: bool = True, carry: bool = False
) -> Input:
    """An axis of the grid, like `numpy.linspace` or, with `log`, `numpy.geomspace`.

    With `carry`, each point starts in the state in which the one before ended.
    """
    axis = {"from": start, "to": stop, "points": points}
    if log:
        axis["log"] = True
    if not endpoint:
        axis["endpoint"] = False
    if carry:
        axis["carry"] = True
    return axis


def values(values: Iterable[Any], *, carry: bool = False) -> Input:
    """An axis of the grid with these values. Axes multiply, whereas bare arrays pair up as rows.

    With `carry`, each point starts in the state in which the one before ended.
    """
    carried: Input = {"carry": True} if carry else {}
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
        return {"values": values.tolist()} | carried
    return {"values": list(values) if isinstance(values, Iterable) else values} | carried


def _given(**keys: Any) -> Input:
    """The keys that the caller gave. The engine has the defaults of the others."""
    return {key: value for key, value in keys.items() if value is not None}


def uniform(low: Any, high: Any) -> Input:
    """A uniform draw for each sample."""
    return {"uniform": [low, high]}


def normal(mean: Any, sd: Any, *, min: float | None = None, max: float | None = None) -> Input:
    """A normal draw for each sample, truncated at `min` and `max`."""
    return {"normal": [mean, sd]} | _given(min=min, max=max)


def lognormal(median: Any, sigma: Any, *, min: float | None = None, max: float | None = None) -> Input:
    """A draw for each sample whose logarithm is normal, with the standard deviation `sigma`."""
    return {"lognormal": {"median": median, "sigma": sigma}} | _given(min=min, max=max)


def triangular(low: Any, mode: Any, high: Any) -> Input:
    """A triangular draw for each sample."""
    return {"triangular": [low, mode, high]}


def energy(energy: Any, *, root: str | None = None) -> Input:
    """The starting velocity that gives the system this energy: the larger root, unless `root="smaller"`."""
    return {"energy": energy} | _given(root=root)
