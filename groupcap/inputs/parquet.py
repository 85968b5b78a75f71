"""Parquet files, of which a worker can read any range of rows."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from groupcap import limits
from groupcap.errors import InputError
from groupcap.inputs.batches import ROWS_A_BATCH
from groupcap.inputs.json_files import TOO_DEEP
from groupcap.storage import files


def is_parquet(uri: str) -> bool:
    """By its content, whatever its name."""
    with files.open_seekable(uri) as file:
        return file.read(4) == b"PAR1"


def layout(uri: str) -> tuple[tuple[str, ...], int]:
    """The names of the columns, and the number of rows."""
    with _opened(uri) as file:
        return tuple(file.schema_arrow.names), file.metadata.num_rows


def binary_columns(uri: str) -> list[str]:
    """Those of bytes, or of objects with a field `bytes`."""
    with _opened(uri) as file:
        return [
            field.name
            for field in file.schema_arrow
            if "binary" in str(field.type).partition("<")[0]
            or (pa.types.is_struct(field.type) and "bytes" in field.type.names)
        ]


def read_rows(uri: str, rows: range, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with _opened(uri) as file:
        size = min(ROWS_A_BATCH, limits.LINE_CHARACTERS // max(1, _row_bytes(file)))
        end = 0
        for number in range(file.num_row_groups):
            start, end = end, end + file.metadata.row_group(number).num_rows
            if end <= rows.start or start >= rows.stop:
                continue
            for batch in file.iter_batches(size, [number], columns, use_threads=False):
                if len(wanted := batch[max(0, rows.start - start) : rows.stop - start]):
                    yield wanted
                if (start := start + len(batch)) >= rows.stop:
                    return


@contextmanager
def _opened(uri: str) -> Iterator[pq.ParquetFile]:
    with files.open_seekable(uri) as stream, files.damage_named(uri):
        file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=4 * 2**20)
        if len(file.schema_arrow) > limits.COLUMNS:
            raise InputError(f"{uri}, its columns: over {limits.COLUMNS:,} columns")
        if _depth(pa.struct(file.schema_arrow)) > limits.NESTING:
            raise InputError(f"{uri}: {TOO_DEEP}")
        if _row_bytes(file) > limits.LINE_CHARACTERS:
            raise InputError(f"{uri}: a row is limited to {limits.LINE_CHARACTERS:,} bytes")
        yield file


def _row_bytes(file: pq.ParquetFile) -> int:
    """The mean size of a row, in the row group where that is largest."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)


def _depth(kind: pa.DataType) -> int:
    return max((1 + _depth(kind.field(n).type) for n in range(kind.num_fields)), default=0)
