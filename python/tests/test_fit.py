"""Fits from data frames and arrays, against SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import lagrangia as lg

TIMES = np.linspace(0, 10, 201)


def swing(length, damping, angle, speed):
    def rates(_t, y):
        return [y[1], -9.81 / length * np.sin(y[0]) - damping * y[1]]

    return solve_ivp(rates, (0, 10), [angle, speed], "DOP853", TIMES, rtol=1e-11, atol=1e-12).y[0]


ANGLES = swing(0.75, 0.12, 1, 0.4) + 0.02 * np.random.default_rng(0).standard_normal(len(TIMES))
SECTIONS = {
    "system": {"coordinates": ["x"], "lagrangian": "x'^2/2 + 9.81/l*cos(x)", "dissipation": "c*x'^2/2"},
    "parameters": {"l": 1.5, "c": 0.5},
}


def study(data, **keys):
    fit = {"data": data, "observe": {"angle": "x"}, "unknown": {"l": [0.1, 2], "c": (0, 1)}, "guesses": 32}
    return lg.Study(**SECTIONS, fit=fit | keys)


def length(data):
    return study(data).run(device="cpu").summary["fit"]["parameters"]["l"]["value"]


def test_values_errors_and_correlations_are_those_of_scipy():
    expected = least_squares(
        lambda p: swing(*p) - ANGLES, [0.75, 0.12, 1, 0.4], jac="3-point", diff_step=1e-5
    )
    covariance = np.linalg.inv(expected.jac.T @ expected.jac) * 2 * expected.cost / (len(TIMES) - 4)
    errors = np.sqrt(np.diag(covariance))
    solution = study({"t": TIMES, "angle": ANGLES}).run(device="cpu")
    assert list(solution.fit["name"]) == ["l", "c", "x_start", "x_dot_start"]
    assert np.all(np.abs(solution.fit["value"] - expected.x) < 0.01 * errors)
    assert solution.fit["error"] == pytest.approx(errors, rel=3e-3)
    correlation = solution.summary["fit"]["correlations"]["l"]["c"]
    assert correlation == pytest.approx(covariance[0, 1] / errors[0] / errors[1], abs=2e-3)
    assert solution.residuals.to_pandas()["residual"].to_numpy() == pytest.approx(-expected.fun, abs=1e-4)
    assert solution.plot().png.startswith(b"\x89PNG")


def test_every_kind_of_table_reads_alike(tmp_path):
    is_missing = np.arange(len(TIMES)) % 7 == 3
    frame = pd.DataFrame({"t": TIMES, "angle": np.where(is_missing, np.nan, ANGLES), "note": "fine"})
    frame.to_csv(tmp_path / "swing.csv")
    durations = pd.to_timedelta(TIMES, unit="s")
    dates = pd.Timestamp("2024-05-01", tz="Europe/Paris") + durations
    expected = length(tmp_path / "swing.csv")
    for data in [
        frame,
        [frame],
        frame.set_index("t"),
        frame.set_index(TIMES)[["angle"]],
        frame.set_index(dates)[["angle"]],
        frame.assign(t=durations),
        {"t": dates, "angle": frame["angle"]},
        {"t": list(durations.to_pytimedelta()), "angle": frame["angle"]},
        frame.astype({"angle": "Float64"}),
        frame[["t", "angle"]].to_records(index=False),
        {"t": list(TIMES), sympy.Symbol("angle"): np.ma.masked_array(ANGLES, is_missing)},
    ]:
        assert length(data) == pytest.approx(expected, rel=1e-6)


def test_the_fitted_study_predicts_and_a_study_pickles_with_its_data():
    solution = pickle.loads(pickle.dumps(study({"t": TIMES, "angle": ANGLES}))).run(device="cpu")
    prediction = lg.Study(lg.Study.from_fit(solution), solver={"until": 5}).run(device="cpu")
    assert abs(prediction["x"].mean() - swing(0.75, 0.12, 1, 0.4)[100]) < 4 * prediction["x"].std() < 0.02


def test_a_fit_that_fails_warns_and_has_no_values():
    with pytest.warns(lg.StudyWarning, match="leaves the data unexplained"):
        solution = study({"t": TIMES, "angle": ANGLES}, unknown={"c": [0, 1]}).run(device="cpu")
    assert solution.summary["fit"]["parameters"]["c"]["value"] is None
    with pytest.raises(lg.RunError, match="the fit has failed"):
        lg.Study.from_fit(solution)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.column_stack([TIMES, ANGLES]), "needs names for its arrays"),
        ({"t": TIMES, "angle": ANGLES[1:]}, "`angle` has 200 values, but `t` has 201"),
        ({"t": TIMES, "angle": np.ones((201, 2))}, "expected one axis"),
        (pd.DataFrame({"t": [0, 1], "angle": [1, "high"]}), "`angle` mixes numbers with other things"),
        ({"t": TIMES, "theta": ANGLES}, "has no column `angle`"),
        ({"t": TIMES[::-1], "angle": ANGLES}, "must not go backwards"),
        ([{"t": TIMES, "angle": ANGLES}, "swing.csv"], "all files, or all data frames"),
    ],
)
def test_mistakes_are_named(data, words):
    with pytest.raises(lg.InputError, match=words):
        study(data)


def test_a_model_gives_derivatives_at_listed_times_for_an_optimiser():
    own = lg.Study(
        **SECTIONS,
        initial={"x": 1, "x_dot": 0.4},
        solver={"until": 10, "precision": "f64"},
        sensitivity={"derivatives": ["l", "c"]},
        output={"save_at": TIMES, "derivatives": True},
    )
    paths = own.compile(device="cpu")(l=0.75, c=0.12).paths
    slope = (swing(0.75 + 1e-6, 0.12, 1, 0.4) - swing(0.75 - 1e-6, 0.12, 1, 0.4)) / 2e-6
    assert paths["d_x_d_l"] == pytest.approx(slope, abs=1e-4)
