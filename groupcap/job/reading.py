"""Stage: pieces of the input -> sorted rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from groupcap import sizes
from groupcap.albums import exports, owners, remarks
from groupcap.albums import reading as albums
from groupcap.errors import InputError
from groupcap.inputs import group_files
from groupcap.inputs.batches import Batch
from groupcap.inputs.columns import (
    ALBUMS,
    IMAGES,
    LONG_GROUPS,
    PHOTO_FILES,
    ROLLS,
    WIDE_GROUPS,
    Shape,
)
from groupcap.inputs.inputs import Input, Piece
from groupcap.inputs.plain_csv import NotPlain, Span, in_spans
from groupcap.inputs.rows import ROWS, Reading, TopFolder, by_group
from groupcap.job.job import Job
from groupcap.photos.address import image_table
from groupcap.progress import Progress, log
from groupcap.searches import sessions
from groupcap.searches.catalogue import with_pictures
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.lookup import MENTIONS, as_mentions
from groupcap.summaries import hints_on

POSITIONS_A_TASK = 2**32  # each task numbers its rows from its own multiple of this

_ROWS_OF: dict[Shape, Callable[[Batch, Reading], pa.Table]] = {
    PHOTO_FILES: albums.folder_rows,
    ALBUMS: albums.table_rows,
    ROLLS: albums.roll_rows,
    WIDE_GROUPS: group_files.wide_rows,
    LONG_GROUPS: group_files.long_rows,
    IMAGES: group_files.image_rows,
}


@dataclass(frozen=True)
class Rows:
    table: SortedTable
    skipped: Counter[str]
    is_day_first: dict[str, bool]  # for the columns of dates whose values settle it
    unlisted: list[str]
    is_nested: bool  # a folder has photos two or more levels deep
    top_folders: dict[str, TopFolder]
    is_an_export: bool  # all of the folder is one
    user_columns: list[str]  # of a log

    def cuts(self) -> list[str]:
        """Between shards."""
        return self.table.cuts(sizes.rows_a_shard(len(self.table)))


def read_rows(job: Job, source: Input, one_owner: bool) -> Rows:
    if source.kind == "clicks":
        return read_log(job, source)
    return _read(job, source, ROWS, Reading(source.image_root, one_owner, 0))


def read_log(
    job: Job, source: Input, catalogue: SortedTable | None = None, keeps_columns: bool = True
) -> Rows:
    """With a `catalogue`, the log's products are ids, which get their pictures from it."""
    first = Reading(source.image_root, False, 0, keeps_columns=keeps_columns)
    first.by_product = catalogue is not None
    try:
        spans = replace(source, pieces=in_spans(source.pieces))
        return _read(job, spans, sessions.LOG_ROWS, first, catalogue)
    except NotPlain as found:
        log.info(f"{found} is not plain CSV with a row on each line, so it is read more slowly")
        return _read(job, source, sessions.LOG_ROWS, first, catalogue)


def read_mentions(job: Job, source: Input) -> SortedTable:
    """Only the images, for a job that makes no groups."""
    if source.shape != PHOTO_FILES:
        return _read(job, source, MENTIONS, Reading(source.image_root, False, 0)).table
    rows = read_rows(job, source, False).table  # a sidecar anywhere may withhold a photo
    ranges = list(rows.ranges(rows.cuts(sizes.rows_a_run(len(rows)))))
    task, numbers = partial(_folder_mentions, job.work), range(len(ranges))
    runs = job.workers.map(task, numbers, ranges, here=is_read_here(job, source))
    return SortedTable(MENTIONS, list(runs))


def is_read_here(job: Job, source: Input) -> bool:
    """Other nodes may not see this machine's disk."""
    return job.is_on_cluster and source.is_local


def _folder_mentions(work: WorkFolder, number: int, rows: Range) -> Run:
    found = albums.folder_albums(by_group(rows.read()), True, Counter())
    photos = dict.fromkeys(photo for album in found for photo in album.photos if photo)
    return work.save(as_mentions(image_table(list(photos)), number * POSITIONS_A_TASK))


