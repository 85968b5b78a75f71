"""Stage: pieces of the input -> sorted rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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
    CLICKS,
    EVENTS,
    IMAGES,
    LONG_GROUPS,
    PHOTO_FILES,
    ROLLS,
    WIDE_GROUPS,
    Shape,
)
from groupcap.inputs.inputs import Input, Piece
from groupcap.inputs.rows import ROWS, Reading, TopFolder, by_group
from groupcap.job.job import Job
from groupcap.photos.address import image_table
from groupcap.progress import Progress
from groupcap.searches import sessions
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.lookup import MENTIONS, as_mentions
from groupcap.summaries import hints_on

POSITIONS_A_TASK = 2**32  # each task numbers its rows from its own multiple of this

_ROWS_OF: dict[Shape, Callable[[Batch, Reading], pa.Table]] = {
    PHOTO_FILES: albums.folder_rows,
    ALBUMS: albums.table_rows,
    ROLLS: albums.roll_rows,
    CLICKS: sessions.click_rows,
    EVENTS: sessions.event_rows,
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
    names_an_image: bool


def read_rows(job: Job, source: Input, one_owner: bool) -> Rows:
    return _read(job, source, one_owner, ROWS, {})


def read_mentions(job: Job, source: Input) -> SortedTable:
    """Only the images, for a job that makes no groups."""
    if source.shape != PHOTO_FILES:
        return _read(job, source, False, MENTIONS, {}).table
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
    job: Job, source: Input, one_owner: bool, schema: pa.Schema, apart: Mapping[str, str]
) -> Rows:
    rows_a_run = sizes.rows_a_run(source.size)
    bundles = list(_bundles(source.pieces, rows_a_run))
    readings = [
        Reading(source.image_root, one_owner, number * POSITIONS_A_TASK, apart)
        for number in range(len(bundles))
    ]
    task = partial(_read_pieces, job.work, source.shape, schema, rows_a_run)
    here, runs, notes = is_read_here(job, source), [], []
    with Progress("reading", None, "rows") as progress:
        for found, reading in job.workers.map(task, bundles, readings, here=here):
            runs += found
            notes.append(reading)
            progress.advance(sum(run.rows for run in found))
    parts = {part for reading in notes for part in reading.parts}
    if not apart and (apart := exports.told_apart(parts)):
        return _read(job, source, one_owner, schema, apart)  # they were joined as if they were one
    skipped = sum((reading.skipped for reading in notes), Counter[str]())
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
        names_an_image=any(reading.names_an_image for reading in notes),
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
    pieces: list[Piece],
    reading: Reading,
) -> tuple[list[Run], Reading]:
    runs: list[Run] = []
    held: list[pa.Table] = []

    def save() -> None:
        if any(map(len, held)):
            runs.append(work.save(pa.concat_tables(held, promote_options="default")))
        held.clear()

    for batch in (batch for piece in pieces for batch in piece.batches()):
        rows = _ROWS_OF[shape](batch, reading)
        reading.names_an_image |= rows["key"].null_count < len(rows)
        if schema == MENTIONS:
            rows = as_mentions(rows.filter(rows["key"].is_valid()), reading.position)
        reading.position += max(len(batch), len(rows))
        held.append(rows)
        if sum(map(len, held)) >= rows_a_run:
            save()
    save()
    return runs, reading
