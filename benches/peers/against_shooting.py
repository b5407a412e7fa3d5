"""All 224 Lorenz orbits of up to ten loops, against Newton's method on SciPy's DOP853, from the same hits.

SciPy shoots from every hit of a near return, with the variational equations, and takes the closest returns
first. It skips those that shadow an orbit that it has, and works to a loose tolerance until it is close.

Lagrangia is charged for its whole command. SciPy is given the hits, and stops as soon as it has every orbit.
If its time runs out first, it is counted as having finished then, so the ratio is a lower bound.
"""

import multiprocessing
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from scipy.integrate import solve_ivp

from common import CORES, Array, Bench, Row, note
from lorenz_words import STUDY, expected, is_aperiodic, read_hits, read_periods, word_of

TIME_LIMIT = 1800.0
RHO = 28.0
BETA = 8 / 3
LEVEL = 27.0
# The tolerance of steps, and the residual at which Newton's method has done with it.
STAGES = ((1e-6, 1e-3), (1e-12, 1e-10))
MAX_ITERATIONS = 8
PERIODS_AGREE = 1e-9
# Hits are near each other within this, which is about a tenth of the section's width.
NEAR = 1.5
BATCH = 8 * CORES


@dataclass(frozen=True)
class Orbit:
    hits: Array
    period: float


def rates(_t: float, state: Any) -> list[float]:
    """The motion, and its derivatives by the starting x and y."""
    x, y, z, a, b, c, d, e, f = state.tolist()
    lift = RHO - z
    return [
        *(10 * (y - x), x * lift - y, x * y - BETA * z),
        *(10 * (b - a), a * lift - b - x * c, a * y + x * b - BETA * c),
        *(10 * (e - d), d * lift - e - x * f, d * y + x * e - BETA * f),
    ]


class Section:
    """An event of `solve_ivp`, which is blind to the crossing that a leg starts on."""

    terminal = True
    direction = -1

    def __call__(self, t: float, state: Any) -> float:
        return float(state[2] - LEVEL) if t > 0.01 else -1.0


def next_hit(hit: Array, tolerance: float) -> tuple[Array, Array, float] | None:
    """The next hit, its derivatives by this one, and the time between them."""
    start = [hit[0], hit[1], LEVEL, 1, 0, 0, 0, 1, 0]
    leg = solve_ivp(rates, (0, 4), start, "DOP853", events=Section(), rtol=tolerance, atol=tolerance)
    if leg.status != 1:
        return None
    end = leg.y[:, -1]
    velocity = np.array(rates(0, end)[:3])
    tangents = end[3:].reshape(2, 3).T
    jacobian = tangents[:2] - np.outer(velocity[:2], tangents[2]) / velocity[2]
    return end[:2], jacobian, float(leg.t[-1])


def shoot(hits: Array) -> Orbit | None:
    """Newton's method by multiple shooting."""
    count = len(hits)
    period = 0.0
    for tolerance, goal in STAGES:
        for _ in range(MAX_ITERATIONS):
            matrix = -np.roll(np.eye(2 * count), 2, axis=1)
            residual = -np.roll(hits, -1, axis=0)
            period = 0.0
            for k, hit in enumerate(hits):
                leg = next_hit(hit, tolerance)
                if leg is None:
                    return None
                residual[k] += leg[0]
                matrix[2 * k : 2 * k + 2, 2 * k : 2 * k + 2] += leg[1]
                period += leg[2]
            step = np.linalg.solve(matrix, residual.ravel()).reshape(count, 2)
            if not np.abs(step).max() < 10 * NEAR:
                return None
            hits = hits - step
            if np.abs(residual).max() < goal:
                break
        else:
            return None
    return Orbit(hits, period)


