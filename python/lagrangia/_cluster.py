"""Runs a study's shards on the workers of a Dask cluster."""

import concurrent.futures
import pathlib
import tempfile
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import RunError
from ._options import options

if TYPE_CHECKING:
    import distributed

Device = str | Callable[[Any], str]
"""As for `--device`. On a cluster it may be a function from a `distributed.Worker` to its device."""

Files = dict[str, bytes]

# Each shard compiles and is checked, so there are few; but several a worker, so that a fast one takes more.
_SHARDS_PER_WORKER = 4
# Jobs of a queue may not have started yet.
_SHARDS_WITHOUT_WORKERS = 32
# A worker that the scheduler has given up on may still hold its shard's lock for this many seconds.
_PATIENCE = 60


def _fill(packed: bytes, folder: str, device: Device, check: bool, shard: tuple[int, int]) -> Files:
    import distributed

    chosen = device(distributed.get_worker()) if callable(device) else device
    study, deadline = _native.Study.from_bytes(packed), time.monotonic() + _PATIENCE
    while True:
        try:
            study.run_to([f"{folder}/"], options(None, chosen, check, shard=shard))
            return {}
        except RunError as why:
            if "another process is filling" not in str(why) or time.monotonic() > deadline:
                raise
            time.sleep(1)


def _fill_and_send(packed: bytes, _: str, device: Device, check: bool, shard: tuple[int, int]) -> Files:
    import distributed

    with tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as folder:
        _fill(packed, folder, device, check, shard)
        files = (file for file in pathlib.Path(folder).rglob("*") if file.is_file())
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def fill(
    client: "distributed.Client",
    study: _native.Study,
    folder: pathlib.Path,
    is_shared: bool,
    device: Device,
    check: bool,
    listener: Callable[[float], object] | None,
) -> None:
    """Workers write to a folder that `is_shared`; otherwise they send their parts here."""
    import distributed

    count = min(_SHARDS_PER_WORKER * len(client.nthreads()) or _SHARDS_WITHOUT_WORKERS, study.trajectories())
    # As a task, unlike scattered data, it can be made again when the worker that held it is lost.
    packed = client.submit(bytes, study.to_bytes(), pure=False)
    task, place = _fill if is_shared else _fill_and_send, str(folder.absolute())
    pending = {
        client.submit(task, packed, place, device, check, (k, count), pure=False) for k in range(count)
    }
    try:
        while pending:
            try:
                distributed.wait(pending, timeout=0.25, return_when="FIRST_COMPLETED")
            except (TimeoutError, concurrent.futures.TimeoutError, distributed.TimeoutError):
                pass
            for future in [future for future in pending if future.done()]:
                for name, contents in future.result().items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(contents)
                pending.remove(future)
            if listener is not None:
                listener(1 - len(pending) / count)
    finally:
        client.cancel([*pending, packed])
