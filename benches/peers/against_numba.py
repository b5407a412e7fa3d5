"""RK4 in f32 under Numba's `prange` and `fastmath`, with the equations of `baselines/double_pendulum.c`.

There are two kernels. The plain one is what most people would write, and calls the library's sine, which
keeps it scalar. The vectorised one has the C's polynomial sine, and steps a block of pendulums at a time.
"""

import math
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from common import HERE, STATE, Array, Bench, G, Row, agreement, pendulum_starts, per_second

STUDY = HERE.parent / "baselines/double_pendulum.toml"
STEPS, CHECKED_STEPS, BLOCK = 1000, 250, 64

# Every constant is wrapped, because a bare literal promotes its expression to f64.
f32 = np.float32
DT = 0.001
State = tuple[f32, f32, f32, f32]
Function = TypeVar("Function", bound=Callable[..., Any])

# Python's error model would test each divisor for zero, which prevents vectorising.
jit: Any = partial(numba.njit, fastmath=True, error_model="numpy")


def inline(function: Function) -> Function:
    # No wrapper for Python, whose conversions to f64 would trip `require_f32`.
    return cast(Function, jit(function, forceinline=True, no_cpython_wrapper=True))


def parallel(function: Function) -> Function:
    return cast(Function, jit(function, parallel=True))


def library_sin_cos(x: f32) -> tuple[Any, Any]:
    return math.sin(x), math.cos(x)


def polynomial_sin_cos(x: f32) -> tuple[Any, Any]:
    half_turns = np.rint(x * f32(0.318309886))
    r = x - half_turns * f32(3.140625) - half_turns * f32(9.67653590e-4)
    z = r * r
    s = f32(-1.666665702e-1) + z * (f32(8.333015420e-3) + z * (f32(-1.980647910e-4) + z * f32(2.59975202e-6)))
    c = f32(-4.999993176e-1) + z * (f32(4.166397364e-2) + z * (f32(-1.385579806e-3) + z * f32(2.31912722e-5)))
    s, c = r + r * z * s, f32(1) + z * c
    half = half_turns * f32(0.5)
    sign = f32(1) if np.rint(half) == half else f32(-1)
    return sign * s, sign * c


def stepper(sin_cos: Any) -> Any:
    @inline
    def rates(y: State) -> State:
        a, b, u, v = y
        (sa, ca), (sb, cb) = sin_cos(a), sin_cos(b)
        s, c = sa * cb - ca * sb, ca * cb + sa * sb
        fa, fb = -s * (v * v) - f32(2 * G) * sa, s * (u * u) - f32(G) * sb
        du = (fa - c * fb) / (f32(2) - c * c)
        return u, v, du, fb - c * du

    @inline
    def moved(y: State, h: f32, k: State) -> State:
        return y[0] + h * k[0], y[1] + h * k[1], y[2] + h * k[2], y[3] + h * k[3]

    @inline
    def step(y: State) -> Any:
        k1 = rates(y)
        k2 = rates(moved(y, f32(DT / 2), k1))
        k3 = rates(moved(y, f32(DT / 2), k2))
        k4 = rates(moved(y, f32(DT), k3))
        return moved(y, f32(DT / 6), moved(moved(moved(k1, f32(2), k2), f32(2), k3), f32(1), k4))

    return step


plain_step, vector_step = stepper(inline(library_sin_cos)), stepper(inline(polynomial_sin_cos))


@parallel
def plain(starts: Array, steps: int) -> Array:
    ends = np.empty_like(starts)
    for i in numba.prange(len(starts)):
        y = starts[i, 0], starts[i, 1], starts[i, 2], starts[i, 3]
        for _ in range(steps):
            y = plain_step(y)
        ends[i, 0], ends[i, 1], ends[i, 2], ends[i, 3] = y
    return ends


@parallel
def vectorised(starts: Array, steps: int) -> Array:
    ends = np.empty_like(starts)
    for block in numba.prange(len(starts) // BLOCK):
        rows = slice(block * BLOCK, (block + 1) * BLOCK)
        y = starts[rows].T.copy()
        a, b, u, v = y[0], y[1], y[2], y[3]
        for _ in range(steps):
            for i in range(BLOCK):
                a[i], b[i], u[i], v[i] = vector_step((a[i], b[i], u[i], v[i]))
        ends[rows] = y.T
    return ends


def require_f32(step: Any) -> None:
    step.compile("(UniTuple(float32, 4),)")
    if any(re.search(r"\bfpext\b|= f\w+ [a-z ]*double", code) for code in step.inspect_llvm().values()):
        sys.exit("Numba promoted part of the step to f64.")


def compare(bench: Bench) -> list[Row]:
    grid, starts, until = bench.grid("a", "b"), pendulum_starts(bench, STUDY).astype(f32), CHECKED_STEPS * DT
    require_f32(plain_step)
    require_f32(vector_step)
    expected = bench.columns(STUDY, [*grid, f"solver.until={until}"], STATE)
    kernels = {"plain": plain, "vectorised": vectorised}
    checks = [agreement(expected, kernel(starts, CHECKED_STEPS), 1e-3, until) for kernel in kernels.values()]
    ours, *theirs = bench.take_turns(
        lambda: bench.rate(STUDY, grid, "steps"),
        *(partial(per_second, len(starts) * STEPS, partial(k, starts, STEPS)) for k in kernels.values()),
    )
    return [
        Row(f"Numba {numba.__version__}", f"f32, {name}", "steps/s", ours, rate, check)
        for name, rate, check in zip(kernels, theirs, checks, strict=True)
    ]
