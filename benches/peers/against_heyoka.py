"""heyoka's Taylor method in batch mode, against Lagrangia's DOP853 at equal median error.

A trajectory's error is the largest among its four final values, against heyoka in long double.
"""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import heyoka
import numpy as np

from common import ACCURATE_UNTIL, CORES, Array, Bench, G, Row, Solver, at_equal_error, find_truth, in_batches


class Option(NamedTuple):
    batch: int
    fast_math: bool

    def __str__(self) -> str:
        return f"batches of {self.batch}" + (", fast math" if self.fast_math else "")


def equations() -> list[tuple[Any, Any]]:
    a, b, u, v = heyoka.make_vars("a", "b", "u", "v")
    # For Taylor series, a third sine and cosine cost less than the four products of the addition formulas.
    s, c = heyoka.sin(a - b), heyoka.cos(a - b)
    fa, fb = -s * v**2 - 2 * G * heyoka.sin(a), s * u**2 - G * heyoka.sin(b)
    du = (fa - c * fb) / (2.0 - c**2)
    return [(a, u), (b, v), (u, du), (v, fb - c * du)]


def solve_exactly(starts: Array) -> Array:
    if np.finfo(np.longdouble).eps > 1e-18:
        sys.exit("Measuring errors needs a long double that is wider than f64.")
    wide = np.longdouble
    integrator = heyoka.taylor_adaptive(equations(), np.zeros(4, wide), fp_type=wide, compact_mode=True)
    ends = starts.astype(wide)
    for state in ends:
        integrator.time, integrator.state[:] = wide(0), state
        integrator.propagate_until(wide(ACCURATE_UNTIL))
        state[:] = integrator.state
    return ends


def solver(tolerance: float, option: Option) -> Solver:
    template = heyoka.taylor_adaptive_batch(
        equations(), np.zeros((4, option.batch)), tol=tolerance, fast_math=option.fast_math
    )
    # One integrator a thread: `ensemble_propagate_until_batch` would copy one for every batch.
    integrators = [copy.deepcopy(template) for _ in range(CORES)]

    def solve(starts: Array) -> Array:
        batches = in_batches(starts, option.batch)

        def work(thread: int) -> None:
            integrator = integrators[thread]
            state = integrator.state.T
            for batch in batches[thread::CORES]:
                integrator.set_time(0.0)
                state[:] = batch
                integrator.propagate_until(ACCURATE_UNTIL)  # Releases the GIL.
                batch[:] = state

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(work, range(CORES)))
        return batches.reshape(-1, 4)[: len(starts)]

    return solve


def compare(bench: Bench) -> list[Row]:
    lanes = heyoka.recommended_simd_size()
    # Batches wider than a vector hide latency.
    options = [Option(lanes * ways, fast_math) for ways in (1, 2, 4, 8) for fast_math in (True, False)]
    peer, truth = f"heyoka {heyoka.__version__}", find_truth(bench, solve_exactly)
    return [at_equal_error(bench, peer, truth, solver, options[:2] if bench.quick else options)]
