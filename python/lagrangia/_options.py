"""The arguments that every kind of run takes."""

import operator
import os
from collections.abc import Callable

from . import _native
from ._errors import InputError

Path = str | os.PathLike[str]


def whole(value: int, name: str, limit: int) -> int:
    try:
        if 0 <= operator.index(value) < limit:
            return operator.index(value)
    except TypeError:
        pass
    raise InputError(f"`{name}` must be a whole number from 0 to {limit - 1}, and is {value!r}")


def path(value: Path, name: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"`{name}` must be a path, and is a {type(value).__name__}")
    return os.path.expanduser(value)


def options(
    listener: Callable[[float], object] | None,
    device: object = "auto",
    check: bool = True,
    converge: bool = False,
    shard: tuple[int, int] = (0, 1),
) -> _native.Options:
    if not isinstance(device, str):
        raise InputError(f'`device` must be a string, such as "cpu" or "gpu:0", and is {device!r}')
    elif not isinstance(shard, tuple | list) or len(shard) != 2:
        raise InputError(f"`shard` must be a pair, such as (0, 4), and is {shard!r}")
    index, count = (whole(number, "shard", 2**32) for number in shard)
    return _native.Options(device, bool(check), bool(converge), (index, count), listener)
