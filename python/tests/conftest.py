import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import lagrangia as lg
from exploring import PATIENCE_MS, Page, Server

LOCAL = r"file:|(blob:)?http://127\.0\.0\.1:"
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


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("LAGRANGIA_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "these tests need Chromium or Chrome: put it on the PATH, or name it in LAGRANGIA_BROWSER"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def serve(tmp_path):
    """Takes a study's text, or else the command's arguments."""
    servers = []

    def start(*arguments, device="cpu"):
        if arguments and "\n" in arguments[0]:
            (tmp_path / "study.toml").write_bytes(arguments[0].encode())
            arguments = ("study.toml", *arguments[1:])
        servers.append(Server(tmp_path, *arguments, "--device", device, "--no-browser"))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def visit(browser, tmp_path):
    """Every page must run with no error, and ask nothing of any other server."""
    contexts, faults = [], []

    def open_page(address, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: re.match(LOCAL, request.url) or faults.append(request.url))
        page.goto(address)
        return Page(page, tmp_path)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
