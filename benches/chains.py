"""Measures how the cost of a system grows with its size, on `cpu`. Needs Unix, and nothing but a binary:

    python benches/chains.py [BINARY] [WORD ...]

Words choose systems by their names. `step` chooses the steps of a chain of 50 masses and one of 500,
with named settings. The others are whole commands with default settings.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

REPEATS = 5
STRETCH = "(if(i < N, x[i + 1], 0) - if(i > 0, x[i], 0))"
AROUND = "(x[mod(i, N) + 1] - x[i])"


def masses(potential: str) -> str:
    return f"""
        system.coordinates = ["x[1..N]"]
        system.kinetic = "sum(x[i]'^2/2 for i in 1..N)"
        system.potential = "{potential}"
        initial."x[i in 1..N]" = "a*sin(6*pi*i/(N + 1))"
    """


CHAIN = masses(f"sum({STRETCH}^2/2 for i in 0..N)")
LORENZ_96 = """
    system.rates."x[i in 1..N]" = "(x[mod(i, N) + 1] - x[mod(i - 3, N) + 1])*x[mod(i - 2, N) + 1] - x[i] + 8"
    initial."x[i in 1..N]" = "8 + a*sin(i^2)"
"""
KURAMOTO = """
    system.rates."x[i in 1..N]" = "i/N - 0.5 + 2*(S*cos(x[i]) - C*sin(x[i]))"
    define = { S = "sum(sin(x[j]) for j in 1..N)/N", C = "sum(cos(x[j]) for j in 1..N)/N" }
    initial."x[i in 1..N]" = "3*a*sin(i^2)"
"""
PARTICLES = """
    system.coordinates = ["x[1..N]", "y[1..N]"]
    system.gravity = [0, -0.01]
    system.particles = [{ for = "i in 1..N", mass = 1, position = ["x[i]", "y[i]"] }]
    system.potential = "sum((hypot(x[i] - x[i - 1], y[i] - y[i - 1]) - 1)^2 for i in 2..N)"
    initial = { "x[i in 1..N]" = "i", "y[i in 1..N]" = "0.1*a*sin(i)" }
"""
LATTICE = masses(
    "sum((x[i] - if(mod(i, 20) > 0, x[i + 1], 0))^2/2"
    " + (x[i] - if(i + 20 <= N, x[i + 20], 0))^2/2 for i in 1..N)"
)
# Each system, and its N.
SYSTEMS = {
    "chain of 500 masses": (CHAIN, 500),
    "FPUT chain of 500": (masses(f"sum({STRETCH}^2/2 + {STRETCH}^3/12 for i in 0..N)"), 500),
    "ring of 500 pendulums": (masses(f"sum({AROUND}^2/2 - cos(x[i]) for i in 1..N)"), 500),
    "lattice of 20 x 25": (LATTICE, 500),
    "250 particles on springs": (PARTICLES, 250),
    "Lorenz-96 of 1,000": (LORENZ_96, 1000),
    "Kuramoto of 1,000": (KURAMOTO, 1000),
    "spectrum of Lorenz-96 of 40": (LORENZ_96 + "chaos.lyapunov = 'all'", 40),
    "spectrum of Lorenz-96 of 98": (LORENZ_96 + "chaos.lyapunov = 'all'", 98),
}


def summary(
    binary: str, system: str, size: int, solver: str, *flags: str
) -> tuple[Any, resource.struct_rusage]:
    """The summary of a run of eight trajectories, and what the run used."""
    inputs = f"parameters = {{ N = {size}, a = {{ from = 0.5, to = 1, points = 8 }} }}"
    Path("study.toml").write_text(f"{system}\n{inputs}\nsolver = {{ {solver} }}\n")
    line = [binary, "run", "study.toml", "--device", "cpu", "-o", "out.json", *flags]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("the run failed")
    return json.loads(Path("out.json").read_text()), usage


def nanoseconds_per_step(binary: str, size: int, solver: str) -> float:
    """The least of several runs, each of about the same work."""
    solver += f", until = {400_000 // size}"
    runs = [summary(binary, CHAIN, size, solver, "--threads", "1")[0] for _ in range(REPEATS)]
    return float(min(1e9 * run["seconds"]["integrate"] / run["steps"] for run in runs))


def compare_steps(binary: str) -> None:
    adaptive = "rtol = 1e-5, atol = 1e-5, max_dt = 0.1, max_steps = 1000000"
    for method, steps in [("rk4", "dt = 0.1"), ("tsit5", adaptive)]:
        for precision in ["f32", "f64"]:
            solver = f"method = '{method}', precision = '{precision}', {steps}"
            short = nanoseconds_per_step(binary, 50, solver)
            long = nanoseconds_per_step(binary, 500, solver)
            times = f"{short:.0f} ns for 50 masses, {long:.0f} ns for 500"
            print(f"a step of {method} in {precision}: {times}, {long / short:.1f} times", flush=True)


def whole_command(binary: str, system: str, size: int) -> str:
    run, usage = summary(binary, system, size, "until = 5")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    parts = ", ".join(
        f"{part} {run['seconds'][part]:.2f}" for part in ("pilot", "derive", "compile", "check")
    )
    return f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {megabytes:.0f} MB ({parts})"


def main() -> None:
    name, *words = sys.argv[1:] or ["lagrangia"]
    binary = os.path.abspath(shutil.which(name) or sys.exit(f"there is no program {name}"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not words or "step" in words:
            compare_steps(binary)
        for case, (system, size) in SYSTEMS.items():
            if not words or any(word in case for word in words):
                print(f"{case}: {whole_command(binary, system, size)}", flush=True)


if __name__ == "__main__":
    main()
