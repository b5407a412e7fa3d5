"""Diffrax's Dopri8 under `jax.vmap` and `jax.jit`, against Lagrangia's DOP853 at equal median error.

Errors are measured as in `against_heyoka.py`.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

from against_heyoka import solve_exactly
from common import ACCURATE_UNTIL, CORES, Array, Bench, G, Row, Solver, at_equal_error, find_truth, in_batches

config: Any = jax.config
config.update("jax_enable_x64", True)
config.update("jax_platforms", "cpu")
# So that each thread below runs its own batch, and does not queue it behind the others.
config.update("jax_cpu_enable_async_dispatch", False)


class Option(NamedTuple):
    batch: int

    def __str__(self) -> str:
        return f"batches of {self.batch}"


def rates(_t: Any, y: Any, _args: None) -> Any:
    a, b, u, v = y
    s, c = jnp.sin(a - b), jnp.cos(a - b)
    fa, fb = -s * v * v - 2 * G * jnp.sin(a), s * u * u - G * jnp.sin(b)
    du = (fa - c * fb) / (2 - c * c)
    return jnp.stack([u, v, du, fb - c * du])


def end_of(start: Any, tolerance: float) -> Any:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(rates),
        diffrax.Dopri8(),
        t0=0.0,
        t1=ACCURATE_UNTIL,
        dt0=None,
        y0=start,
        stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=tolerance),
        adjoint=diffrax.ForwardMode(),  # A plain loop, with no checkpoints for gradients.
        max_steps=None,
        throw=False,
    )
    return solution.ys[0]


solve_batch = jax.jit(jax.vmap(end_of, in_axes=(0, None)))


def solver(tolerance: float, option: Option) -> Solver:
    def work(batch: Array) -> Array:
        return np.asarray(solve_batch(batch, tolerance))

    def solve(starts: Array) -> Array:
        # One `vmap` over the whole grid would wait for its slowest trajectory, and leave cores idle.
        with ThreadPoolExecutor(CORES) as pool:
            return np.concatenate(list(pool.map(work, in_batches(starts, option.batch))))[: len(starts)]

    return solve


def compare(bench: Bench) -> list[Row]:
    options = [Option(batch) for batch in ((64,) if bench.quick else (64, 16, 256, 1024))]
    peer = f"Diffrax {diffrax.__version__}, JAX {jax.__version__}"
    return [at_equal_error(bench, peer, find_truth(bench, solve_exactly), solver, options)]
