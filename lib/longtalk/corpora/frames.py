"""Tables whose cells have types: Parquet files and DataFrames."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from longtalk.corpora import limits
from longtalk.corpora.reading import Records
from longtalk.errors import LongtalkError


def parquet_records(content: bytes, name: str) -> Records:
    try:
        _require_within_limits(content, name)
        batches = pq.ParquetFile(pa.BufferReader(content)).iter_batches(4096)
        for number, record in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
            yield f"{name}, row {number}", record
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise LongtalkError(f"{name} cannot be read as Parquet: {error}") from error


def frame_records(frame: pd.DataFrame, name: str) -> Records:
    """Each row by heading, with None for a missing cell. A named index counts as a column."""
    if not isinstance(frame, pd.DataFrame):
        raise LongtalkError(f"A corpus is a name, a path or a DataFrame, not {frame!r:.80}.")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise LongtalkError(f"{name}: several columns are called {twice[0]!r}; keep one.")
    header, cells = list(frame.columns), frame.astype(object).where(frame.notna(), None)
    for label, *row in cells.itertuples(name=None):
        yield f"{name}, row {label}", dict(zip(header, row, strict=True))


def _require_within_limits(content: bytes, name: str) -> None:
    """A few bytes can stand for a long run of rows, or for one long text in every row."""
    where, file = f"{name}, unpacked,", pq.ParquetFile(pa.BufferReader(content))
    groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
    chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
    limits.require_within(limits.LINES, sum(group.num_rows for group in groups), "rows", name)
    stated = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
    limits.require_within(limits.BYTES, stated, "bytes", where)
    # Read so, a text that many rows share is held once.
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=range(len(file.schema)))
    size = 0
    for number in range(len(groups)):
        columns = file.read_row_group(number).columns
        size += sum(_size(chunk) for column in columns for chunk in column.chunks)
        limits.require_within(limits.BYTES, size, "bytes", where)


def _size(array: Any) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_size, array.flatten()))
    if pa.types.is_nested(array.type):
        return _size(array.values)
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    return array.nbytes
