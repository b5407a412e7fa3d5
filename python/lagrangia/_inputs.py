"""Axes and distributions for parameters and starts. Each is the table that a study file would hold."""

from collections.abc import Iterable
from typing import Any

Input = dict[str, Any]


def grid(start: Any, stop: Any, points: int, *, log: bool = False, endpoint: bool = True) -> Input:
    """An axis of the grid, like `numpy.linspace` or, with `log`, `numpy.geomspace`."""
    flags = {"log": True} if log else {}
    return {"from": start, "to": stop, "points": points} | flags | ({} if endpoint else {"endpoint": False})


def values(values: Iterable[Any]) -> Input:
    """An axis of the grid with these values. Axes multiply, whereas bare arrays pair up as rows."""
    return {"values": list(values) if isinstance(values, Iterable) else values}


def _truncated(distribution: Input, low: float | None, high: float | None) -> Input:
    return distribution | {key: end for key, end in [("min", low), ("max", high)] if end is not None}


def uniform(low: Any, high: Any) -> Input:
    """A uniform draw for each sample."""
    return {"uniform": [low, high]}


def normal(mean: Any, sd: Any, *, min: float | None = None, max: float | None = None) -> Input:
    """A normal draw for each sample, truncated at `min` and `max`."""
    return _truncated({"normal": [mean, sd]}, min, max)


def lognormal(median: Any, sigma: Any, *, min: float | None = None, max: float | None = None) -> Input:
    """A draw for each sample whose logarithm is normal, with the standard deviation `sigma`."""
    return _truncated({"lognormal": {"median": median, "sigma": sigma}}, min, max)


def triangular(low: Any, mode: Any, high: Any) -> Input:
    """A triangular draw for each sample."""
    return {"triangular": [low, mode, high]}


def energy(energy: Any, *, root: str = "larger") -> Input:
    """The starting velocity that gives the system this energy: the `larger` root or the `smaller`."""
    return {"energy": energy, "root": root}
