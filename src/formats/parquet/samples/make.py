"""Writes the files that the unit tests read. Run it in this folder."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

rows = range(300)
table = pa.table(
    {
        "plain": [row / 4 for row in rows],
        "gaps": [None if row % 3 == 0 or 100 <= row < 200 else float(row % 7) for row in rows],
        "unsigned": pa.array([2**32 - 1 - row for row in rows], pa.uint32()),
        "word": [[None, "ab", "c"][row % 3] for row in rows],
    }
)
for version in [1, 2]:
    pq.write_table(
        table,
        f"zstd-v{version}.parquet",
        compression="zstd",
        data_page_version=f"{version}.0",
        use_dictionary=["gaps", "word"],
        row_group_size=200,
        data_page_size=1,
        write_batch_size=100,
        write_statistics=False,
        store_schema=False,
    )

durations = pd.to_timedelta([0, 500, 1500, 2500], unit="ms").as_unit("ms")
frame = pd.DataFrame({"x": durations}, index=pd.RangeIndex(10, 50, 10, name="k"))
pq.write_table(pa.Table.from_pandas(frame).slice(2), "sliced.parquet")
