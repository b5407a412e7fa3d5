"""Threads, signals and panics."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lagrangia as lg

unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither fork nor SIGINT")
ENDLESS = {"method": "rk4", "dt": 1e-3, "rtol": None, "atol": None, "until": 1e6}


def test_other_threads_run_and_ctrl_c_interrupts(spring, device):
    # Only a thread that gets the GIL while the run goes on can end it.
    has_begun = threading.Event()

    def interrupt():
        has_begun.wait()
        time.sleep(0.3)
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    study = lg.Study(spring, solver=ENDLESS, initial={"x": lg.grid(0, 1, 4096)})
    with pytest.raises(KeyboardInterrupt):
        study.run(device=device, progress=lambda _: has_begun.set())
    assert spring.run(device=device)["x"] == pytest.approx(np.cos(2))


def test_an_exception_from_progress_stops_a_model_that_then_goes_on():
    def give_up(share):
        if share > 0 and is_impatient:
            raise ZeroDivisionError

    system = {"coordinates": ["x"], "lagrangian": "x'^2"}
    study = lg.Study(system=system, parameters={"end": 1}, solver={**ENDLESS, "until": "end"})
    model, is_impatient = study.compile(device="cpu", progress=give_up), True
    with pytest.raises(ZeroDivisionError):
        model(end=np.full(1000, 1e6))
    is_impatient = False
    assert model(end=2)["steps"].tolist() == [2000]


def test_threads_share_a_model(spring):
    model, k = spring.compile(), np.arange(1, 40)
    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(lambda k: model(k=k)["x"][0], k))
    np.testing.assert_allclose(ends, np.cos(2 * np.sqrt(k)), atol=1e-9)


def test_a_panic_is_an_exception_and_prints_nothing(spring, capfd):
    with pytest.raises(lg.InternalError, match=r"asked to \(at .*lib.rs"):
        lg._native.panic()
    assert capfd.readouterr().err == ""
    assert spring.run().check["agrees"]


@unix
def test_the_command_saves_its_work_on_ctrl_c(spring, tmp_path):
    (tmp_path / "s.toml").write_text(lg.Study(spring, solver=ENDLESS).to_toml())
    line = [sys.executable, "-m", "lagrangia", "run", "s.toml", "--device", "cpu", "-o", "run/"]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "run/_manifest.json").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "to resume" in process.stderr.read() and process.wait() == 130


SIGNALLED = """
import os, signal, sys, threading, time
import lagrangia as lg

study, number, how = lg.Study("s.toml"), int(sys.argv[1]), sys.argv[2]
folders, begun = ["a/", "b/"] if how == "threads" else ["a/"], set()

def run(folder):
    study.run_to(folder, device="cpu", progress=lambda share: share > 0 and begun.add(folder))
    print("the run returned")

def send():
    while len(begun) < len(folders):
        time.sleep(0.01)
    for _ in range(1 if how == "handler" else 2):
        os.kill(os.getpid(), number)
        time.sleep(0.001)

signal.signal(number, (lambda *_: sys.exit(7)) if how == "handler" else signal.SIG_DFL)
threading.Thread(target=send, daemon=True).start()
if how == "threads":
    for folder in folders:
        threading.Thread(target=run, args=[folder]).start()
else:
    run(folders[0])
"""


@unix
@pytest.mark.parametrize(
    "name, how", [("SIGTERM", "main"), ("SIGHUP", "main"), ("SIGTERM", "threads"), ("SIGTERM", "handler")]
)
def test_run_to_saves_a_checkpoint_before_a_signal_ends_the_program(name, how, spring, tmp_path):
    (tmp_path / "s.toml").write_text(lg.Study(spring, solver=ENDLESS).to_toml())
    number = int(getattr(signal, name))
    line = [sys.executable, "-c", SIGNALLED, str(number), how]
    ended = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("", "")
    assert ended.returncode == (7 if how == "handler" else -number)
    for folder in ["a", "b"] if how == "threads" else ["a"]:
        assert ["+" in file.name for file in (tmp_path / folder / "_work/0-of-1").iterdir()] == [True]


@unix
def test_sigterm_ends_the_program_at_once_after_run_to(tmp_path):
    program = (
        "import lagrangia, os; lagrangia.Study('pendulum').run_to(device='cpu'); os.kill(os.getpid(), 15)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGTERM


@unix
def test_a_limit_on_file_size_is_an_error(spring, tmp_path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(lg.RunError, match="cannot write .*out.paths.csv"):
            lg.Study(spring, output={"save_every": 4e-5}).run_to(tmp_path / "out.csv", device="cpu")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@unix
def test_a_shard_that_another_process_holds_has_its_own_error(spring, tmp_path):
    import fcntl

    spring.run_to(f"{tmp_path}/run/", device="cpu")
    with open(tmp_path / "run/_work/0-of-1.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(lg.ShardBusyError, match="filling shard 0/1") as caught:
            spring.run_to(f"{tmp_path}/run/", device="cpu")
    assert isinstance(caught.value, lg.RunError)
