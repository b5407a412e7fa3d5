"""Runs a study's shards on the workers of a Dask cluster."""

import contextlib
import functools
import pathlib
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Sequence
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
# A worker that the scheduler has given up on may still hold its shard's lock for this many seconds, and a
# network file system may take as long to show a new file.
_PATIENCE = 60
# Dask gives a task up when four workers have died under it. It is submitted again, until that has
# happened this many times with no progress anywhere in between.
_MAX_FRUITLESS_TRIES = 3

_Files = dict[str, bytes]
_Listener = Callable[[float], object] | None


def _read(folder: pathlib.Path) -> _Files:
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return {name: (folder / name).read_bytes() for name in names if not name.startswith("_work/")}


def _write(folder: pathlib.Path, files: _Files) -> None:
    for name, contents in files.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        except OSError as why:
            raise RunError(f"cannot write {folder / name}: {why.strerror}") from why


def _own_device(device: Device) -> str:
    import distributed

    return device(distributed.get_worker()) if callable(device) else device


def _survey(device: Device) -> str:
    return options(None, _own_device(device)).survey()


@dataclass(frozen=True)
class _Started:
    """What is sent to each worker once."""

    study: bytes
    files: _Files
    """The manifest and the inputs, for a worker that fills a folder of its own."""


@dataclass(frozen=True)
class _Job:
    """What each worker is asked to do."""

    folder: pathlib.Path | None
    """Where to write; with none, the parts are sent back."""
    device: Device
    check: bool
    shards: int
    stop: str
    """The name of an event that says to give up. Cancelling a task does not stop one that has begun."""
    patience: float

    def fill(self, folder: pathlib.Path, packed: bytes, shard: int) -> None:
        import distributed

        stop = distributed.Event(self.stop)
        asked = time.monotonic()

        def listen(_: float) -> None:
            nonlocal asked
            if time.monotonic() > asked + 1:
                asked = time.monotonic()
                if stop.is_set():
                    raise RunError("the run was given up")

        study = _native.Study.from_bytes(packed)
        wanted = options(listen, _own_device(self.device), self.check, shard=(shard, self.shards))
        deadline = time.monotonic() + self.patience
        # Without the manifest, the worker would start another folder, with settings of its own.
        while not (folder / "_manifest.json").exists():
            if time.monotonic() > deadline:
                raise RunError(f"a worker does not see the run folder {folder}: all workers must share it")
            time.sleep(1)
        while True:
            try:
                study.run_to([f"{folder}/"], wanted)
                return
            except ShardBusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def run(self, started: _Started, shard: int) -> _Files:
        import distributed

        if self.folder is not None:
            self.fill(self.folder, started.study, shard)
            return {}
        with tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as scratch:
            folder = pathlib.Path(scratch)
            _write(folder, started.files)
            self.fill(folder, started.study, shard)
            return {name: contents for name, contents in _read(folder).items() if name not in started.files}


def _last_saved(folder: pathlib.Path) -> int:
    """When the folder last got a part or a checkpoint."""
    latest = 0
    for path in [folder, *folder.glob("_work/*/*+*")]:
        with contextlib.suppress(OSError):
            latest = max(latest, path.stat().st_mtime_ns)
    return latest


def _gather(
    client: "distributed.Client",
    submitters: Sequence[Callable[[], "distributed.Future[Any]"]],
    folder: pathlib.Path,
    take: Callable[[Any], object],
    listener: _Listener,
) -> None:
    """Gives each result to `take`. A task whose workers die is submitted again while the run advances."""
    import distributed

    # `distributed.wait` serves only the default client.
    any_done = threading.Event()

    def submit(task: int) -> "distributed.Future[Any]":
        future = submitters[task]()
        future.add_done_callback(lambda _: any_done.set())
        return future

    pending = {submit(task): task for task in range(len(submitters))}
    # For each task, the run's progress at the start and each time that Dask gave the task up.
    at_start = (len(pending), _last_saved(folder))
    histories = [[at_start] for _ in submitters]
    try:
        while pending:
            any_done.wait(0.25)
            any_done.clear()
            for future in [future for future in pending if future.done()]:
                try:
                    result = future.result()
                except distributed.KilledWorker as death:
                    task = pending[future]
                    progress = (len(pending), _last_saved(folder))
                    if histories[task].count(progress) >= _MAX_FRUITLESS_TRIES:
                        raise RunError(
                            "workers keep dying before they save any work, as they do when they run out of "
                            "memory or of time: see their logs"
                        ) from death
                    histories[task].append(progress)
                    pending[submit(task)] = task
                else:
                    take(result)
                del pending[future]
            if listener is not None:
                listener(1 - len(pending) / len(submitters))
    finally:
        client.cancel(list(pending))


def _surveys(
    client: "distributed.Client", device: Device, folder: pathlib.Path, listener: _Listener
) -> list[str]:
    """What each worker's devices can serve. With no worker yet, it waits for the first."""
    submit = functools.partial(client.submit, _survey, device, pure=False)
    submitters = [
        functools.partial(submit, workers=[worker], allow_other_workers=True) for worker in client.nthreads()
    ]
    waiting = None if listener is None else lambda _: listener(0.0)
    surveys: list[str] = []
    _gather(client, submitters or [submit], folder, surveys.append, waiting)
    return surveys


def fill(
    client: "distributed.Client",
    study: _native.Study,
    folder_name: str,
    outputs: Sequence[str],
    is_shared: bool,
    device: Device,
    check: bool,
    listener: _Listener,
) -> None:
    """Workers write to a folder that `is_shared`; otherwise they send their parts here.

    The folder is started here, so the numerics are settled once, and `outputs` are refused before the work.
    """
    import distributed

    if not isinstance(client, distributed.Client):
        raise InputError(f"`client` must be a distributed.Client, and is a {type(client).__name__}")
    folder = pathlib.Path(folder_name).absolute()
    count = min(_SHARDS_PER_WORKER * len(client.nthreads()) or _SHARDS_WITHOUT_WORKERS, study.trajectories())
    study.start_folder([folder_name, *outputs], _surveys(client, device, folder, listener), options(listener))

    job = _Job(folder if is_shared else None, device, check, count, f"stop-{uuid.uuid4()}", _PATIENCE)
    # As a task, unlike scattered data, it can be made again when the worker that held it is lost.
    make = functools.partial(_Started, study.to_bytes(), {} if is_shared else _read(folder))
    started = client.submit(make, pure=False)

    def submit(shard: int) -> "distributed.Future[Any]":
        nonlocal started
        if started.status == "error":
            started = client.submit(make, pure=False)
        return client.submit(job.run, started, shard, pure=False)

    submitters = [functools.partial(submit, shard) for shard in range(count)]
    try:
        _gather(client, submitters, folder, functools.partial(_write, folder), listener)
    except BaseException:
        distributed.Event(job.stop, client).set()
        raise
    finally:
        client.cancel([started])
