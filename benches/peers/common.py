"""Running Lagrangia, taking turns with a peer, and matching a peer's error."""

import csv
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# The double pendulum of both studies. Arrays of its states have a row for each trajectory.
G = 9.81
STATE = ("a", "b", "a_dot", "b_dot")

ACCURATE_STUDY = HERE / "double_pendulum_f64.toml"
ACCURATE_UNTIL = 5.0
TARGET_ERROR = 1e-11

Array = NDArray[np.floating[Any]]
Solver = Callable[[Array], Array]


@dataclass(frozen=True)
class Row:
    peer: str
    case: str
    unit: str
    ours: float
    theirs: float
    accuracy: str


@dataclass(frozen=True)
class Bench:
    binary: Path
    folder: Path
    urdf: Path | None
    recordings: Path | None
    quick: bool

    def grid(self, *axes: str) -> list[str]:
        """The settings that shrink a study for a quick run."""
        return [f"initial.{axis}.points=16" for axis in axes] if self.quick else []

    def run(self, study: Path, settings: Sequence[str], name: str) -> Path:
        output = self.folder / name
        command = [str(self.binary), "run", str(study), "--device", "cpu", "-o", str(output)]
        command += [f"--set={setting}" for setting in settings]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr}")
        return output

    def columns(self, study: Path, settings: Sequence[str], names: Sequence[str]) -> Array:
        with self.run(study, settings, "out.csv").open(newline="") as file:
            return np.array([[float(row[name]) for name in names] for row in csv.DictReader(file)])

    def rate(self, study: Path, settings: Sequence[str], unit: str) -> float:
        """Lagrangia's `steps` or `trajectories` a second."""
        summary = json.loads(self.run(study, settings, "out.json").read_text())
        if summary["status"]["finished"] != summary["trajectories"]:
            sys.exit(f"Not every trajectory of {study.name} finished: {summary['status']}")
        return float(summary[unit] / summary["seconds"]["integrate"])

    def take_turns(self, *rates: Callable[[], float]) -> list[float]:
        """The best of each rate. Alternating exposes all sides to the same drift in the machine's speed."""
        turns = []
        for _ in range(1 if self.quick else 3):
            turns.append([rate() for rate in rates])
            note("rates: " + "  ".join(f"{rate:,.0f}" for rate in turns[-1]))
        return [max(side) for side in zip(*turns, strict=True)]


def note(text: str) -> None:
    print(f"  {text}", file=sys.stderr)


def per_second(amount: int, work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return amount / (time.perf_counter() - began)


def agreement(ours: Array, theirs: Array, limit: float, until: float) -> str:
    """Ends the run unless both sides computed the same motion."""
    difference = np.abs(ours - theirs).max()
    if not difference <= limit:
        sys.exit(f"The two sides differ by {difference:.1e} at t = {until}, which is more than {limit:.0e}.")
    return f"within {difference:.0e} of each other at t = {until}"


def pendulum_starts(bench: Bench, study: Path) -> Array:
    """Read from Lagrangia, because chaos would amplify a last-bit difference between two grids."""
    angles = bench.columns(study, [*bench.grid("a", "b"), "solver.until=0.001"], ["a_start", "b_start"])
    return np.hstack([angles, np.zeros_like(angles)])


@dataclass(frozen=True)
class Truth:
    """The accurate study's starts, and the true ends of a random sample of them."""

    starts: Array
    sample: NDArray[np.int64]
    ends: Array

    def median_error(self, sampled_ends: Array) -> float:
        if not np.isfinite(sampled_ends).all():
            sys.exit("A trajectory failed, so its error is unknown.")
        return float(np.median(np.abs(sampled_ends - self.ends).max(axis=1)))


@cache
def find_truth(bench: Bench, solve_exactly: Solver) -> Truth:
    starts = pendulum_starts(bench, ACCURATE_STUDY)
    # A sample, since long double is far too slow for the whole grid.
    sample = np.random.default_rng(0).choice(len(starts), 128 if bench.quick else 2048, replace=False)
    return Truth(starts, sample, solve_exactly(starts[sample]))


def search_tolerance(
    name: str, error_at: Callable[[float], float], target: float, first: float = 1e-12
) -> tuple[float, float]:
    """The tolerance whose error comes nearest to the target, and that error."""
    errors: dict[float, float] = {}
    tolerance = first
    for _ in range(8):
        error = errors[tolerance] = error_at(tolerance)
        note(f"{name} at tolerance {tolerance:.3g}: median error {error:.3g}")
        # An error that repeats is a step function of the tolerance, and will come no nearer.
        if abs(error / target - 1) < 0.03 or len(set(errors.values())) < len(errors):
            break
        tolerance *= target / error
    return min(errors.items(), key=lambda tried: abs(math.log(tried[1] / target)))


def at_equal_error(
    bench: Bench, peer: str, truth: Truth, solver: Callable[[float, Any], Solver], options: Sequence[Any]
) -> Row:
    """Times `solver(tolerance, option)`, with its fastest option, against Lagrangia at the same error.

    Lagrangia matches the error that the peer reached, because a Taylor method's comes in steps.
    """
    starts, sample = truth.starts, truth.sample
    tolerance, _ = search_tolerance(
        peer, lambda tried: truth.median_error(solver(tried, options[0])(starts[sample])), TARGET_ERROR
    )

    # Whole rows of the grid, since batches of neighbours waste fewer steps than random ones.
    side = math.isqrt(len(starts))
    trial = starts.reshape(side, side, -1)[8::16].reshape(-1, len(STATE))
    solvers = {option: solver(tolerance, option) for option in options}
    note("trying " + "; ".join(map(str, options)))
    for solve in solvers.values():
        solve(trial[:1])  # Compiles.
    rates = bench.take_turns(*(partial(per_second, len(trial), partial(s, trial)) for s in solvers.values()))
    option = options[int(np.argmax(rates))]
    solve = solvers[option]
    their_error = truth.median_error(solve(starts[sample]))

    def settings(tried: float) -> list[str]:
        return [*bench.grid("a", "b"), f"solver.rtol={tried}", f"solver.atol={tried}"]

    our_tolerance, our_error = search_tolerance(
        "Lagrangia",
        lambda tried: truth.median_error(bench.columns(ACCURATE_STUDY, settings(tried), STATE)[sample]),
        their_error,
    )
    # At eighth order, a quarter more error is worth 3% in speed.
    if not 0.8 < our_error / their_error < 1.25:
        sys.exit(f"No tolerance matched the median error of {peer}, {their_error:.2e}.")

    ours, theirs = bench.take_turns(
        lambda: bench.rate(ACCURATE_STUDY, settings(our_tolerance), "trajectories"),
        lambda: per_second(len(starts), lambda: solve(starts)),
    )
    accuracy = (
        f"median error {our_error:.2e} against {their_error:.2e}, "
        f"at tolerances {our_tolerance:.1e} and {tolerance:.1e}"
    )
    return Row(peer, f"f64, {option}", "trajectories/s", ours, theirs, accuracy)


def in_batches(starts: Array, size: int) -> Array:
    """Indexed by batch, trajectory and component. Copies of the last start fill the last batch."""
    padded = np.pad(starts, ((0, -len(starts) % size), (0, 0)), mode="edge")
    return padded.reshape(-1, size, starts.shape[1])
