"""Measures studies that are large in one way each, on `cpu`. Needs Unix, and nothing but a binary:

    python benches/costs.py [BINARY] [WORD ...]

Words choose cases by their names. `lg.values` is measured if the package is installed. A case is
stopped at 8 GB or after 10 minutes of CPU time.
"""

import importlib.util
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

OSCILLATOR = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"\n"
FIXED = "[parameters]\nk = 1\n"
MILLION = 10**6
FROM_PYTHON = """
import time, numpy, lagrangia as lg
numbers = numpy.random.default_rng(0).random(10**6)
began = time.perf_counter()
study = lg.Study(system={"rates": {"x": "-x"}}, initial={"x": lg.values(numbers)}, solver={"until": 0.001})
built = time.perf_counter()
study.run(device="cpu", progress=False)
ended = time.perf_counter()
print(f"lg.values of a million numbers: {built - began:.2f} s to build, {ended - built:.2f} s to run")
"""

Study = Iterator[str]


def starts(points: int) -> str:
    return f"[initial]\nx = {{ from = 0.5, to = 1, points = {points} }}\n"


def array(numbers: Iterable[float]) -> Study:
    yield "["
    yield from (f"{number!r}, " for number in numbers)
    yield "]"


def inline_list() -> Study:
    yield OSCILLATOR + FIXED + "[solver]\nuntil = 0.001\n[initial]\nx.values = "
    yield from array(0.5 + k * 0.618033988749895 % 1 for k in range(MILLION))


def inline_signal() -> Study:
    yield (
        OSCILLATOR
        + "forces = { x = 'F' }\n"
        + FIXED
        + starts(8)
        + "[solver]\nuntil = 1\n[signals.F]\ntimes = "
    )
    yield from array(range(MILLION // 2))
    yield "\nvalues = "
    yield from array(k * 0.618033988749895 % 1 for k in range(MILLION // 2))


def path(solver: str) -> Study:
    yield (
        OSCILLATOR + FIXED + starts(16) + f"[solver]\nuntil = 4000\n{solver}\n[output]\nsave_every = 0.001\n"
    )
    yield "[[plot]]\nkind = 'path'\ny = 'x'\n"


def maps(count: int, samples: int) -> Study:
    yield OSCILLATOR + "[parameters]\nk = { from = 1, to = 2, points = 2048 }\n" + starts(2048)
    yield "x_dot = { uniform = [0, 1] }\n" + f"[ensemble]\nsamples = {samples}\n" if samples > 1 else ""
    yield "[solver]\nuntil = 0.01\n[measure]\n"
    yield from (f"m{k} = 'x + {k}*k'\n" for k in range(count))
    yield from (f"[[plot]]\nkind = 'map'\ncolor = 'm{k}'\n" for k in range(count))


def measures(count: int) -> Study:
    yield OSCILLATOR + FIXED + starts(1000) + "[solver]\nuntil = 1\n[measure]\n"
    yield from (f"m{k} = '{k + 1}*(x - 0.4)'\n" for k in range(count))


def events(count: int, spacing: float) -> Study:
    """Levels from 0 upwards. The motion crosses those below about 1."""
    yield OSCILLATOR + FIXED + starts(1000) + "[solver]\nuntil = 5\nmax_dt = 0.125\n"
    yield from (f"[events.e{k}]\ncrossing = 'x - {k * spacing}'\n" for k in range(count))


CASES: dict[str, tuple[Callable[[], Study], str]] = {
    "list of a million numbers": (inline_list, ""),
    "signal of a million numbers": (inline_signal, ""),
    "path of 16 x 4 million rows": (partial(path, ""), "out.png"),
    "path of 16 x 4 million rows and steps": (partial(path, "method = 'rk4'\ndt = 0.001"), "out.png"),
    "maps, twenty of 2048 x 2048": (partial(maps, 20, 1), "out.png"),
    "map of 2048 x 2048 with 4 samples": (partial(maps, 1, 4), "out.png"),
    "measures, 10,000 on 1,000 trajectories": (partial(measures, 10_000), ""),
    **{f"events, {count} with 10 hit": (partial(events, count, 0.1), "") for count in (250, 500, 1000)},
    **{f"events, {count} with all hit": (partial(events, count, 1 / count), "") for count in (125, 250)},
}


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (600, 600))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))


def measure(binary: str, study: Study, picture: str) -> str:
    # A child's peak memory starts at this process's, so the study is never held whole.
    with open("study.toml", "w") as file:
        file.writelines(study)
    line = [
        binary,
        "run",
        "study.toml",
        "--device",
        "cpu",
        "-o",
        "out.json",
        *(["-o", picture] if picture else []),
    ]
    began = time.perf_counter()
    with (
        open("stderr.txt", "w") as stderr,
        subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=stderr, preexec_fn=confine) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu = usage.ru_utime + usage.ru_stime
    cost = f"{time.perf_counter() - began:.2f} s, {cpu:.2f} s of CPU, {megabytes:.0f} MB"
    if status != 0:
        return f"FAILED after {cost}: {Path('stderr.txt').read_text()[:100].strip()}"
    with open("out.json") as summary:
        head = summary.read(10_000)
    seconds, _ = json.JSONDecoder().raw_decode(head.partition('"seconds": ')[2])
    return f"{cost} ({', '.join(f'{part} {seconds[part]:.2f}' for part in ('pilot', 'integrate', 'check'))})"


def main() -> None:
    name, *words = sys.argv[1:] or ["lagrangia"]
    binary = os.path.abspath(shutil.which(name) or sys.exit(f"there is no program {name}"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for case, (study, picture) in CASES.items():
            if not words or any(word in case for word in words):
                print(f"{case}: {measure(binary, study(), picture)}", flush=True)
        if (not words or "list" in words) and importlib.util.find_spec("lagrangia"):
            subprocess.run([sys.executable, "-c", FROM_PYTHON], check=True)


if __name__ == "__main__":
    main()
