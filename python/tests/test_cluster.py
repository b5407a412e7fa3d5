"""A real cluster of two worker processes."""

import os
import pathlib

import numpy as np
import pytest
from distributed import Client, LocalCluster

import lagrangia as lg


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        with Client(cluster) as client:
            yield client


def assert_same(got, expected):
    assert list(got) == list(expected) and len(expected["index"]) > 0
    for name in expected:
        np.testing.assert_array_equal(got[name], expected[name])


def test_results_come_back_as_from_one_run(client, rich):
    study, shares = lg.Study(rich, initial={"x_dot": np.linspace(0, 1, 9)}, ensemble={"samples": None}), []
    shared, alone = study.run(client=client, device="cpu", progress=shares.append), study.run(device="cpu")
    assert_same(shared, alone)
    assert_same(shared.paths, alone.paths)
    assert_same(shared.hits("centre"), alone.hits("centre"))
    assert shared.plot("spread").png == alone.plot("spread").png
    assert shared.check["agrees"] and shared.summary["statistics"] == alone.summary["statistics"]
    assert shares[-1] == 1


def test_each_worker_has_its_own_device(client, rich):
    solution = rich.run(client=client, device=lambda worker: ["cpu", "reference"][worker.name])
    assert {device["kind"] for device in solution.summary["devices"]} == {"cpu", "reference"}


def test_a_workers_error_keeps_its_type(client, spring):
    with pytest.raises(lg.InputError, match="invalid device"):
        spring.run(client=client, device="tpu")
    with pytest.raises(lg.InputError, match="one run folder"):
        spring.run_to("out.csv", client=client)


def test_outputs_are_refused_before_the_work(client, spring, tmp_path):
    for name, words in [("out.txt", "cannot tell what to write"), ("nowhere/out.csv", "there is no folder")]:
        with pytest.raises(lg.InputError, match=words):
            spring.run_to(f"{tmp_path}/run/", tmp_path / name, client=client)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_folder", [True, False])
def test_a_worker_that_is_killed_midway_costs_nothing(client, has_folder, tmp_path):
    client.wait_for_workers(2)
    grid = lg.grid(-3, 3, 192)
    study = lg.Study("double-pendulum", initial={"theta1": grid, "theta2": grid}, solver={"until": 60})
    places = client.run(lambda dask_worker: (os.getpid(), dask_worker.local_directory))
    (victim, scratch), killed = next(iter(places.values())), []

    def kill(share):
        is_busy = any((tmp_path if has_folder else pathlib.Path(scratch)).glob("*/_work"))
        if not killed and is_busy and 0 < share < 1:
            os.kill(victim, 9)
            killed.append(share)

    if has_folder:
        study.run_to(f"{tmp_path}/run/", tmp_path / "out.json", client=client, device="cpu", progress=kill)
        shared = lg.Solution.open(tmp_path / "run")
    else:
        shared = study.run(client=client, device="cpu", progress=kill)
    assert killed and shared.check["agrees"]
    assert_same(shared, study.run(device="cpu"))


def test_an_interrupted_run_frees_the_workers(client, spring):
    client.wait_for_workers(2)
    solver = {"method": "rk4", "dt": 1e-3, "rtol": None, "atol": None, "until": 1e6}
    study, calls = lg.Study(spring, solver=solver, initial={"x": lg.grid(0, 1, 4096)}), iter(range(8))
    with pytest.raises(StopIteration):
        study.run(client=client, device="cpu", progress=lambda _: next(calls))
    assert client.submit(abs, -1).result(timeout=120) == 1
