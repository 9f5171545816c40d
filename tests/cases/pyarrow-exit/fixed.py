"""A short script reads Parquet from a buffer that Arrow owns, checks it, and ends."""

import pyarrow as pa
import pyarrow.parquet as pq


def main():
    blob = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": [1, 2, 3], "name": ["a", "b", "c"]}), blob)
    table = pq.read_table(pa.BufferReader(blob.getvalue()))
    assert table.column("id").to_pylist() == [1, 2, 3]


if __name__ == "__main__":
    main()
