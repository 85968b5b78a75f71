"""A table in memory as an input: pandas, Arrow, Polars, or a Ray Dataset."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from groupcap import limits, sizes
from groupcap.errors import InputError
from groupcap.inputs.batches import ROWS_A_BATCH, Batch
from groupcap.inputs.columns import WIDE_GROUPS, Naming, Shape
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.tables import IMAGES_A_WIDE_ROW

Frame = Any

NAME = "the frame"  # in messages, where a file's name would be


@dataclass(frozen=True)
class FramePiece:
    columns: dict[str, list[Any]]  # under our names
    rows: range  # counted from 0, as the frame's own methods count
    size: int

    def batches(self) -> Iterator[Batch]:
        for start in range(0, len(self.rows), ROWS_A_BATCH):
            span = slice(start, start + ROWS_A_BATCH)
            yield Batch(
                NAME, {name: own[span] for name, own in self.columns.items()}, self.rows[span]
            )


def read_frame(
    frame: Frame, shapes: Sequence[Shape], options: ReadOptions
) -> tuple[Shape, list[str], list[FramePiece], ReadOptions]:
    """Its shape, its columns and its pieces. Relative paths start at the current folder."""
    if options.exclude:
        raise InputError("exclude is for a folder of photos, and not for a frame")
    header, cells = _columns(frame)
    naming, count = Naming(options.columns), len(cells[0]) if cells else 0
    try:
        if len(header) > limits.COLUMNS:
            raise ValueError(f"over {limits.COLUMNS:,} columns")
        names = naming.renamed(header, shape := naming.shape_of(header, shapes))
    except ValueError as error:
        problem = str(error).replace("--column", "columns=")
        raise InputError(f"{NAME}: {problem}") from None
    images = IMAGES_A_WIDE_ROW if shape == WIDE_GROUPS else 1
    step, pieces = sizes.rows_a_run(count * images) // images or 1, []
    for start in range(0, count, step):
        rows = range(start, min(start + step, count))
        own = {name: each[start : rows.stop] for name, each in zip(names, cells, strict=True)}
        pieces.append(FramePiece(own, rows, len(rows) * images))
    return shape, names, pieces, replace(options, images=options.images or str(Path.cwd()))


def _columns(frame: Frame) -> tuple[tuple[str, ...], list[list[Any]]]:
    pandas = sys.modules.get("pandas")  # without which there can be no such frame
    if pandas and isinstance(frame, pandas.DataFrame):
        unused = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(unused) if unused else frame
        columns = (own.astype(object).where(own.notna(), None) for _, own in frame.items())
        return tuple(map(str, frame.columns)), [list(map(_plain, own)) for own in columns]
    if type(frame).__module__.startswith("polars") and hasattr(frame, "lazy"):
        frame = frame.lazy().collect()
        return tuple(frame.columns), [list(map(_plain, own.to_list())) for own in frame]
    if hasattr(frame, "map_batches") and hasattr(frame, "iter_batches"):  # a Ray Dataset
        blocks = list(frame.iter_batches(batch_size=None, batch_format="pyarrow"))
        frame = pa.concat_tables(blocks or [pa.table({})], promote_options="permissive")
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "schema"):
        kinds = "a path, or a table of pandas, Arrow, Polars or Ray Data"
        raise InputError(f"the input should be {kinds}; not {type(frame).__name__}")
    table = pa.table(frame)
    return tuple(table.column_names), [list(map(_plain, own.to_pylist())) for own in table.columns]


def _plain(cell: Any) -> Any:
    """As it would come back from a file."""
    if isinstance(cell, list | tuple | set | np.ndarray):
        return list(map(_plain, cell))
    if isinstance(cell, Image.Image):  # as a Hugging Face table would hold it, which is refused
        return {"bytes": f"a picture of {cell.width} by {cell.height}"}
    if isinstance(cell, np.generic):
        return cell.item()
    return os.fspath(cell) if isinstance(cell, os.PathLike) else cell