class NearReturns:
    """The stretches of one length, from the one that comes nearest to closing."""

    def __init__(self, chains: list[Array], length: int) -> None:
        windows = [np.lib.stride_tricks.sliding_window_view(chain, length + 1, axis=0) for chain in chains]
        stretches = np.concatenate(windows).transpose(0, 2, 1)
        gaps = np.abs(stretches[:, -1] - stretches[:, 0]).max(axis=1)
        order = np.argsort(gaps)
        self.gaps = gaps[order]
        self.stretches = stretches[order, :-1]
        self.is_open = np.ones(len(gaps), dtype=bool)

    def shadowing(self, hits: Array) -> Any:
        """Which stretches stay near a cycle of hits, from any of them on."""
        length = self.stretches.shape[1]
        found = np.zeros(len(self.gaps), dtype=bool)
        if length % len(hits) == 0:
            candidates = np.flatnonzero(self.is_open)
            for shift in range(len(hits)):
                rows = candidates
                for k in range(length):
                    x, y = hits[(k + shift) % len(hits)]
                    rows = rows[np.abs(self.stretches[rows, k, 0] - x) < NEAR]
                    rows = rows[np.abs(self.stretches[rows, k, 1] - y) < NEAR]
                found[rows] = True
        return found


def batches(queues: list[NearReturns]) -> Iterator[list[Array]]:
    """The best stretches that are still open. None in a batch shadows another."""
    while True:
        batch = []
        free = {queue: queue.is_open.copy() for queue in queues}
        for _ in range(BATCH):
            heads = [(queue, int(np.argmax(rows))) for queue, rows in free.items() if rows.any()]
            if not heads:
                break
            queue, row = min(heads, key=lambda head: float(head[0].gaps[head[1]]))
            batch.append(queue.stretches[row])
            free[queue] &= ~queue.shadowing(batch[-1])
            queue.is_open[row] = False
        if not batch:
            return
        yield batch


def search(chains: list[Array], up_to: int) -> tuple[dict[str, float], float, int]:
    """Each word's period, the seconds taken and the stretches tried. Words only keep the score."""
    periods: dict[str, float] = {}
    tried = 0
    with multiprocessing.Pool(CORES) as pool:
        began = time.perf_counter()
        queues = [NearReturns(chains, length) for length in range(2, up_to + 1)]
        for batch in batches(queues):
            for orbit in pool.imap_unordered(shoot, batch):
                tried += 1
                if orbit is not None:
                    for queue in queues:
                        queue.is_open &= ~queue.shadowing(orbit.hits)
                    if is_aperiodic(word := word_of(orbit.hits.tolist())):
                        periods.setdefault(word, orbit.period)
                seconds = time.perf_counter() - began
                if len(periods) == expected(up_to) or seconds > TIME_LIMIT:
                    return periods, seconds, tried
    return periods, time.perf_counter() - began, tried


def compare(bench: Bench) -> list[Row]:
    up_to = 4 if bench.quick else 10
    total = expected(up_to)
    settings = [f"orbits.up_to={up_to}", *(["initial.x.points=2", "solver.until=40"] if bench.quick else [])]
    table = bench.run(STUDY, [*settings, "events.section.record=1000"], "out.csv")
    chains: list[Array] = [np.array(hits) for hits in read_hits(table.with_suffix(".section.csv"), "index")]
    ours = read_periods(table)
    if len(ours) != total:
        sys.exit(f"Lagrangia found {len(ours)} of the {total} orbits.")

    our_times = []
    for _ in range(1 if bench.quick else 3):
        began = time.perf_counter()
        bench.run(STUDY, settings, "out.csv")
        our_times.append(time.perf_counter() - began)
    our_seconds = min(our_times)
    theirs, their_seconds, tried = search(chains, up_to)
    note(f"SciPy tried {tried} near returns among {sum(map(len, chains))} hits")

    difference = max(abs(period / ours[word] - 1) for word, period in theirs.items())
    if not difference <= PERIODS_AGREE:
        sys.exit(f"The periods differ by {difference:.1e}, which is more than {PERIODS_AGREE:.0e}.")
    accuracy = f"{our_seconds:.1f} s against {their_seconds:.1f} s; periods within {difference:.0e}"
    if len(theirs) < total:
        accuracy += f"; SciPy found only {len(theirs)}, so the ratio is a lower bound"
    case = f"{total} Lorenz orbits"
    per_hour = 3600 * total
    peer = f"SciPy {scipy.__version__} DOP853"
    return [Row(peer, case, "orbits/hour", per_hour / our_seconds, per_hour / their_seconds, accuracy)]
