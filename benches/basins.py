"""Times 512 x 512 maps of basins against the same runs without `[attractors]`, on `cpu`:

python benches/basins.py [BINARY] [POINTS]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

REPEATS = 3


class Case(NamedTuple):
    name: str
    # The study without its starts, its plot and its attractors.
    study: str
    starts: dict[str, tuple[float, float]]
    attractors: str


CASES = [
    Case(
        "Duffing, five cycles",
        """[system]
coordinates = ["x"]
lagrangian = "x'^2/2 - x^4/4"
forces = { x = "0.2*cos(t) - 0.08*x'" }
[solver]
method = "rk4"
dt = "2*pi/100"
until = "300*2*pi"
""",
        {"x": (-1, 1), "x_dot": (-0.5, 1)},
        'after = "200*2*pi"\nevery = "2*pi"',
    ),
    Case(
        "Magnetic pendulum, three points",
        """[system]
coordinates = ["x", "y"]
kinetic = "(x'^2 + y'^2)/2"
potential = "(x^2 + y^2)/4 - sum(1/sqrt(distance2(i) + 1/16) for i in 1..3)"
dissipation = "0.1*(x'^2 + y'^2)"
[define]
"distance2(i)" = "(x - cos(2*pi*i/3))^2 + (y - sin(2*pi*i/3))^2"
[solver]
until = 150
""",
        {"x": (-3, 3), "y": (-3, 3)},
        "after = 100",
    ),
    Case(
        "Pendulum under a torque, a cycle and a point",
        """[system]
coordinates = ["theta"]
lagrangian = "theta'^2/2 + cos(theta)"
forces = { theta = "0.5 - 0.1*theta'" }
[solver]
method = "rk4"
dt = 0.05
until = 600
""",
        {"theta": (-2.6, 3.6), "theta_dot": (-10, 10)},
        "after = 400",
    ),
    Case(
        "Henon map, two chaotic attractors",
        """[system]
map = { x = "1 - 1.08*x^2 + y", y = "0.3*x" }
[solver]
until = 20000
""",
        {"x": (-1.5, 1.5), "y": (-0.5, 0.5)},
        "after = 10000",
    ),
]


def best_seconds(binary: str, study: str, folder: Path) -> float:
    (folder / "study.toml").write_text(study)
    outputs = ["-o", "out.parquet", "-o", "out.png", "-o", "out.json"]
    seconds = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        command = [binary, "run", "study.toml", "--device", "cpu", *outputs]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve()) if len(sys.argv) > 1 else "lagrangia"
    points = int(sys.argv[2]) if len(sys.argv) > 2 else 512
    print("| Study | Plain, s | With attractors, s | Of that the search, s | Ratio | Found | Unsettled |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for case in CASES:
        study = case.study + "[initial]\n"
        for name, (low, high) in case.starts.items():
            study += f"{name} = {{ from = {low}, to = {high}, points = {points} }}\n"
        study += '[[plot]]\nkind = "map"\n'
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            plain = best_seconds(binary, f'{study}color = "{next(iter(case.starts))}"\n', folder)
            full = best_seconds(
                binary, f'{study}color = "attractor"\n[attractors]\n{case.attractors}\n', folder
            )
            summary = json.loads((folder / "out.json").read_text())
        found = summary["attractors"]
        print(
            f"| {case.name} | {plain:.2f} | {full:.2f} | {summary['seconds']['attractors']:.2f} "
            f"| {full / plain:.2f} | {found['count']} | {found['unsettled']} |"
        )


if __name__ == "__main__":
    main()
