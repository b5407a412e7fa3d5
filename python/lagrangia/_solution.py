"""A run's results, in memory."""

import pathlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from . import _native
from ._errors import InputError, warn
from ._options import Path, options, path
from ._progress import Bar, Progress
from ._summary import Summary
from ._table import Table
from ._values import Translator


class Plot:
    """A picture, which a notebook shows."""

    def __init__(self, solution: _native.Solution, name: str) -> None:
        self._solution, self._name = solution, name
        self.png: bytes = solution.draw(name, False)
        """The contents of a PNG file."""

    @property
    def svg(self) -> str:
        """The text of an SVG file."""
        return self._solution.draw(self._name, True).decode()

    def save(self, file: Path) -> None:
        """Writes a `.png` or an `.svg`."""
        target = pathlib.Path(path(file, "file"))
        if target.suffix.lower() not in (".png", ".svg"):
            raise InputError(f"cannot tell what to write to {target}: expected a name ending in .png or .svg")
        try:
            target.write_bytes(self.png if target.suffix.lower() == ".png" else self.svg.encode())
        except OSError as why:
            raise InputError(f"cannot write {target}: {why.strerror}") from why

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return f"<Plot {self._name}>"


class Solution(Table):
    """A row for each trajectory, as in `solution["theta"]`, with the paths, events, summary and plots.

    A failed trajectory's row holds where it failed, so look at `solution["status"]` after a warning.
    """

    def __init__(self, native: _native.Solution) -> None:
        super().__init__(native, "ends")

    @staticmethod
    def open(folder: Path, *, progress: Progress = True) -> "Solution":
        """Loads a run folder, and warns of any parts that it lacks."""
        with Bar(progress) as listener:
            solution = Solution(_native.Solution.open(path(folder, "folder"), options(listener)))
        warn(solution.summary["warnings"])
        return solution

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def __reduce__(self) -> tuple[Any, ...]:
        return Solution, (self._native,)

    @cached_property
    def summary(self) -> Summary:
        """The statistics, the check and the warnings."""
        return Summary(self._native.summary())

    @property
    def check(self) -> Mapping[str, Any]:
        """`agrees` (`None` if unchecked), the `horizon` up to which rows are right, and their `errors`."""
        return dict(self.summary["check"])

    @property
    def paths(self) -> Table:
        """A row for each instant of `output.save_every` or `output.save_at`, or of a replay."""
        return Table(self._native, "paths")

    @property
    def rare(self) -> Table:
        """Trajectories that met the condition of `rare`. Its probability is in `summary["rare"]`."""
        return Table(self._native, "rare")

    @property
    def orbits(self) -> Table:
        """A row for each periodic orbit that `orbits` found, with its period and its multipliers."""
        return Table(self._native, "orbits")

    @property
    def orbit_hits(self) -> Table:
        """A row for each hit of each of those orbits."""
        return Table(self._native, "orbit_hits")

    @property
    def branches(self) -> Table:
        """A row for each point of the branches along which `orbits.follow` continued them."""
        return Table(self._native, "branches")

    @property
    def bifurcations(self) -> Table:
        """A row for each bifurcation on those branches."""
        return Table(self._native, "bifurcations")

    @property
    def attractors(self) -> Table:
        """A row for each attractor: its `kind`, `period` and `fraction`. The study must have `attractors`."""
        return Table(self._native, "attractors")

    @property
    def equilibria(self) -> Table:
        """A row for each equilibrium that `equilibria={}` found, with its kind and its eigenvalues."""
        return Table(self._native, "equilibria")

    @property
    def equilibrium_branches(self) -> Table:
        """A row for each point of the branches along which they were followed."""
        return Table(self._native, "equilibrium_branches")

    @property
    def equilibrium_bifurcations(self) -> Table:
        """A row for each fold, Hopf point and branch point on those branches."""
        return Table(self._native, "equilibrium_bifurcations")

    @property
    def manifolds(self) -> Table:
        """A row for each point of the stable and unstable manifolds that `orbits.manifolds` asks for."""
        return Table(self._native, "manifolds")

    @property
    def equilibrium_manifolds(self) -> Table:
        """The same for `equilibria.manifolds`."""
        return Table(self._native, "equilibrium_manifolds")

    @property
    def fit(self) -> Table:
        """A row for each unknown of `fit` and each estimated start, with its `value` and its `error`."""
        return Table(self._native, "fit")

    @property
    def residuals(self) -> Table:
        """A row for each observation of `fit`, with `t`, `observed`, `model` and `residual`."""
        return Table(self._native, "residuals")

    @property
    def cells(self) -> Table:
        """A row for each cell, with `x_mean`, `x_sd` and `x_error`. The study must set `output.cells`."""
        return Table(self._native, "cells")

    def hits(self, event: str) -> Table:
        """A row for each recorded hit of an event that has `record`."""
        return Table(self._native, "hits", str(event))

    def plot(self, name: str | None = None, /, **keys: Any) -> Plot:
        """The study's first plot, or the one named; or a new one, as in `plot(kind="map", color="x")`."""
        native = self._native.with_plots([Translator().plain(keys, "plot")]) if keys else self._native
        if name is None and not native.plots():
            raise InputError('the study has no plot: describe one, as in plot(kind="histogram", x="t")')
        return Plot(native, native.plots()[0] if name is None else str(name))

    def save(self, file: Path) -> list[pathlib.Path]:
        """Writes what `run_to` would. Returns the files, since paths and hits get their own."""
        return [pathlib.Path(written) for written in self._native.save(path(file, "file"))]
