"""Runs a study's shards on the workers of a Dask cluster."""

import concurrent.futures
import pathlib
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InputError, RunError, ShardBusyError
from ._options import options

if TYPE_CHECKING:
    import distributed

Device = str | Callable[[Any], str]
"""As for `--device`. On a cluster it may be a function from a `distributed.Worker` to its device."""

# Each shard compiles and is checked, so there are few; but several a worker, so that a fast one takes more.
_SHARDS_PER_WORKER = 4
# Jobs of a queue may not have started yet.
_SHARDS_WITHOUT_WORKERS = 32
# A worker that the scheduler has given up on may still hold its shard's lock for this many seconds.
_PATIENCE = 60


@dataclass(frozen=True)
class _Job:
    """What each worker is asked to do."""

    folder: str | None
    """Where to write; with none, the parts are sent back."""
    device: Device
    check: bool
    shards: int
    stop: str
    """The name of an event that says to give up. Cancelling a task does not stop one that has begun."""

    def fill(self, folder: str, packed: bytes, shard: int) -> None:
        import distributed

        stop, asked = distributed.Event(self.stop), time.monotonic()

        def listen(_: float) -> None:
            nonlocal asked
            if time.monotonic() > asked + 1:
                asked = time.monotonic()
                if stop.is_set():
                    raise RunError("the run was given up")

        device = self.device(distributed.get_worker()) if callable(self.device) else self.device
        study, deadline = _native.Study.from_bytes(packed), time.monotonic() + _PATIENCE
        while True:
            try:
                study.run_to([f"{folder}/"], options(listen, device, self.check, shard=(shard, self.shards)))
                return
            except ShardBusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def run(self, packed: bytes, shard: int) -> dict[str, bytes]:
        import distributed

        if self.folder is not None:
            self.fill(self.folder, packed, shard)
            return {}
        with tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as folder:
            self.fill(folder, packed, shard)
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

    if not isinstance(client, distributed.Client):
        raise InputError(f"`client` must be a distributed.Client, and is a {type(client).__name__}")
    count = min(_SHARDS_PER_WORKER * len(client.nthreads()) or _SHARDS_WITHOUT_WORKERS, study.trajectories())
    # As a task, unlike scattered data, it can be made again when the worker that held it is lost.
    packed = client.submit(bytes, study.to_bytes(), pure=False)
    job = _Job(str(folder.absolute()) if is_shared else None, device, check, count, f"stop-{uuid.uuid4()}")
    pending = {client.submit(job.run, packed, shard, pure=False) for shard in range(count)}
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
        if pending:
            distributed.Event(job.stop, client).set()