def _read(
    job: Job, source: Input, schema: pa.Schema, first: Reading, catalogue: SortedTable | None = None
) -> Rows:
    """Each task starts with a copy of `first`."""
    rows_a_run = sizes.rows_a_run(source.size)
    bundles = list(_bundles(source.pieces, rows_a_run))
    readings = [
        replace(deepcopy(first), position=number * POSITIONS_A_TASK)
        for number in range(len(bundles))
    ]
    task = partial(_read_pieces, job.work, source.shape, schema, rows_a_run, catalogue)
    here, runs, notes = is_read_here(job, source), [], []
    with Progress("reading", None, "rows") as progress:
        for found, reading in job.workers.map(task, bundles, readings, here=here):
            if isinstance(found, NotPlain):
                raise found
            runs += found
            notes.append(reading)
            progress.advance(sum(run.rows for run in found))
    parts = {part for reading in notes for part in reading.parts}
    if not first.apart and (apart := exports.told_apart(parts)):  # they were joined as if one
        return _read(job, source, schema, replace(first, apart=apart))
    skipped = sum((reading.skipped for reading in notes), Counter[str]())
    for column in ("album", "session", "image", "product"):
        if skipped[f"no_{column}"] and not any(reading.names_an_image for reading in notes):
            raise InputError(f"{source.uri} gives no groups: its column {column} is blank")
    if source.shape == PHOTO_FILES and not any(reading.has_photos for reading in notes):
        others = ", ".join(f"{count:,} {kind}" for kind, count in skipped.items())
        problem = f"{source.uri} holds no photos" + f" (skipped: {others})" * bool(others)
        raise InputError(" ".join([problem, *hints_on(skipped)]))
    top_folders: dict[str, TopFolder] = {}
    for name, folder in (each for reading in notes for each in reading.top_folders.items()):
        owners.note(top_folders, name, folder)
    return Rows(
        SortedTable(schema, runs),
        skipped,
        is_day_first=remarks.conclude((reading.remarks for reading in notes), skipped),
        unlisted=sorted({each for reading in notes for each in reading.unlisted}),
        is_nested=any(reading.is_nested for reading in notes),
        top_folders=top_folders,
        is_an_export=owners.are_one_export(top_folders, parts, source.uri),
        user_columns=sessions.user_columns(sorted({n for r in notes for n in r.user_columns})),
    )


def _bundles(pieces: Sequence[Piece], most: int) -> Iterator[list[Piece]]:
    """Small pieces share a task."""
    bundle, size = list[Piece](), 0
    for piece in pieces:
        if bundle and size + piece.size > most:
            yield bundle
            bundle, size = [], 0
        bundle.append(piece)
        size += piece.size
    if bundle:
        yield bundle


def _read_pieces(
    work: WorkFolder,
    shape: Shape,
    schema: pa.Schema,
    rows_a_run: int,
    catalogue: SortedTable | None,
    pieces: list[Piece],
    reading: Reading,
) -> tuple[list[Run] | NotPlain, Reading]:
    runs: list[Run] = []
    held: list[pa.Table] = []

    def save() -> None:
        if any(map(len, held)):
            rows = pa.concat_tables(held, promote_options="default")
            runs.append(work.save(with_pictures(rows, catalogue) if catalogue else rows))
        held.clear()

    rows_of = partial(sessions.log_rows, shape) if shape.kind == "clicks" else _ROWS_OF[shape]
    for piece in pieces:
        try:
            for batch in piece.batches():
                rows = rows_of(batch, reading)
                reading.names_an_image |= rows["key"].null_count < len(rows)
                if schema == MENTIONS:
                    rows = as_mentions(rows.filter(rows["key"].is_valid()), reading.position)
                reading.position += max(len(batch), len(rows))
                held.append(rows)
                if sum(map(len, held)) >= rows_a_run:
                    save()
        except (InputError, NotPlain):
            if isinstance(piece, Span):  # only the careful reader knows the line
                return NotPlain(piece.whole.uri), reading
            raise
    save()
    return runs, reading
