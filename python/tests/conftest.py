import os
import signal
import subprocess
import sys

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


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and "LAGRANGIA_REQUIRE_GPU" not in os.environ:
        devices = command("devices")
        assert devices.returncode == 0, devices.stderr
        if "\ngpu:0" not in devices.stdout:
            pytest.skip("there is no graphics adapter")
    return request.param
