"""A run's results, in memory."""

import pathlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar, overload

from . import _native
from ._errors import InputError, warn
from ._options import Path, options, path
from ._plot import Plot
from ._progress import Bar, Progress
from ._summary import Summary
from ._table import Table
from ._values import Translator

Target = TypeVar("Target")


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

    @overload
    def plot(self, name: str | None = None, /, *, ax: None = None, **keys: Any) -> Plot: ...

    @overload
    def plot(self, name: str | None = None, /, *, ax: Target, **keys: Any) -> Target: ...

    def plot(self, name: str | None = None, /, *, ax: Any = None, **keys: Any) -> Any:
        """The study's first plot, or the one named; or a new one, as in `plot(kind="map", color="x")`.

        Args:
            ax: matplotlib's axes to draw on, one for each panel; or a figure to add them to. It is returned.
            keys: Those of `plot` in a study. With no `kind` or `panel`, they change the study's plot.
        """
        native = self._native
        chosen = None if name is None else str(name)
        is_new = "kind" in keys or "panel" in keys
        if not is_new and not native.plots():
            raise InputError('the study has no plot: describe one, as in plot(kind="histogram", x="t")')
        if is_new:
            native = native.with_plots([Translator().plain(keys, "plot")])
        elif keys and chosen in [None, *native.plots()]:
            position = 0 if chosen is None else native.plots().index(chosen)
            native = native.with_changed_plot(
                position, dict.fromkeys(keys) | Translator().plain(keys, "plot")
            )
            chosen = native.plots()[position]
        chosen = chosen or native.plots()[0]
        if ax is None:
            return Plot(native, chosen)
        from . import _matplotlib

        _matplotlib.draw(native, chosen, ax)
        return ax

    def save(self, file: Path) -> list[pathlib.Path]:
        """Writes what `run_to` would. Returns the files, since paths and hits get their own."""
        return [pathlib.Path(written) for written in self._native.save(path(file, "file"))]
