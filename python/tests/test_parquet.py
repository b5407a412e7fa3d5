"""Tables as pandas, PyArrow, Dask, Polars and DuckDB write them, and durations wherever Python gives them."""

import datetime
import json
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lagrangia as lg
from conftest import TIGHT

K = [1.5, 2.25, 1000.0]
DURATIONS = np.array([1500, 2250, 1_000_000], "timedelta64[ms]")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "table.parquet"


def given(**sections):
    """The values that `k` and the start of `x` get."""
    base = lg.Study(
        system={"rates": {"x": "k"}}, parameters={"k": 1}, initial={"x": 1}, solver={"until": 0, "dt": 1}
    )
    solution = lg.Study(base, measure={"m": "k"}, **sections).run(device="reference", check=False)
    return {"k": solution["m"].tolist(), "x": solution["x"].tolist()}


def read(table):
    return given(ensemble={"table": table})


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_pandas_with_each_codec(file, codec, version):
    frame = pd.DataFrame({"k": K})
    frame.to_parquet(file, compression=codec, data_page_version=version, write_page_checksum=True)
    assert read(file)["k"] == K


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_polars_and_duckdb_with_each_codec(file, codec):
    pl.DataFrame({"k": K, "x": [1, 2, 3]}).write_parquet(file, compression=codec)
    assert read(file) == {"k": K, "x": [1, 2, 3]}
    # DuckDB makes decimals of these.
    query = "select * from (values (1.5, 1), (2.25, 2), (1000.0, 3)) rows(k, x)"
    for version in ["v1", "v2"]:
        duckdb.sql(f"copy ({query}) to '{file}' (compression {codec}, parquet_version {version})")
        assert read(file) == {"k": K, "x": [1, 2, 3]}


@pytest.mark.parametrize("kind", [pa.float16(), pa.float32()])
def test_narrow_floats(file, kind):
    pq.write_table(pa.table({"k": pa.array([*K, -(2.0**-24)]).cast(kind)}), file)
    assert read(file)["k"] == [*K, -(2.0**-24)]


@pytest.mark.parametrize("as_integer", [False, True])
@pytest.mark.parametrize(
    "kind", [pa.decimal128(7, 3), pa.decimal128(18, 9), pa.decimal128(38, 30), pa.decimal256(76, 60)]
)
def test_decimals_are_rounded_once(file, kind, as_integer):
    column = pa.array([Decimal("0.1"), Decimal("-9.807"), Decimal(1000)], kind)
    pq.write_table(pa.table({"k": column}), file, store_decimal_as_integer=as_integer)
    assert read(file)["k"] == [0.1, -9.807, 1000]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_seconds(file, unit):
    frame = pd.DataFrame({"k": pd.to_timedelta([2, -90], unit="s").as_unit(unit), "x": [7, 8]})
    for saved in [frame, frame.set_index("k"), frame.astype({"k": "category"})]:
        saved.to_parquet(file)
        assert read(file) == read(saved) == {"k": [2, -90], "x": [7, 8]}
    pl.from_pandas(frame).write_parquet(file)
    assert read(file) == {"k": [2, -90], "x": [7, 8]}


def test_intervals_and_times_of_day_are_seconds(file):
    duckdb.sql(f"copy (select interval '2 days 1.5 seconds' as k, time '01:00:00.25' as x) to '{file}'")
    assert read(file) == {"k": [172801.5], "x": [3600.25]}
    for kind in [pa.time32("ms"), pa.time64("us"), pa.time64("ns")]:
        pq.write_table(pa.table({"k": pa.array([datetime.time(0, 1, 1, 500_000)], kind)}), file)
        assert read(file)["k"] == [61.5]


