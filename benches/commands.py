"""Times whole commands and Python calls on `cpu`. Needs Unix, and the package installed: `pip install .`.

Each figure is the best of several turns, which the two sides of a ratio take alternately.
`--billion` adds a run of that many trajectories.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lagrangia as lg

PENDULUM = str(Path(__file__).resolve().parent / "baselines/double_pendulum.toml")
ONE_STEP = "solver.until=0.001"
SINGLE = ("initial.a=1", "initial.b=1")
TURNS = 5


class Run(NamedTuple):
    seconds: float
    megabytes: float
    summary: dict[str, Any]

    @property
    def speed(self) -> float:
        return float(self.summary["steps"] / self.summary["seconds"]["integrate"])


def run(*settings: str, study: str = PENDULUM, flags: str = "") -> Run:
    line = [os.environ.get("LAGRANGIA", "lagrangia"), "run", study, "--device", "cpu", "-o", "out.json"]
    line += flags.split() + [part for setting in settings for part in ("--set", setting)]
    began = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(line)}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(time.perf_counter() - began, megabytes, json.loads(Path("out.json").read_text()))


def best(*contenders: Callable[[], Run], turns: int = TURNS) -> list[Run]:
    rounds = [[contender() for contender in contenders] for _ in range(turns)]
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]


def grid(a: int, b: int) -> tuple[str, str]:
    return f"initial.a.points={a}", f"initial.b.points={b}"


def speeds() -> None:
    small, large, tangent = best(run, lambda: run(*grid(5120, 512)), lambda: run("chaos.lyapunov=1"), turns=3)
    print(f"ten times the trajectories: {large.seconds / small.seconds:.1f} times the time")
    print(f"the largest exponent: {small.speed / tangent.speed:.2f} times the plain run")
    flips, whole = best(
        lambda: run(study="double-pendulum"),
        lambda: run("events.flip.when=abs(theta1) > 1e6 or abs(theta2) > 1e6", study="double-pendulum"),
        turns=3,
    )
    print(f"flip map: {flips.seconds:.1f} s, at {flips.speed / whole.speed:.2f} of the speed without stops")


def host_work() -> None:
    draws = ("initial.a={ normal = [0, 1] }", "initial.b={ uniform = [0, 1] }", "ensemble.samples=1000000")
    np.savetxt("starts.csv", np.random.default_rng(0).random((10**6, 2)), "%.17g", ",", header="a,b")
    single, drawn, tabled = best(
        lambda: run(ONE_STEP, *SINGLE),
        lambda: run(ONE_STEP, *draws),
        lambda: run(ONE_STEP, f"ensemble.table={Path.cwd()}/starts.csv"),
    )
    print(f"one step of one trajectory: {single.seconds:.3f} s")
    print(f"a million random starts add {drawn.seconds - single.seconds:.2f} s")
    print(f"a million rows of CSV add {tabled.seconds - single.seconds:.2f} s")


def streaming() -> None:
    cases = [(1000, "-o out.csv"), (1000, "-o out.parquet"), (10_000, ""), (10_000, "-o out.parquet")]
    for rows, flags in cases + [(100_000, "")] * ("--billion" in sys.argv):
        done = run(ONE_STEP, *grid(rows, 10_000), flags=flags)
        count = done.summary["trajectories"]
        rate = f"{count / done.seconds / 1e6:.1f} million a second"
        print(f"{count:.0e} trajectories {flags}: {done.seconds:.1f} s, {rate}, {done.megabytes:.0f} MB")


def python() -> None:
    model, angles = lg.Study(PENDULUM, solver={"until": 0.001}).compile(device="cpu"), np.linspace(0, 1, 1000)
    calls = timeit.repeat(lambda: model(a=angles, b=angles)["a"], number=1, repeat=1000)
    print(f"a model's call, with one step of 1,000 trajectories: {1e3 * statistics.median(calls):.2f} ms")

    def in_memory() -> Run:
        began = time.perf_counter()
        lg.Study(PENDULUM, initial={"a": lg.grid(-3, 3, 2048)}).run(device="cpu")["a"]
        return Run(time.perf_counter() - began, 0, {})

    kept, typed = best(in_memory, lambda: run(*grid(2048, 512)))
    print(f"a million trajectories from Python: {kept.seconds / typed.seconds:.2f} times the command's time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child's peak memory starts at this process's, so that comes while this is small.
        for part in (streaming, speeds, host_work, python):
            part()
