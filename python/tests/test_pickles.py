"""Pickles, and other processes."""

import copy
import multiprocessing
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from sympy.physics.mechanics import dynamicsymbols

import lagrangia as lg

unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
# Seconds after which a worker counts as hung.
PATIENCE = 120


def again(value):
    return pickle.loads(pickle.dumps(value))


def saved_files(solution, folder, names):
    folder.mkdir()
    written = [file for name in names for file in solution.save(folder / name)]
    # These say how long the saving took.
    return {file.name: file.read_bytes() for file in written if file.suffix != ".json"}


def assert_same(solution, folder, names=("out.csv",)):
    loaded = again(solution)
    assert dict(loaded.summary) == dict(solution.summary) and repr(loaded) == repr(solution)
    pd.testing.assert_frame_equal(loaded.to_pandas(), solution.to_pandas(), check_exact=True)
    files = saved_files(solution, folder / "original", names)
    assert saved_files(loaded, folder / "loaded", names) == files
    return set(files)


def test_a_solution_keeps_its_tables_summary_and_plots(rich, device, tmp_path):
    solution = lg.Study(rich, output={"cells": True}).run(device=device, converge=True)
    files = assert_same(solution, tmp_path, ["out.csv", "out.svg"])
    assert {"out.paths.csv", "out.centre.csv", "out.cells.csv", "out.spread.svg"} <= files


@pytest.mark.parametrize("search", ["orbits", "equilibria", "attractors", "rare", "fit"])
def test_a_search_is_not_made_again(searches, search, tmp_path):
    # The summary has the seconds that the search took, which no second one would match.
    names = ["out.csv", "out.svg"] if search in ("orbits", "fit") else ["out.csv"]
    assert f"out.{search}.csv" in assert_same(searches[search], tmp_path, names)


def test_a_fit_still_gives_its_study(searches):
    assert lg.Study.from_fit(again(searches["fit"])).to_toml() == lg.Study.from_fit(searches["fit"]).to_toml()


def test_a_replay_keeps_its_path(rich, tmp_path):
    assert "out.paths.csv" in assert_same(rich.replay(17, device="cpu"), tmp_path, ["out.csv", "out.svg"])


def test_the_replay_of_a_rare_row_keeps_its_draws(searches, tmp_path):
    searches["rare"].rare.to_pandas().to_csv(tmp_path / "rare.csv", index=False)
    study = lg.Study._of(searches["rare"]._native.study())
    replay = study.replay(3, rare=tmp_path / "rare.csv", device="cpu")
    assert_same(replay, tmp_path, ["out.csv", "out.svg"])
    assert again(replay).paths.evaluate("a")[0] == searches["rare"].rare["a"][3]


def test_a_later_call_of_a_model_keeps_its_own_arrays(spring, tmp_path):
    signal = {"u": {"times": [0, 2], "values": [0, 0]}}
    study = lg.Study(spring, system={"forces": {"x": "u"}}, signals=signal, output={"save_every": 1})
    model = again(study.compile(device="cpu"))
    model(k=[1, 2], u=[[0, 1], [1, 0]])
    solution = model(k=[3, 2, 1], u=[[0, 2], [4, 4], [2, 0]])
    assert_same(solution, tmp_path)
    assert again(solution).paths.evaluate("u") == pytest.approx([0, 1, 2, 4, 4, 4, 2, 1, 0])


def test_a_solution_from_a_folder_needs_the_folder_no_more(rich, tmp_path):
    rich.run_to(f"{tmp_path}/run/", device="cpu", shard=(1, 2))
    with pytest.warns(lg.StudyWarning, match="missing|lack"):
        solution = lg.Solution.open(tmp_path / "run")
    (tmp_path / "run").rename(tmp_path / "gone")
    assert_same(solution, tmp_path, ["out.csv", "out.svg"])


def test_tables_share_their_solution(rich):
    solution = rich.run(device="cpu")
    parts = solution, solution.paths, solution.hits("centre"), solution.summary
    assert len(pickle.dumps(parts)) < 1.5 * len(pickle.dumps(solution))
    _, paths, hits, summary = again(parts)
    assert np.array_equal(paths["x"], solution.paths["x"])
    assert np.array_equal(hits["t"], solution.hits("centre")["t"])
    assert summary == solution.summary and np.array_equal(copy.deepcopy(solution)["x"], solution["x"])


def test_equations_keep_the_users_symbols():
    x, k = dynamicsymbols("x"), sp.Symbol("k", positive=True)
    system = {"coordinates": [x], "lagrangian": x.diff() ** 2 / 2 - k * x**2 / 2}
    equations = lg.Study(system=system, parameters={k: 4}, solver={"until": 1}).equations(linearize=True)
    assert repr(again(equations)) == repr(equations)
    assert again(equations).to_sympy().potential == k * x**2 / 2


def test_exceptions_keep_their_class_and_message(spring):
    with pytest.raises(KeyError) as missing:
        spring.run(device="cpu")["nothing"]
    classes = [getattr(lg, name) for name in lg.__all__ if name.endswith(("Error", "Warning"))]
    for error in [missing.value, *(kind("a [fit] \x1b") for kind in classes)]:
        assert (type(again(error)), str(again(error))) == (type(error), str(error))


def test_a_damaged_pickle_is_refused(spring):
    for kind, value in [("study", spring), ("solution", spring.run(device="cpu"))]:
        damaged = pickle.dumps(value).replace(b'"until":2', b'"until":3')
        with pytest.raises(lg.InputError, match=f"this stored {kind} is damaged"):
            pickle.loads(damaged)
    packed = spring.run(device="cpu")._native.to_bytes()
    for length in [0, 10, packed.index(b"\n") + 1, len(packed) - 1]:
        with pytest.raises(lg.InputError, match="is damaged"):
            lg._native.Solution.from_bytes(packed[:length])


def test_a_solution_of_another_version_is_refused(spring):
    other = "9" + lg.__version__[1:]
    stored = pickle.dumps(spring.run(device="cpu"))
    with pytest.raises(lg.InputError, match=f"stored by lagrangia {other} .*run its study again"):
        pickle.loads(stored.replace(f"lagrangia {lg.__version__}".encode(), f"lagrangia {other}".encode()))


def run(study):
    return study.run(device="cpu")


def call(model):
    return model(k=2)


def draw(solution):
    return solution.plot("spread").png


def read(solution):
    paths = solution.paths
    return paths["x"].sum(), paths.evaluate("x*k").sum(), solution.cells["x_mean"].sum(), repr(solution)


def test_a_spawned_process_returns_its_solution(rich):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(run, [rich]).get(PATIENCE).paths["x"], run(rich).paths["x"])


@unix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_reads_results_and_refuses_to_integrate(rich, searches):
    solution = run(lg.Study(rich, output={"cells": True}))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(read, [solution]).get(PATIENCE) == read(solution)
        for found in searches.values():
            assert pool.apply_async(repr, [found]).get(PATIENCE) == repr(found)
        for work, argument in [(run, rich), (call, rich.compile()), (draw, solution)]:
            with pytest.raises(lg.RunError, match='forked .*"spawn"'):
                pool.apply_async(work, [argument]).get(PATIENCE)
