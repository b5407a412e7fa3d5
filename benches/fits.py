"""Measures how often a fit's errors cover the truth, and how its time grows with the recording, on `cpu`.

    python benches/fits.py [BINARY] [coverage] [length]

It needs nothing but a binary. The recordings are of a damped pendulum, integrated here by another method.
"""

import json
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

STUDY = """
    system.coordinates = ["x"]
    system.lagrangian = "x'^2/2 + 9.81/l*cos(x)"
    system.dissipation = "c*x'^2/2"
    parameters = { l = 1.5, c = 0.5 }
    fit = { data = "data.csv", observe = { angle = "x" }, unknown = { l = [0.1, 2], c = [0, 1] } }
"""
LENGTH = 0.75
RATE = 30
NOISE = 0.02
RECORDINGS = 200
REPEATS = 3


def angles(damping: float, seconds: float) -> list[float]:
    """By Verlet's method, with the damping applied exactly between its halves."""
    steps = 200
    step = 1 / (RATE * steps)
    decay = math.exp(-damping * step / 2)
    angle = 1.0
    speed = 0.4
    path = []
    for _ in range(round(RATE * seconds) + 1):
        path.append(angle)
        for _ in range(steps):
            speed = decay * speed - step / 2 * 9.81 / LENGTH * math.sin(angle)
            angle += step * speed
            speed = decay * (speed - step / 2 * 9.81 / LENGTH * math.sin(angle))
    return path


def record(path: list[float], seed: int) -> None:
    noise = random.Random(seed)
    rows = (f"{row / RATE:.6f},{angle + noise.gauss(0, NOISE):.5f}\n" for row, angle in enumerate(path))
    Path("data.csv").write_text("t,angle\n" + "".join(rows))


def fit(binary: str) -> Any:
    line = [binary, "run", "study.toml", "--device", "cpu", "-o", "out.json"]
    subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return json.loads(Path("out.json").read_text())["fit"]


def coverage(binary: str) -> None:
    truth = {"l": LENGTH, "c": 0.12}
    path = angles(truth["c"], 10)
    covered = dict.fromkeys(truth, 0)
    widened = 0
    for seed in range(RECORDINGS):
        record(path, seed)
        found = fit(binary)
        widened += found["widening"] > 1
        for name, value in truth.items():
            covered[name] += (
                abs(found["parameters"][name]["value"] - value) <= found["parameters"][name]["error"]
            )
    for name, count in covered.items():
        print(f"one error covers {name} in {100 * count / RECORDINGS:g} of 100, over {RECORDINGS} recordings")
    print(f"{widened} of them were wrongly said to have correlated residuals", flush=True)


def length(binary: str) -> None:
    """The damping is such that each recording ends at the same amplitude."""
    before = None
    for seconds in [20, 200, 2000, 20_000]:
        record(angles(2.4 / seconds, seconds), 0)
        durations = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            fit(binary)
            durations.append(time.perf_counter() - began)
        ratio = f", {min(durations) / before:.1f} times the last" if before else ""
        print(f"{RATE * seconds + 1:,} rows: {min(durations):.2f} s{ratio}", flush=True)
        before = min(durations)


def main() -> None:
    name, *words = sys.argv[1:] or ["lagrangia"]
    binary = os.path.abspath(shutil.which(name) or sys.exit(f"there is no program {name}"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("study.toml").write_text(STUDY)
        for measure in [coverage, length]:
            if not words or measure.__name__ in words:
                measure(binary)


if __name__ == "__main__":
    main()