def as_spark(file, kind):
    """Spark stores an interval as a bare count, and says what it is only under this key."""
    table = pa.table({"k": [1_500_000]})
    schema = {"type": "struct", "fields": [{"name": "k", "type": kind}]}
    with pq.ParquetWriter(file, table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": json.dumps(schema)})
    return file


def test_intervals_in_sparks_layout(file):
    assert read(as_spark(file, "interval day to second"))["k"] == [1.5]
    assert read(as_spark(file, "long"))["k"] == [1.5e6]
    with pytest.raises(lg.InputError, match="`k` counts months"):
        read(as_spark(file, "interval year to month"))


@pytest.mark.parametrize(
    "column, options, cause",
    [
        (pd.to_datetime(["2024-01-01"]), {}, "holds dates"),
        (pd.to_datetime(["2024-01-01"]), {"use_deprecated_int96_timestamps": True}, "holds dates"),
        ([datetime.date(2024, 1, 1)], {}, "holds dates"),
        (pd.period_range("2024-01", periods=1, freq="M"), {}, "periods of the calendar"),
        (["1.5"], {}, "holds text"),
        ([None], {}, "the cell is empty"),
        (pd.to_timedelta([None]), {}, "the cell is empty"),
    ],
)
def test_what_is_no_number_is_named(file, column, options, cause):
    pd.DataFrame({"k": column}).to_parquet(file, **options)
    with pytest.raises(lg.InputError, match=f"`k`.*{cause}"):
        read(file)


def test_an_interval_of_months_is_refused(file):
    duckdb.sql(f"copy (select interval '1 month' as k) to '{file}'")
    with pytest.raises(lg.InputError, match="`k` counts months"):
        read(file)


def test_a_range_index_is_read_unless_it_is_stale(file):
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4]}, index=pd.RangeIndex(10, 45, 10, name="k"))
    for saved in [frame, frame[2:], frame[::-1], frame[frame.x != 2]]:
        saved.to_parquet(file)
        assert read(file) == {"k": saved.index.tolist(), "x": saved.x.tolist()}
    table = pa.Table.from_pandas(frame)
    for cut in [table.slice(2), table.filter([True, False, True, True]), pa.concat_tables([table, table])]:
        pq.write_table(cut, file)
        with pytest.raises(lg.InputError, match=f"`k`.* range of 4 values.* {len(cut)} rows"):
            read(file)
    pq.write_table(pa.Table.from_pandas(frame.reset_index()).slice(2), file)
    assert read(file) == {"k": [30, 40], "x": [3, 4]}


@pytest.mark.parametrize("index", [pd.RangeIndex(3, name="kk"), pd.Index([1, 2, 5], name="kk")])
def test_a_misnamed_index_is_refused(file, index):
    frame = pd.DataFrame({"x": K}, index=index)
    frame.to_parquet(file)
    for table in [file, frame, dd.from_pandas(frame, npartitions=2)]:
        with pytest.raises(lg.InputError, match="`kk`, is neither a parameter nor a start"):
            read(table)


@pytest.mark.parametrize("name, k", [(None, [1, 1, 1]), ("k", [4, 5, 6])])
def test_dasks_index(tmp_path, name, k):
    frame = dd.from_pandas(pd.DataFrame({"x": K}, index=pd.RangeIndex(4, 7, name=name)), npartitions=1)
    frame.to_parquet(tmp_path / "folder")
    assert read(tmp_path / "folder" / "part.0.parquet") == read(frame) == {"k": k, "x": K}


@pytest.mark.parametrize("codec", ["none", "snappy", "zstd"])
def test_a_page_that_fails_its_checksum_is_refused(file, codec):
    k = np.random.default_rng(0).random(8)
    options = {"write_page_checksum": True, "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"k": k}), file, compression=codec, **options)
    content = bytearray(file.read_bytes())
    # Random digits do not compress, so they stand in the file as they are.
    content[content.index(k[3:4].tobytes()[:5]) + 2] ^= 1
    file.write_bytes(content)
    with pytest.raises(lg.InputError, match="damaged.*checksum"):
        read(file)


@pytest.mark.parametrize(
    "durations",
    [
        DURATIONS,
        DURATIONS.astype("timedelta64[ns]"),
        list(DURATIONS.astype("timedelta64[ns]")),
        np.array(list(DURATIONS.astype("timedelta64[ns]")), object),
        [datetime.timedelta(seconds=k) for k in K],
        pd.to_timedelta(DURATIONS),
        pd.Series(DURATIONS),
        pd.Series(DURATIONS, dtype="duration[ms][pyarrow]"),
    ],
)
def test_durations_from_python_are_seconds(durations):
    assert given(parameters={"k": durations})["k"] == K
    assert given(parameters={"k": lg.values(durations)})["k"] == K
    assert given(parameters={"k": {"values": durations}})["k"] == K
    assert given(parameters={"k": durations[0]})["k"] == K[:1]
    ramp = lg.Study(
        system={"rates": {"x": "F"}},
        signals={"F": {"times": [0, *durations], "values": [0, *K]}},
        solver={"until": durations[0], **TIGHT},
    )
    assert ramp.run(device="reference")["x"][0] == pytest.approx(1.5**2 / 2)


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_dates_from_python_are_refused(unit):
    dates = np.array(["2024-01-01", "2024-01-02"], f"datetime64[{unit}]")
    zoned = pd.Series(dates).dt.tz_localize("UTC")
    for value in [dates, dates[0], lg.values(dates), {"values": dates}, zoned, datetime.date(2024, 1, 1)]:
        with pytest.raises(lg.InputError, match="`parameters.k.*subtract a starting time"):
            given(parameters={"k": value})
