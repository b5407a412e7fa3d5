"""Counts the Lorenz orbits that one run finds, of the 111,011 of up to twenty loops (Viswanath 2003).

It needs only NumPy. It fails if the run passes its time limit, or if two orbits have the same word.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import CORES, HERE
from lorenz_words import STUDY, expected, necklaces, read_periods


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    binary = HERE.parents[1] / "target/release/lagrangia"
    parser.add_argument("--lagrangia", type=Path, default=binary, metavar="PATH", help="the binary")
    parser.add_argument("--device", default="cpu", help="as for `lagrangia run`")
    parser.add_argument("--up-to", type=int, default=20, help="the most loops")
    parser.add_argument("--points", type=int, default=16, help="the trajectories that give the seeds")
    parser.add_argument("--until", type=float, default=1000, help="the length of each")
    parser.add_argument("--seconds", type=float, default=600, help="the time limit")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "out.csv"
        command = [str(arguments.lagrangia), "run", str(STUDY), "--device", arguments.device]
        command += ["-o", str(table), f"--set=orbits.up_to={arguments.up_to}"]
        command += [f"--set=initial.x.points={arguments.points}", f"--set=solver.until={arguments.until}"]
        began = time.perf_counter()
        try:
            subprocess.run(command, stdout=subprocess.DEVNULL, timeout=arguments.seconds, check=True)
        except subprocess.TimeoutExpired:
            sys.exit(f"The run took more than {arguments.seconds:g} s. Lower --points or --until.")
        seconds = time.perf_counter() - began
        words = read_periods(table)

    found = Counter(map(len, words))
    print("| Loops | Found | Of |\n| --- | --- | --- |")
    for length in range(2, arguments.up_to + 1):
        print(f"| {length} | {found[length]:,} | {necklaces(length):,} |")
    total = expected(arguments.up_to)
    print(f"\n{len(words):,} of {total:,} ({len(words) / total:.2%}), in {seconds:.1f} s on {CORES} cores.")
    print("No orbit is listed twice.")


if __name__ == "__main__":
    main()
