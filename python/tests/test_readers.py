"""Run folders as pandas, Dask, Polars and DuckDB read them."""

import pathlib
import shutil

import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pytest

import lagrangia as lg
from conftest import command

STORED = pathlib.Path(__file__).parents[2] / "tests/folders"
# The calls of docs/long-runs.md.
DOCUMENTED = {
    "pandas": lambda table: pd.read_parquet(table),
    "dask": lambda table: dd.read_parquet(f"{table}/part-*").compute(),
    "polars": lambda table: pl.read_parquet(f"{table}/part-*").to_pandas(),
    "duckdb": lambda table: duckdb.read_parquet(f"{table}/part-*").df(),
}
# Only `index` is asked for, which every table has, so that no mismatch of columns gives a mixture away.
BARE = {
    "pandas": lambda folder: pd.read_parquet(folder, columns=["index"])["index"],
    "dask": lambda folder: dd.read_parquet(folder, columns=["index"]).compute()["index"],
    "dask on arrow": lambda folder: dd.read_parquet(folder, filesystem="arrow").compute()["index"],
    "polars": lambda folder: pl.read_parquet(folder, columns=["index"])["index"],
    "duckdb": lambda folder: duckdb.read_parquet(folder).select("index").df()["index"],
    "duckdb at any depth": lambda folder: duckdb.read_parquet(f"{folder}/**/*.parquet")["index"].df()[
        "index"
    ],
}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A folder with all that one can hold."""
    folder = tmp_path_factory.mktemp("readers") / "run"
    study = lg.Study(
        system={"coordinates": ["x"], "lagrangian": "x'^2/2 - k*x^2/2"},
        parameters={"k": [0.1 * k for k in range(1, 41)]},
        initial={"x": 1},
        solver={"until": 2},
        # The first parts have no hit, and nothing that stopped them.
        events={"centre": {"crossing": "x", "record": 2, "stop": True}},
        output={"save_every": 0.5},
        plot=[{"kind": "band", "y": "x", "name": "spread"}, {"kind": "path", "y": "x", "name": "swing"}],
    )
    study.run_to(f"{folder}/", device="cpu")
    (folder / "_paths/part-00000007.pqt").write_bytes(b"damage")
    with pytest.warns(lg.StudyWarning, match="computed again"):
        study.run_to(folder, device="cpu")
    for drafts in [folder, folder / "_work/0-of-1"]:
        shutil.copy(folder / "part-00000003.parquet", drafts / ".lagrangia-00000000-@0@0@killed.part")
    held = {path.name for path in folder.iterdir()}
    assert held >= {"_paths", "_hits", "_plots", "_damaged", "_inputs", "_checks", "_report.json"}
    return folder


@pytest.fixture(scope="module")
def finished_older(tmp_path_factory):
    """A folder of the released format that this version has finished."""
    place = tmp_path_factory.mktemp("older")
    folder = shutil.copytree(STORED / "format-1-released", place / "run")
    (place / "stiffness.csv").write_text("k\n1\n4\n")
    (place / "study.toml").write_text(
        """system = { coordinates = ["x"], lagrangian = "x'^2/2 - k*x^2/2" }
        parameters.k = 1
        initial.x = 1
        ensemble.table = "stiffness.csv"
        solver.until = 3
        events.zero = { crossing = "x", record = 2, stop = 2 }
        chaos.lyapunov = 1
        output.save_every = 1"""
    )
    (folder / "part-00000001.parquet").unlink()
    finished = command("run", "study.toml", "-o", "run/", "--device", "cpu", cwd=place)
    assert finished.returncode == 0, finished.stderr
    return folder


def assert_tables(read, folder, event):
    solution = lg.Solution.open(folder)
    for name, table in [
        ("", solution),
        ("/_paths", solution.paths),
        (f"/_hits/{event}", solution.hits(event)),
    ]:
        frame = read(f"{folder}{name}")
        assert sorted(frame) == sorted(table) and len(frame) > 0
        for column in table:
            expected = pd.Series(table[column]).replace("", None)
            assert frame[column].isna().tolist() == expected.isna().tolist(), column
            assert frame[column].dropna().tolist() == expected.dropna().tolist(), column


@pytest.mark.parametrize("library", DOCUMENTED)
def test_one_call_reads_each_table(library, crowded):
    assert_tables(DOCUMENTED[library], crowded, "centre")


@pytest.mark.parametrize("library", DOCUMENTED)
@pytest.mark.parametrize("stored", ["format-1-released", "format-2"])
def test_the_same_call_reads_stored_folders(library, stored):
    assert_tables(DOCUMENTED[library], STORED / stored, "zero")


@pytest.mark.filterwarnings("ignore:these results mix parts")
@pytest.mark.parametrize("library", DOCUMENTED)
def test_the_same_call_reads_an_older_folder_that_was_finished(library, finished_older):
    assert_tables(DOCUMENTED[library], finished_older, "zero")


@pytest.mark.parametrize("reader", BARE)
def test_the_bare_folder_gives_its_rows_or_an_error(reader, crowded):
    if reader in ["polars", "dask on arrow"]:
        with pytest.raises((pl.exceptions.PolarsError, ValueError, OSError)):
            BARE[reader](str(crowded))
    else:
        assert list(BARE[reader](str(crowded))) == list(range(40))


@pytest.mark.parametrize("reader", BARE)
def test_an_older_bare_folder_gives_no_mixture_once_this_version_has_run_on_it(reader, finished_older):
    if reader == "pandas":
        assert list(BARE[reader](str(finished_older))) == [0, 1]
    else:
        with pytest.raises((pl.exceptions.PolarsError, duckdb.Error, ValueError, OSError)):
            BARE[reader](str(finished_older))
