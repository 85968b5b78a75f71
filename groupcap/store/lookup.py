"""Look some images up in the store: which have a feature, which failed, and which to read.

An image is its key together with its `file`, which is its address less whatever rotates. Two tables
may give one `image_id`, and so one key, to different photos. So an image at a new address is read,
and it is the bytes that save the encoding.

A stored image is stale if an earlier release read its facts, or if it is remote, has no version,
and was last read before its own day of the month.
"""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.photos.address import SOURCE, files_named, key_of
from groupcap.photos.failures import PASSING, Reason
from groupcap.photos.policy import ReadPolicy
from groupcap.storage.scratch import Scratch, open_in_memory
from groupcap.store.table import FACTS_VERSION, NOT_ENCODED

RETRY_DAYS = 30  # until a dead link or a broken file is tried again unasked
KNOWN_GOOD = 6  # stored images that are noted for each source, to test it by

_HOPELESS_ATTEMPTS, _HOPELESS_DAYS = 5, 7  # after both, a passing failure counts as a dead link
_MONTH = 30 * 86400
_SOURCES_NOTED = 32

_TEXT, _MENTION = pa.string(), pa.int64()

# A mention is one appearance of an image in a job, and its number orders the job's images.
MENTIONS = pa.schema(
    {"key": _TEXT, "mention": _MENTION, "name": _TEXT, "address": _TEXT, "image_id": _TEXT}
)
FOUND = pa.schema(
    {
        "mention": _MENTION,
        "row": pa.uint64(),  # null in a dry run, if the image is yet to be encoded
        "has_facts": pa.bool_(),  # as this release reads them
        "content": pa.binary(),  # the hash of the file's bytes, if it is known
    }
)
STALE = pa.schema(
    {
        "row": pa.uint64(),
        "key": _TEXT,
        "address": _TEXT,
        "image_id": _TEXT,
        "unversioned": pa.bool_(),
    }
)
TO_READ = pa.schema(
    {
        "mention": _MENTION,
        "key": _TEXT,
        "address": _TEXT,
        "image_id": _TEXT,
    }
)
FAILURES = pa.schema({"mention": _MENTION, "image": _TEXT, "reason": _TEXT, "detail": _TEXT})


@dataclass(frozen=True)
class Totals:
    """Of distinct images. Those of several look-ups can be added."""

    images: int = 0
    stored: int = 0
    embedded: int = 0  # of those that are stored, by this job
    missing: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # by reason
    by_source: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: Self) -> "Totals":
        return Totals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Answer:
    totals: Totals
    found: pa.Table  # every mention of an image that is stored or missing
    to_read: pa.Table  # the first mention of each, as in the next
    failures: pa.Table
    stale: pa.Table
    known_good: dict[str, list[str]]  # addresses of stored images, by source
    local_example: str | None  # a missing image that is a local file


