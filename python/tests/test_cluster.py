"""A real cluster of two worker processes."""

import json
import os
import pathlib
import shutil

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
    # The study of a shared run also names the file in which the workers got its arrays.
    assert shared.plot("spread", carry_study=False).png == alone.plot("spread", carry_study=False).png
    assert shared.check["agrees"] and shared.summary["statistics"] == alone.summary["statistics"]
    assert shares[-1] == 1


def test_each_worker_has_its_own_device(client, rich):
    solution = rich.run(client=client, device=lambda worker: ["cpu", "reference"][worker.name])
    assert {device["kind"] for device in solution.summary["devices"]} == {"cpu", "reference"}


def test_no_check_is_missed_where_none_was_wanted(client, easy, tmp_path):
    summaries = [
        easy.run(client=client, device="cpu", check=False).summary,
        easy.run_to(f"{tmp_path}/run/", client=client, device="cpu", check=False),
    ]
    assert [summary["warnings"] for summary in summaries] == [[], []]


def unlike(worker):
    """`reference` works in f64 even when asked for f32."""
    return ["cpu", "reference"][worker.name]


@pytest.fixture
def easy():
    """The pilot chooses f32 for it. x = k."""
    return lg.Study(system={"rates": {"x": "k"}}, parameters={"k": lg.grid(0, 1, 64)}, solver={"until": 1})


def test_unlike_workers_get_one_precision(client, easy, tmp_path):
    assert easy.run(client=client, device="cpu").summary["precision"] == "f32"
    easy.run_to(f"{tmp_path}/run/", client=client, device=unlike)
    for solution in [easy.run(client=client, device=unlike), lg.Solution.open(tmp_path / "run")]:
        np.testing.assert_allclose(solution["x"], np.linspace(0, 1, 64), atol=1e-12)
        assert solution.summary["precision"] == "f64" and solution.check["agrees"]
        assert {device["kind"] for device in solution.summary["devices"]} == {"cpu", "reference"}


def test_a_precision_that_workers_serve_unlike_is_refused_before_the_work(client, easy, tmp_path):
    with pytest.raises(lg.InputError, match="reference would work in f64"):
        lg.Study(easy, solver={"precision": "f32"}).run_to(f"{tmp_path}/run/", client=client, device=unlike)
    assert not list(tmp_path.iterdir())
    easy.run_to(f"{tmp_path}/run/", device="cpu", shard=(0, 2))
    with pytest.raises(lg.InputError, match="cannot all serve f32"):
        easy.run_to(f"{tmp_path}/run/", client=client, device=unlike)
    assert easy.run_to(f"{tmp_path}/run/", client=client, device="cpu")["trajectories"] == 64


def test_only_the_client_runs_the_pilot(client, easy, tmp_path):
    # With one trajectory there is one shard, which leaves its own summary in the folder.
    lg.Study(easy, parameters={"k": 1}).run_to(f"{tmp_path}/run/", client=client, device="cpu")
    of_worker = json.loads((tmp_path / "run/_report.json").read_text())
    assert of_worker["seconds"]["pilot"] == 0 and of_worker["solver"]["reason"]


def test_part_of_an_ensemble_is_never_returned(client, easy, tmp_path, monkeypatch):
    fill = lg._cluster.fill

    def fill_and_lose_a_part(client, study, folder, *others):
        fill(client, study, folder, *others)
        os.remove(f"{folder}/part-00000005.parquet")

    monkeypatch.setattr(lg._cluster, "fill", fill_and_lose_a_part)
    with pytest.raises(lg.RunError, match="1 of 64 parts are missing"):
        easy.run(client=client, device="cpu")
    with pytest.raises(lg.RunError, match="1 of 64 parts are missing"):
        easy.run_to(f"{tmp_path}/run/", tmp_path / "out.csv", client=client, device="cpu")
    assert not (tmp_path / "out.csv").exists()


def test_a_worker_that_does_not_see_the_folder_starts_no_other(client, easy, tmp_path, monkeypatch):
    def hide_the_folder(_):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        return "cpu"

    monkeypatch.setattr(lg._cluster, "_PATIENCE", 0)
    with pytest.raises(lg.RunError, match="does not see the run folder"):
        lg.Study(easy, parameters={"k": 1}).run_to(f"{tmp_path}/run/", client=client, device=hide_the_folder)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("deaths", [2, 100])
def test_a_shard_that_dask_gives_up_on_is_tried_again_while_there_is_hope(deaths, easy, tmp_path):
    def die_in_a_shard(_):
        graves = list(tmp_path.glob("grave-*"))
        if (tmp_path / "run").exists() and len(graves) < deaths:
            (tmp_path / f"grave-{len(graves)}").touch()
            os._exit(1)
        return "cpu"

    # Dask then gives a task up at its first death, and not at its fourth.
    settings = {"allowed_failures": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=settings
    ) as cluster:
        with Client(cluster, set_as_default=False) as client:
            if deaths == 2:
                assert easy.run_to(f"{tmp_path}/run/", client=client, device=die_in_a_shard)["missing"] == []
                assert len(list(tmp_path.glob("grave-*"))) == 2
            else:
                with pytest.raises(lg.RunError, match="workers keep dying"):
                    easy.run_to(f"{tmp_path}/run/", client=client, device=die_in_a_shard)


def test_a_run_waits_for_its_first_worker(easy):
    settings = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=0, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=settings
    ) as cluster:
        with Client(cluster, set_as_default=False) as client:
            solution = easy.run(client=client, device="cpu", progress=lambda _: cluster.scale(1))
    np.testing.assert_allclose(solution["x"], np.linspace(0, 1, 64), atol=1e-6)


def test_a_workers_error_keeps_its_type(client, spring):
    with pytest.raises(lg.InputError, match="invalid device"):
        spring.run(client=client, device="tpu")
    with pytest.raises(lg.InputError, match="one run folder"):
        spring.run_to("out.csv", client=client)


def test_outputs_are_refused_before_the_work(client, spring, tmp_path):
    for name, words in [("out.txt", "cannot tell what to write"), ("nowhere/out.csv", "there is no folder")]:
        with pytest.raises(lg.InputError, match=words):
            spring.run_to(f"{tmp_path}/run/", tmp_path / name, client=client)
    with pytest.raises(lg.InputError, match="put it outside"):
        spring.run_to(tmp_path, tmp_path / "_manifest.json", client=client)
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
    study = lg.Study(spring, solver=solver, initial={"x": lg.grid(0, 1, 4096)})
    scratches = client.run(lambda dask_worker: dask_worker.local_directory).values()

    def give_up_once_all_are_busy(_):
        if all(any(pathlib.Path(scratch).glob("*/_work")) for scratch in scratches):
            raise StopIteration

    with pytest.raises(StopIteration):
        study.run(client=client, device="cpu", progress=give_up_once_all_are_busy)
    assert client.submit(abs, -1).result(timeout=120) == 1
