"""Every table as xarray, and expressions on paths and hits."""

import re

import numpy as np
import pytest
import sympy as sp
from sympy.physics.mechanics import dynamicsymbols

import lagrangia as lg


def test_paths_lie_along_the_grid_and_t(rich):
    solution = rich.run(device="cpu")
    paths = solution.paths.to_xarray()
    assert paths.x.dims == ("k", "x_start", "sample", "t") and paths.x_dot_start.dims == paths.x.dims[:3]
    w = np.sqrt(paths.k)
    exact = paths.x_start * np.cos(w * paths.t) + paths.x_dot_start / w * np.sin(w * paths.t)
    assert abs(paths.x - exact).max() < 1e-9
    # A trajectory that has stopped has no later rows.
    assert (paths.x.isnull() == (paths.t > solution.to_xarray().t.rename("end"))).all()
    assert paths.x.count() == len(solution.paths["x"]) < paths.x.size


def test_hits_lie_along_the_grid_and_their_number(spring):
    events = {"centre": {"crossing": "x", "record": 5}, "never": {"crossing": "x - 9", "record": 1}}
    solution = lg.Study(spring, parameters={"k": lg.values([9, 0.01, 1])}, events=events).run(device="cpu")
    hits = solution.hits("centre").to_xarray()
    assert hits.x_dot.dims == ("k", "hit") and hits.hit.values.tolist() == [1, 2]
    np.testing.assert_allclose(hits.t, np.pi * np.array([[1 / 6, 1 / 2], [np.nan] * 2, [1 / 2, np.nan]]))
    assert solution.hits("never").to_xarray().x.shape == (3, 0)


def test_a_replay_lies_along_its_index(rich):
    paths = rich.replay(17, device="cpu").paths.to_xarray()
    assert paths.x.dims == ("index", "t") and paths["index"].values.tolist() == [17]


def test_times_may_fall_or_differ(spring):
    backwards = lg.Study(spring, solver={"until": -2}, output={"save_every": 1}).run(device="cpu")
    assert backwards.paths.to_xarray().t.values.tolist() == [0, -1, -2]
    np.testing.assert_allclose(backwards.paths.to_xarray().x, np.cos([0, 1, 2]))
    uneven = lg.Study(spring, parameters={"h": lg.values([1, 0.75])}, output={"save_every": "h"})
    paths = uneven.run(device="cpu").paths.to_xarray()
    assert paths.x.dims == ("h", "instant") and paths.t.values.tolist() == [[0, 1, 2], [0, 0.75, 1.5]]
    np.testing.assert_allclose(paths.x, np.cos(paths.t))


def test_cells_lie_along_the_axes(rich):
    solution = lg.Study(rich, output={"cells": True}).run(device="cpu")
    means = solution.cells.to_xarray().x_mean
    assert means.dims == ("k", "x_start")
    np.testing.assert_allclose(means, solution.to_xarray().x.mean("sample"))


@pytest.mark.parametrize(
    "search, table, column, dimensions",
    [
        ("orbits", "orbits", "x", ("orbit",)),
        ("orbits", "orbit_hits", "x", ("orbit", "hit")),
        ("orbits", "branches", "r", ("branch", "point")),
        ("orbits", "bifurcations", "r", ("bifurcation",)),
        ("equilibria", "equilibria", "x", ("equilibrium",)),
        ("equilibria", "equilibrium_branches", "x", ("branch", "point")),
        ("equilibria", "equilibrium_bifurcations", "a", ("bifurcation",)),
        ("attractors", "attractors", "x", ("a", "attractor")),
        ("rare", "rare", "x", ("index",)),
        ("fit", "fit", "value", ("name",)),
        ("fit", "residuals", "residual", ("recording", "column", "observation")),
    ],
)
def test_a_search_has_its_own_dimensions(searches, search, table, column, dimensions):
    rows = getattr(searches[search], table)
    variable = rows.to_xarray()[column]
    assert variable.dims == dimensions and len(rows[column]) > 0
    cells = variable.values.ravel()
    assert cells[~np.isnan(cells)].tolist() == rows.to_pandas()[column].tolist()


