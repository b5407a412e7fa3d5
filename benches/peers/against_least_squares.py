"""A fit to six recordings of a real double pendulum, against SciPy's least_squares around solve_ivp.

A guess is a point drawn within the bounds, with its descent. SciPy's guesses shoot whole recordings, start
from the data's first angles and slopes, and have a sparse Jacobian and a limit on their iterations. Those
with a singular mass matrix are drawn again, at no charge.

Lagrangia is charged for its whole command. It drops poor guesses early, so it has two rates: that of all its
guesses, and that of those alone that its first search follows to the end.
"""

import json
import math
import multiprocessing
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import tomllib
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

from common import CORES, HERE, Array, Bench, Row, note

STUDY = HERE / "double_pendulum_fit.toml"
BOUNDS: dict[str, list[float]] = tomllib.loads(STUDY.read_text())["fit"]["unknown"]
# From the masses, lengths and inertias in dynamicslab/MultiArm-Pendulum.
PUBLISHED = {"M12": 0.49135, "M22": 0.55685, "G1": 58.962, "G2": 27.903}
MAX_ITERATIONS = 30
# The first search has 512 guesses, and follows one in 16 to the end.
FOLLOWED = 32


def rates(parameters: list[float], _t: float, state: Any) -> list[float]:
    m12, m22, g1, g2, k1, k2 = parameters
    a, b, p, q = state.tolist()
    coupling = m12 * math.cos(a - b)
    swing = m12 * math.sin(a - b)
    first = -swing * q * q + g1 * math.sin(a) - k1 * p + k2 * (q - p)
    second = swing * p * p + g2 * math.sin(b) - k2 * (q - p)
    determinant = m22 - coupling * coupling
    return [p, q, (m22 * first - coupling * second) / determinant, (second - coupling * first) / determinant]


def is_regular(parameters: Any) -> bool:
    return bool(parameters[1] > 1.05 * parameters[0] ** 2)


def residuals(recordings: list[Array], point: Array) -> Array:
    if not is_regular(point):
        return np.full(sum(2 * len(rows) for rows in recordings), 100.0)
    motion = partial(rates, point[:6].tolist())
    parts = []
    for rows, start in zip(recordings, point[6:].reshape(-1, 4), strict=True):
        times = rows[:, 0]
        path = solve_ivp(motion, times[[0, -1]], start, "DOP853", times, rtol=1e-6, atol=1e-8).y
        parts.append((path[:2].T - rows[:, 1:]).ravel())
    return np.concatenate(parts)


def descend(recordings: list[Array], seed: int) -> float:
    """The largest share by which the end of one guess misses the published values."""
    random = np.random.default_rng(seed)
    low, high = np.array(list(BOUNDS.values())).T
    while not is_regular(guess := random.uniform(low, high)):
        pass
    starts = [[*rows[0, 1:], *(rows[1, 1:] - rows[0, 1:]) / (rows[1, 0] - rows[0, 0])] for rows in recordings]
    free = np.full(4 * len(recordings), np.inf)
    own = scipy.linalg.block_diag(*(np.ones((2 * len(rows), 4)) for rows in recordings))
    found = least_squares(
        partial(residuals, recordings),
        np.concatenate([guess, *starts]),
        bounds=(np.concatenate([low, -free]), np.concatenate([high, free])),
        jac_sparsity=np.hstack([np.ones((len(own), 6)), own]),
        x_scale="jac",
        ftol=1e-4,
        max_nfev=MAX_ITERATIONS,
    )
    return miss(dict(zip(BOUNDS, found.x, strict=False)))


def miss(values: dict[str, float]) -> float:
    return max(abs(values[name] / published - 1) for name, published in PUBLISHED.items())


def compare(bench: Bench) -> list[Row]:
    assert bench.recordings is not None
    files: list[Path] = sorted(bench.recordings.resolve().glob("double-pendulum-*.csv"))
    if not files:
        sys.exit(f"{bench.recordings} has no double-pendulum-*.csv")
    began = time.perf_counter()
    output = bench.run(STUDY, [f"fit.data={json.dumps([str(file) for file in files])}"], "out.json")
    seconds = time.perf_counter() - began
    fit = json.loads(output.read_text())["fit"]
    our_miss = miss({name: entry["value"] for name, entry in fit["parameters"].items()})
    note(f"Lagrangia: {fit['guesses']} guesses in {seconds:.1f} s")

    recordings: list[Array] = [np.loadtxt(file, delimiter=",", skiprows=1) for file in files]
    guesses = CORES if bench.quick else 4 * CORES
    with multiprocessing.Pool(CORES) as pool:
        began = time.perf_counter()
        misses = pool.map(partial(descend, recordings), range(guesses), chunksize=1)
        their_rate = 60 * guesses / (time.perf_counter() - began)
    found = sum(share < 0.01 for share in misses)
    accuracy = f"within {our_miss:.2%} of the published values; {found} of SciPy's {guesses} came within 1%"
    peer = f"SciPy {scipy.__version__}"
    return [
        Row(peer, "a fit, all guesses", "guesses/min", 60 * fit["guesses"] / seconds, their_rate, accuracy),
        Row(peer, "a fit, followed guesses", "guesses/min", 60 * FOLLOWED / seconds, their_rate, accuracy),
    ]
