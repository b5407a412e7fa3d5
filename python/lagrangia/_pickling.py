"""Lets the engine's studies and solutions be pickled, and with them whatever holds one.

Pickle stores each once, however many tables, equations or models share it.
"""

import copyreg
import zlib
from collections.abc import Callable

from . import _native
from ._errors import InputError


def _load_study(packed: bytes, checksum: int) -> _native.Study:
    # A changed digit would still read as a study. A solution's bytes have a checksum of their own.
    if zlib.crc32(packed) != checksum:
        raise InputError("this stored study is damaged: it is cut short, or has been changed")
    return _native.Study.from_bytes(packed)


def _load_solution(packed: bytes) -> _native.Solution:
    return _native.Solution.from_bytes(packed)


def _reduce_study(study: _native.Study) -> tuple[Callable[..., _native.Study], tuple[bytes, int]]:
    packed = study.to_bytes()
    return _load_study, (packed, zlib.crc32(packed))


def _reduce_solution(solution: _native.Solution) -> tuple[Callable[..., _native.Solution], tuple[bytes]]:
    return _load_solution, (solution.to_bytes(),)


def register() -> None:
    copyreg.pickle(_native.Study, _reduce_study)
    copyreg.pickle(_native.Solution, _reduce_solution)