def test_labels_select_what_was_found(searches):
    assert searches["fit"].fit.to_xarray().value.sel(name="k") == pytest.approx(0.7, abs=0.01)
    attractors = searches["attractors"].attractors.to_xarray()
    assert attractors.kind.values.tolist() == [["fixed", "fixed"], ["fixed", ""]]
    assert sorted(attractors.x.sel(a=1).values) == pytest.approx([-1, 1])


def test_attractors_of_a_table_lie_along_its_cells():
    study = lg.Study(
        system={"rates": {"x": "a*x - x^3"}},
        parameters={"a": [-1, 4]},
        initial={"x": lg.grid(-2, 2, 4)},
        solver={"until": 40},
        attractors={"after": 30},
    )
    attractors = study.run(device="cpu").attractors.to_xarray()
    assert attractors.x.dims == ("cell", "attractor")
    np.testing.assert_array_equal(attractors.a, [[-1, np.nan], [4, 4]])


def test_expressions_on_paths(rich, device):
    paths = lg.Study(rich, define={"spring(u)": "k*u^2/2"}).run(device=device).paths
    k, x, speed = paths["k"], paths["x"], paths["x'"]
    assert paths.evaluate("energy()") == pytest.approx(speed**2 / 2 + k * x**2 / 2)
    assert paths.evaluate("x'' + t + x_start") == pytest.approx(-k * x + paths["t"] + paths["x_start"])
    assert paths.evaluate("x > 0").tolist() == (x > 0).tolist()
    symbol = dynamicsymbols("x")
    formula = sp.Function("spring")(symbol) + sp.sin(symbol.diff())
    assert paths.evaluate(formula) == pytest.approx(k * x**2 / 2 + np.sin(speed))
    assert paths.to_pandas(twice="2*x").twice.tolist() == (2 * x).tolist()
    energy = paths.to_xarray(E="energy()").E
    assert energy.dims == ("k", "x_start", "sample", "t") and energy.std("t").max() < 1e-9


def test_expressions_are_the_columns_that_the_run_would_have_saved(tmp_path):
    columns = {"a": "x''", "n": "turn_count", "e": "energy()"}
    study = lg.Study(
        system={"coordinates": ["x"], "lagrangian": "x'^2/2 - x^2/2", "forces": {"x": "-0.2*sign(x')"}},
        initial={"x": lg.values([1, 2])},
        solver={"until": 20},
        events={"turn": {"crossing": "x", "record": 3, "columns": columns}},
        output={"save_every": 0.5, "columns": columns},
    )
    study.run_to(f"{tmp_path}/run/", device="cpu")
    for solution in [study.run(device="cpu"), lg.Solution.open(tmp_path / "run")]:
        assert solution.paths["a"][-1] == 0 and solution.hits("turn")["n"].max() == 3
        for table in [solution.paths, solution.hits("turn")]:
            for name, expression in columns.items():
                assert table.evaluate(expression) == pytest.approx(table[name], abs=1e-12)


def test_an_expression_that_cannot_be_evaluated_is_refused(rich):
    solution = rich.run(device="cpu")
    for mistake, words in [
        (lambda: solution.paths.evaluate("k*x_dt"), "did you mean `x_dot`?\n    k*x_dt\n      ^^^^"),
        (lambda: solution.paths.evaluate("centre_count"), "the run did not keep `centre_count`"),
        (lambda: solution.paths.evaluate(["x"]), "must be a string or a SymPy expression, and is a list"),
        (lambda: solution.paths.evaluate(sp.Symbol("k", negative=True)), "is declared negative"),
        (lambda: solution.paths.to_pandas(x="2*x"), "the table has `x` already"),
        (lambda: solution.evaluate("x"), "on `paths` and `hits`"),
    ]:
        with pytest.raises(lg.InputError, match=re.escape(words)):
            mistake()
