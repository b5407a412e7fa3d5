"""A family as one array, in and out."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import lagrangia as lg
from conftest import TIGHT

STARTS = np.array([1.0, 2.0, 3.0])


@pytest.fixture(scope="module")
def springs():
    """x[i] = x[i](0) cos(sqrt(c k[i]) t), until t = 1."""
    return lg.Study(
        system={"coordinates": ["x[1..N]"], "lagrangian": "sum(x[i]'^2/2 - c*k[i]*x[i]^2/2 for i in 1..N)"},
        parameters={"N": 3, "c": 1, "k[1..N]": 1},
        initial={"x[1..N]": 1},
        solver={"until": 1, **TIGHT},
        output={"save_every": 0.5},
    )


def test_an_array_of_its_shape_gives_the_members(springs):
    study = lg.Study(springs, parameters={"k": [1, 4, 9]}, initial={"x": STARTS})
    solution = study.run(device="cpu")
    assert study.trajectories == 1 and solution["x"].shape == (1, 3)
    assert solution["x"][0] == pytest.approx(STARTS * np.cos(STARTS))
    assert solution["x'"][0] == pytest.approx(-(STARTS**2) * np.sin(STARTS))
    assert np.array_equal(solution[sp.IndexedBase("x")][:, 1], solution["x2"])
    assert solution.paths["x"].shape == (3, 3) and "x" not in list(solution)


def test_a_new_study_and_a_new_size_take_arrays(springs):
    resized = lg.Study(springs, parameters={"N": 2}, initial={"x'": [1, 2], "x": [0, 0], "x2": 5})
    assert resized.run(device="cpu").paths["x_dot"][0].tolist() == [1, 2]
    assert resized.run(device="cpu").paths["x"][0].tolist() == [0, 5]
    # The ends have rates of their own, and `x0` is no state.
    rates = {"x1": 0, "x[i in 2..3]": "x[i - 1]", "x4": "x[0]"}
    new = lg.Study(
        system={"rates": rates}, define={"x0": 1}, initial={"x": [1, 0, 0, 7]}, solver={"until": 1}
    )
    assert new.run(device="cpu")["x"][0] == pytest.approx([1, 1, 0.5, 8], rel=1e-4)


def test_one_more_dimension_gives_rows(springs, device):
    starts, c = np.arange(6.0).reshape(2, 3), np.array([1.0, 4.0])
    exact = starts * np.cos(np.sqrt(c))[:, None]
    solution = lg.Study(springs, parameters={"c": c}, initial={"x": starts}).run(device=device)
    np.testing.assert_allclose(solution["x"], exact, atol=1e-9)
    assert np.array_equal(solution["x_start"], starts)
    np.testing.assert_allclose(springs.compile(device=device)(c=c, x=starts)["x"], exact, atol=1e-9)


def test_a_model_takes_members_rows_and_one_value(springs):
    model = springs.compile(device="cpu")
    assert model(k=STARTS**2, x=2)["x"][0] == pytest.approx(2 * np.cos(STARTS))
    assert model(x=STARTS, c=[1, 4])["x"] == pytest.approx(np.outer(np.cos([1, 2]), STARTS))
    assert model(x=STARTS[None], c=STARTS**2)["x"] == pytest.approx(np.outer(np.cos(STARTS), STARTS))
    assert model(x=STARTS[:, None], c=[1, 1, 1])["x"] == pytest.approx(np.outer(STARTS, np.cos([1, 1, 1])))
    assert model(x=STARTS, x2=7)["x_start"].tolist() == [[1, 7, 3]]


def test_what_is_ambiguous_or_misshapen_is_refused(springs):
    model = springs.compile(device="cpu")
    for mistake, words in [
        (lambda: model(x=STARTS, c=STARTS), "`x` has 3 values, which may be one for each member"),
        (lambda: model(x=STARTS, k=np.ones((3, 3))), "like `k`, one for each row"),
        (lambda: lg.Study(springs, initial={"x": STARTS}, parameters={"c": STARTS}), "like `parameters.c`"),
        (lambda: lg.Study(springs, initial={"x": STARTS}, ensemble={"table": {"c": STARTS}}), "like `c`"),
        (lambda: lg.Study(springs, initial={"x'": STARTS, "x_dot": STARTS}), "is given twice"),
        (lambda: lg.Study(springs, parameters={"N": [2, 3]}), "a range cannot use a varied input"),
        (lambda: model(x=[1, 2]), "`x` has the shape (2,), but is a family: expected (3,)"),
        (lambda: model(x=[1, np.nan, 3]), "`x2` is NaN"),
        (lambda: model.run(pd.DataFrame({"x": STARTS})), "`x`, is neither a parameter nor a start"),
        (lambda: lg.Study(springs, parameters={"k": np.ones((3, 2))}), "`parameters.k` has the shape (3, 2)"),
        (lambda: lg.Study(springs, initial={"x[1..N]": np.ones((3, 3))}), "more dimensions than the family"),
    ]:
        with pytest.raises(lg.InputError, match=re.escape(words)):
            mistake()


def test_a_parameter_of_the_familys_name_still_takes_rows(springs):
    study = lg.Study(springs, parameters={"k[1..N]": "k", "k": STARTS**2})
    assert study.run(device="cpu")["x1"] == pytest.approx(np.cos(STARTS))
    assert lg.Study(study, parameters={"k": [1, 1, 4]}).trajectories == 3
    assert study.compile(device="cpu")(k=[4, 4, 4])["x3"] == pytest.approx(np.cos([2, 2, 2]))


def test_two_indices_are_two_dimensions():
    speeds = np.arange(6.0).reshape(2, 3)
    sections = {"system": {"rates": {"u[i in 1..2, j in 0..2]": "v[i, j]"}}, "solver": {"until": 1, **TIGHT}}
    study = lg.Study(**sections, parameters={"v[1..2, 0..2]": speeds})
    grid = lg.Study(study, initial={"u": 10 * speeds}).run(device="cpu").to_xarray()
    assert grid.u.dims == ("u_i", "u_j") and grid.u_j.values.tolist() == [0, 1, 2]
    np.testing.assert_allclose(grid.u, 11 * speeds)
    with pytest.raises(lg.InputError, match="a row for each of 2 values of the index, found an array of 3"):
        lg.Study(**sections, parameters={"v[1..2, 0..2]": speeds.T})


def test_a_triangular_family_has_gaps():
    study = lg.Study(system={"rates": {"u[i in 1..2, j in 1..i]": "i + j"}}, solver={"until": 1, **TIGHT})
    np.testing.assert_allclose(study.run(device="cpu")["u"], [[[2, np.nan], [3, 4]]])


def test_xarray_has_one_variable_for_a_family(springs):
    study = lg.Study(
        springs, parameters={"k": np.ones((2, 3)) * STARTS**2}, initial={"x1": lg.values([1, 2])}
    )
    paths = study.run(device="cpu").paths.to_xarray()
    assert set(paths) == {"index", "k", "x", "x_dot"}
    assert paths.x.dims == ("x1_start", "row", "t", "x_i") and paths.k.dims == ("x1_start", "row", "x_i")
    assert abs(paths.x - np.cos(np.sqrt(paths.k) * paths.t)).sel(x1_start=1).max() < 1e-9
