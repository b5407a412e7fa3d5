"""Measures a large map against matplotlib, and the memory and the PDF of a large section. Needs Unix:

    python benches/figures.py [BINARY] [map] [section]

`map` needs matplotlib and this package. Both sides go from the results in memory to the bytes of a PNG with
axes and a colour bar, in which each cell is a pixel.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

REPEATS = 5
SIDE = 2048
SECTION = """
    system.map = { p = "p + K*sin(x)", x = "x + p + K*sin(x)" }
    parameters.K = 0.97
    initial = { x = { uniform = [-3.14159, 3.14159] }, p = { uniform = [-3.14159, 3.14159] } }
    ensemble.samples = 100_000
    solver = { until = 1000, precision = "f64" }
    events.next = { every = 1, record = 1000 }
    plot = { kind = "section", x = "wrap(x)", y = "wrap(p)", width = "120 mm" }
"""


def least_seconds(work: Callable[[], object]) -> float:
    durations = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        durations.append(time.perf_counter() - began)
    return min(durations)


def compare_maps() -> None:
    import matplotlib
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    import lagrangia as lg

    starts = lg.grid(-3.1, 3.1, SIDE)
    solver = {"until": 5, "dt": 0.02}
    study = lg.Study("double-pendulum", initial={"theta1": starts, "theta2": starts}, solver=solver)
    solution = study.run(device="cpu", progress=False)
    cells = solution["flip_time"].reshape(SIDE, SIDE).T

    def by_matplotlib() -> None:
        figure = Figure(figsize=(12.5, 11.5), dpi=200)
        ax = figure.add_axes((0.08, 0.08, SIDE / 2500, SIDE / 2300))
        image = ax.imshow(
            cells, origin="lower", extent=(-3.1, 3.1, -3.1, 3.1), norm=LogNorm(), interpolation="nearest"
        )
        ax.set(xlabel="theta1", ylabel="theta2", title="Time until a double pendulum flips")
        figure.colorbar(image, cax=figure.add_axes((0.92, 0.08, 0.02, SIDE / 2300)), label="flip time")
        figure.savefig(io.BytesIO(), format="png")

    ours, theirs = least_seconds(solution.plot), least_seconds(by_matplotlib)
    peer = f"matplotlib {matplotlib.__version__}"
    print(f"a map of {SIDE} x {SIDE}: {ours:.2f} s, and {theirs:.2f} s by {peer}: {ours / theirs:.2f}")


def measure_section(binary: str) -> None:
    Path("section.toml").write_text(SECTION)
    began = time.perf_counter()
    line = [binary, "run", "section.toml", "--device", "cpu", "-o", "section.pdf"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("the run failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    size = Path("section.pdf").stat().st_size / 1e6
    seconds = time.perf_counter() - began
    print(f"a section of 100 million points: {seconds:.1f} s, {megabytes:.0f} MB, and a PDF of {size:.2f} MB")


def main() -> None:
    name, *words = sys.argv[1:] or ["lagrangia"]
    binary = os.path.abspath(shutil.which(name) or sys.exit(f"there is no program {name}"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child's peak memory begins at its parent's, so this comes first.
        if not words or "section" in words:
            measure_section(binary)
        if not words or "map" in words:
            compare_maps()


if __name__ == "__main__":
    main()