@dataclass(frozen=True)
class Lookup:
    """One pass over a job's images."""

    policy: ReadPolicy
    wants_facts: bool = False  # or else no image is stale for its facts
    opt_outs: pa.Table | None = None  # `FeatureStore.opt_outs`, for a job that trains

    def answer(self, mentions: pa.Table, outcomes: pa.Table, tried: Iterable[int] = ()) -> Answer:
        """`outcomes` has all that the store holds under these keys, and perhaps more.

        `tried` has the mentions that earlier rounds read, which are not read again.
        """
        with open_in_memory() as scratch:
            db = scratch.db
            db.register("mentions", _with_file(mentions, "address"))
            db.register("tried", pa.table({"mention": pa.array(tried, _MENTION)}))
            db.from_arrow(_with_file(outcomes, "image").drop_columns("image")).create("outcomes")
            self._apply_opt_outs(scratch)
            self._judge(scratch)
            return _answer(scratch, self._stale(scratch))

    def _apply_opt_outs(self, scratch: Scratch) -> None:
        """For training, the features of a file that has opted out, then or since, are failures.

        That holds whichever job met the opt-out, under any key and with any encoder.
        """
        if self.opt_outs is None:
            scratch.db.execute(f"DELETE FROM outcomes WHERE reason = '{Reason.OPTED_OUT}'")
            return
        scratch.db.register("opt_outs", _with_file(self.opt_outs, "image"))
        scratch.db.execute(f"""
            UPDATE outcomes SET reason = '{Reason.OPTED_OUT}', read_at = latest.read_at,
                detail = 'its X-Robots-Tag asks not to be used'
            FROM (SELECT file, max(read_at) AS read_at FROM opt_outs GROUP BY file) AS latest
            WHERE outcomes.file = latest.file AND coalesce(reason = '{NOT_ENCODED}', true)
                AND outcomes.read_at <= latest.read_at""")

    def _judge(self, scratch: Scratch) -> None:
        """Make the table `images`, from each one's `current` row and its last failure since.

        The current row is the best one of the bytes that were read last. A time in the future
        counts as the earliest, or one wrong clock would hide all that was read later.
        """
        passing = ", ".join(f"'{reason}'" for reason in sorted(PASSING))
        scratch.db.execute(f"""
            CREATE TABLE images AS
            WITH timed AS (
                SELECT *, (epoch(read_at) < {time.time()} + 60, read_at, row) AS moment,
                    coalesce(reason = '{NOT_ENCODED}', true) AS was_read
                FROM outcomes),
            latest AS (
                FROM timed WHERE was_read
                QUALIFY content_hash IS NOT DISTINCT FROM first(content_hash) OVER (
                    PARTITION BY key, file ORDER BY moment DESC)),
            current AS (
                FROM latest QUALIFY row_number() OVER (PARTITION BY key, file
                    ORDER BY reason IS NULL DESC, facts_version DESC NULLS LAST, moment DESC) = 1),
            failures AS (
                SELECT key, file, reason, detail, read_at, moment,
                    count(*) OVER same >= {_HOPELESS_ATTEMPTS}
                    AND epoch(read_at) - min(epoch(read_at)) OVER same >= {_HOPELESS_DAYS} * 86400
                    AS is_hopeless
                FROM timed WHERE NOT was_read
                WINDOW same AS (PARTITION BY key, file, reason)
                QUALIFY row_number() OVER (
                    PARTITION BY key, file ORDER BY read_at DESC, row DESC) = 1),
            firsts AS (
                SELECT *, mention IN (FROM tried) AS was_tried FROM mentions
                WHERE mention IN (SELECT min(mention) FROM mentions GROUP BY key, file)),
            joined AS (
                SELECT firsts.*, failures.* EXCLUDE (key, file), content_hash, facts_version,
                    current.read_at AS stored_at, failed_at,
                    if(current.reason IS NULL, row, NULL) AS feature_row,
                    current.reason IS NOT NULL
                        AND coalesce(failures.moment <= current.moment, true) AS was_only_read
                FROM firsts
                LEFT JOIN current USING (key, file) LEFT JOIN failures USING (key, file))
            SELECT * RENAME (feature_row AS row),
                feature_row IS NULL AND (was_only_read OR NOT was_tried AND (
                    read_at IS NULL OR {self.policy.retry_failed} OR reason = '{Reason.BLOCKED}'
                    OR (reason IN ({passing}) AND NOT is_hopeless)
                    OR epoch(read_at) < {time.time()} - {RETRY_DAYS} * 86400)) AS is_missing
            FROM joined""")

    def _stale(self, scratch: Scratch) -> pa.Table:
        """One that could not be read again waits for its next day. Training keeps what it has."""
        now = int(time.time())
        rows = scratch.table(f"""
            SELECT row, key, address, image_id,
                {self.wants_facts} AND coalesce(facts_version, 0) < {FACTS_VERSION} AS is_old
            FROM (SELECT *, {now} - (md5_number_lower(key) % {_MONTH} + {now}) % {_MONTH} AS day
                FROM images WHERE row IS NOT NULL AND NOT {self.policy.for_training})
            WHERE (is_old OR (epoch(stored_at) < day AND address NOT LIKE '/%'))
                AND (failed_at IS NULL OR epoch(failed_at) < day OR {self.policy.retry_failed})""")
        names = (rows[name].to_pylist() for name in ("key", "address", "image_id"))
        lacks = [key == key_of(at, id_, None) for key, at, id_ in zip(*names, strict=True)]
        rows = rows.append_column("unversioned", pa.array(lacks, pa.bool_()))
        return rows.filter(pc.or_(rows["is_old"], rows["unversioned"])).drop_columns("is_old")


def _answer(scratch: Scratch, stale: pa.Table) -> Answer:
    failed = "FROM images WHERE row IS NULL AND NOT is_missing"
    counts = scratch.db.sql("""
        SELECT count(*), count(row), count(row) FILTER (was_tried), count(*) FILTER (is_missing)
        FROM images""").fetchall()[0]
    reasons = scratch.db.sql(f"SELECT reason, count(*) {failed} GROUP BY reason").fetchall()
    sources = scratch.db.sql(f"""
        SELECT regexp_extract(file, '{SOURCE}'), count(*),
            min_by(address, key, {KNOWN_GOOD}) FILTER (row IS NOT NULL)
        FROM images GROUP BY 1 ORDER BY 2 DESC""").fetchall()
    images, stored, embedded, missing = counts
    by_source = Counter({source: count for source, count, _ in sources})
    return Answer(
        Totals(images, stored, embedded, missing, Counter(dict(reasons)), by_source),
        found=scratch.table(f"""
            SELECT mentions.mention, row,
                coalesce(facts_version >= {FACTS_VERSION}, false) AS has_facts,
                content_hash AS content
            FROM mentions JOIN images USING (key, file)
            WHERE row IS NOT NULL OR is_missing"""),
        to_read=scratch.table("""
            SELECT mention, key, address, image_id FROM images WHERE is_missing"""),
        failures=scratch.table(f"SELECT mention, name AS image, reason, detail {failed}"),
        stale=stale,
        known_good=dict([(source, some) for source, _, some in sources if some][:_SOURCES_NOTED]),
        local_example=scratch.value(
            "SELECT min(address) FROM images WHERE is_missing AND address LIKE '/%'"
        ),
    )


def as_mentions(images: pa.Table, first: int = 0) -> pa.Table:
    """Number the rows of a table with `key`, `name`, `address` and perhaps `image_id`."""
    ids = images["image_id"] if "image_id" in images.column_names else pa.nulls(len(images))
    numbers = pa.arange(first, first + len(images))
    return pa.table(
        [images["key"], numbers, images["name"], images["address"], ids], schema=MENTIONS
    )


def _with_file(table: pa.Table, address_column: str) -> pa.Table:
    return table.append_column("file", files_named(table[address_column]))
