"""Times Lagrangia's `cpu` device against peer libraries, each on all cores.

    cargo build --release
    benches/peers/run --urdf ur5_robot.urdf
    benches/peers/run numba heyoka

The two sides take turns, and each keeps its best. Neither is charged for compiling. The ratio is
Lagrangia's rate over the peer's. Each `against_*.py` describes its comparison.

MuJoCo needs a UR5, which is not ours to bundle: robots/ur_description/urdf/ur5_robot.urdf in
https://github.com/Gepetto/example-robot-data, at commit 39aa94379908fa743da90b21dc9e1fb8308f746b.

least_squares needs a folder of recordings, which are not ours either: double-pendulum-1.csv to -6.csv, with
the columns t, angle1 and angle2. They are every fifth sample of Y_id{1} to Y_id{6} in
ParameterEstimation/DoublePendulum/DoublePendulumDataForParameterEstimation.mat of
https://github.com/dynamicslab/MultiArm-Pendulum, at commit e99a7e13fe2adc8fc647321a156b6cb59a48a698.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from common import CORES, HERE, Bench, Row

PEERS = ("numba", "heyoka", "diffrax", "kvaerno", "radau", "sde", "shooting", "least_squares", "mujoco")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers", nargs="*", metavar="PEER", help=f"{', '.join(PEERS)}; all by default")
    parser.add_argument(
        "--lagrangia",
        type=Path,
        default=HERE.parents[1] / "target/release/lagrangia",
        metavar="PATH",
        help="the binary; target/release/lagrangia by default",
    )
    parser.add_argument("--urdf", type=Path, metavar="PATH", help="the UR5, for mujoco")
    parser.add_argument("--recordings", type=Path, metavar="PATH", help="their folder, for least_squares")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, which only test these scripts")
    arguments = parser.parse_args()

    for peer in arguments.peers:
        if peer not in PEERS:
            parser.error(f"no peer is called {peer}; choose from {', '.join(PEERS)}")
    if not arguments.lagrangia.is_file():
        parser.error(f"{arguments.lagrangia} is missing; run `cargo build --release` or give --lagrangia")
    if arguments.urdf and not arguments.urdf.is_file():
        parser.error(f"{arguments.urdf} is missing")
    if not arguments.urdf and "mujoco" in arguments.peers:
        parser.error("mujoco needs --urdf; --help says where to get the file")
    if "least_squares" in arguments.peers and not arguments.recordings:
        parser.error("least_squares needs --recordings; --help says where to get them")
    if not arguments.peers:
        arguments.peers = list(PEERS)
        if not arguments.urdf:
            print("Skipping mujoco, which needs --urdf.", file=sys.stderr)
            arguments.peers.remove("mujoco")
        if not arguments.recordings:
            print("Skipping least_squares, which needs --recordings.", file=sys.stderr)
            arguments.peers.remove("least_squares")
    return arguments


def print_table(rows: list[Row]) -> None:
    lines = [["Peer", "Case", "Unit", "Lagrangia", "Peer", "Ratio", "Accuracy"]]
    for row in rows:
        rates = [f"{row.ours:,.0f}", f"{row.theirs:,.0f}", f"{row.ours / row.theirs:.3g}"]
        lines.append([row.peer, row.case, row.unit, *rates, row.accuracy])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")


def main() -> None:
    arguments = parse_arguments()
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            arguments.lagrangia.resolve(), Path(folder), arguments.urdf, arguments.recordings, arguments.quick
        )
        try:
            for peer in arguments.peers:
                print(f"{peer}, on {CORES} cores", file=sys.stderr)
                rows += importlib.import_module(f"against_{peer}").compare(bench)
        finally:
            # One peer's failure should not lose minutes spent on the others.
            if rows:
                print_table(rows)


if __name__ == "__main__":
    main()
