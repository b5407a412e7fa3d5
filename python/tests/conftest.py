import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import lagrangia as lg

TIGHT = {"method": "dop853", "precision": "f64", "rtol": 1e-12, "atol": 1e-12}


@pytest.fixture(autouse=True, scope="session")
def hear_ctrl_c():
    """A shell's background job starts with SIGINT ignored, and passes that on."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def command(*arguments, cwd=None):
    line = [sys.executable, "-m", "lagrangia", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, encoding="utf-8")


@pytest.fixture
def spring():
    """x = cos(sqrt(k) t), until t = 2."""
    return lg.Study(
        system={"coordinates": ["x"], "lagrangian": "x'^2/2 - k*x^2/2"},
        parameters={"k": 1},
        initial={"x": 1},
        solver={"until": 2, **TIGHT},
    )


@pytest.fixture
def rich(spring):
    return lg.Study(
        spring,
        parameters={"k": lg.grid(1, 4, 7)},
        initial={"x": lg.values([1, 2, 3]), "x_dot": lg.normal(0, 0.1)},
        ensemble={"samples": 5},
        events={"centre": {"crossing": "x", "record": 2}, "far": {"when": "x < -2.5", "stop": True}},
        output={"save_every": 0.25},
        plot=[{"kind": "map", "color": "x", "name": "ends"}, {"kind": "band", "y": "x", "name": "spread"}],
    )


@pytest.fixture(scope="session")
def searches():
    """A solution with each kind of table that a search makes."""
    times = np.linspace(0, 3, 31)
    noise = 0.01 * np.random.default_rng(0).standard_normal(len(times))
    studies = {
        "orbits": lg.Study(
            system={"map": {"x": "r*x*(1 - x)"}},
            parameters={"r": 3.2},
            initial={"x": 0.3},
            solver={"until": 60},
            events={"step": {"every": 1, "record": 60}},
            orbits={"event": "step", "up_to": 2, "follow": {"r": [2.5, 3.5]}},
            plot={"kind": "branches", "y": "x"},
        ),
        "equilibria": lg.Study(
            system={"rates": {"x": "a - x^2"}},
            parameters={"a": 1},
            initial={"x": lg.grid(-0.9, 2, 4)},
            solver={"until": 1},
            equilibria={"follow": {"a": [-1, 2]}},
        ),
        "attractors": lg.Study(
            system={"rates": {"x": "a*x - x^3"}},
            parameters={"a": lg.values([1, -1])},
            initial={"x": lg.grid(-2, 2, 6)},
            solver={"until": 40},
            attractors={"after": 30},
        ),
        "rare": lg.Study(
            system={"rates": {"x": "a"}},
            parameters={"a": lg.normal(0, 1)},
            solver={"until": 1},
            ensemble={"samples": 1000},
            rare={"when": "x > 3.5"},
        ),
        "fit": lg.Study(
            system={"rates": {"x": "-k*x"}},
            parameters={"k": 1},
            fit={
                "data": [
                    {"t": times, "y": 2 * np.exp(-0.7 * times) + noise},
                    {"t": times[:20], "y": np.exp(-0.7 * times[:20]) - noise[:20]},
                ],
                "observe": {"y": "x"},
                "unknown": {"k": [0.1, 2]},
                "guesses": 8,
            },
            plot={"kind": "fit"},
        ),
    }
    return {name: study.run(device="cpu") for name, study in studies.items()}


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and "LAGRANGIA_REQUIRE_GPU" not in os.environ:
        devices = command("devices")
        assert devices.returncode == 0, devices.stderr
        if "\ngpu:0" not in devices.stdout:
            pytest.skip("there is no graphics adapter")
    return request.param
