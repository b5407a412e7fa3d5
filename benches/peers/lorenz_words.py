"""The Lorenz orbits as words of left and right loops. Each aperiodic word but L and R has one orbit."""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from common import HERE

STUDY = HERE / "lorenz_orbits.toml"


@cache
def necklaces(length: int) -> int:
    """The words of two letters and this least period, with rotations counted once."""
    shorter = sum(part * necklaces(part) for part in range(1, length) if length % part == 0)
    return ((1 << length) - shorter) // length


def expected(up_to: int) -> int:
    return sum(necklaces(length) for length in range(2, up_to + 1))


def word_of(hits: Iterable[Sequence[float]]) -> str:
    """The first in order of the rotations. Where z falls through 27, x exceeds y only on the right wing."""
    word = "".join("R" if x > y else "L" for x, y in hits)
    return min(word[k:] + word[:k] for k in range(len(word)))


def is_aperiodic(word: str) -> bool:
    return len(word) > 1 and (word + word).find(word, 1) == len(word)


def read_hits(path: Path, key: str) -> list[list[tuple[float, float]]]:
    """The x and y of a table of hits, grouped by a column."""
    groups = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            groups[row[key]].append((float(row["x"]), float(row["y"])))
    return list(groups.values())


def read_periods(table: Path) -> dict[str, float]:
    """Each word's period, from the tables beside `table`. Ends the run if an orbit is listed twice."""
    words = [word_of(hits) for hits in read_hits(table.with_suffix(".orbit_hits.csv"), "orbit")]
    with table.with_suffix(".orbits.csv").open(newline="") as file:
        periods = dict(zip(words, (float(row["period"]) for row in csv.DictReader(file)), strict=True))
    if len(periods) < len(words):
        sys.exit(f"{len(words) - len(periods)} orbits have the word of another.")
    repeating = [word for word in words if not is_aperiodic(word)]
    if repeating:
        sys.exit(f"{len(repeating)} orbits repeat a shorter word, as {repeating[0]} does.")
    return periods
