"""Look some images up in the store: which have a feature, which failed, and which to read.

An image is its key together with its `file`, which is its address less whatever rotates. Two tables
may give one `image_id`, and so one key, to different photos.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Self

import pyarrow as pa

from groupcap.photos.address import SOURCE, files_named
from groupcap.photos.facts import UNREADABLE
from groupcap.photos.failures import PASSING, Reason
from groupcap.photos.policy import ReadPolicy
from groupcap.storage.scratch import Scratch, open_in_memory
from groupcap.store import moves
from groupcap.store.table import NOT_ENCODED, Snapshot

RETRY_DAYS = 30  # until a dead link or a broken file is tried again unasked
KNOWN_GOOD = 6  # stored images that are noted for each source, to test it by

_HOPELESS_ATTEMPTS, _HOPELESS_DAYS = 5, 7  # after both, a passing failure counts as a dead link
_SAMPLING_ROUNDS = 2  # of reading, after which no image waits for a sample to be compared
_SOURCES_NOTED = 32

_TEXT, _MENTION = pa.string(), pa.int64()

# A mention is one appearance of an image in a job, and its number orders the job's images.
MENTIONS = pa.schema(
    {"key": _TEXT, "mention": _MENTION, "name": _TEXT, "address": _TEXT, "image_id": _TEXT}
)
FOUND = pa.schema(
    {
        "mention": _MENTION,
        "row": pa.uint64(),  # null: the image is yet to be encoded
        "facts_row": pa.uint64(),  # that row, or else one with only its facts
        "has_facts": pa.bool_(),
        "content": pa.binary(),  # the hash of the file's bytes, if it is known
    }
)
WITHOUT_FACTS = pa.schema({"row": pa.uint64(), "address": _TEXT, "image_id": _TEXT})
TO_READ = pa.schema(
    {
        "mention": _MENTION,
        "key": _TEXT,
        "address": _TEXT,
        "image_id": _TEXT,
        "first_attempt": pa.bool_(),
    }
)
FAILURES = pa.schema({"mention": _MENTION, "image": _TEXT, "reason": _TEXT, "detail": _TEXT})
MOVED = pa.schema({"row": pa.uint64(), "address": _TEXT})  # features to copy to a new address


@dataclass(frozen=True)
class Totals:
    """Of distinct images. Those of several look-ups can be added."""

    images: int = 0
    stored: int = 0
    embedded: int = 0  # of those that are stored, by this job
    missing: int = 0  # to be read now, or after a sample of moved images has been compared
    failures: Counter[str] = field(default_factory=Counter)  # by reason
    stored_by_source: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: Self) -> "Totals":
        return Totals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Answer:
    totals: Totals
    found: pa.Table  # every mention of an image that is stored or missing
    to_read: pa.Table  # the first mention of each, as in the next two
    failures: pa.Table
    moved: pa.Table
    without_facts: pa.Table
    known_good: dict[str, list[str]]  # addresses of stored images, by source
    local_example: str | None  # a missing image that is a local file


@dataclass(frozen=True)
class Lookup:
    """One pass over a job's images. It only reads the store, which need not exist.

    Read the images `to_read`, look up again, and repeat until there are none: an image that may
    only have moved waits until a few like it have been compared.
    """

    snapshot: Snapshot
    policy: ReadPolicy
    rounds: int = 0  # of reading so far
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
            _set_surveyed_aside(scratch)
            _drop_replaced(scratch)
            self._apply_opt_outs(scratch)
            self._judge(scratch)
            self._follow_moves(scratch)
            if not self.rounds:
                _read_each_key_once(scratch)
            return _answer(scratch, self.policy.retry_failed)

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
            WHERE outcomes.file = latest.file AND reason IS NULL
                AND outcomes.read_at <= latest.read_at""")

    def _judge(self, scratch: Scratch) -> None:
        """Make the table `images`. An image's first feature outranks all, then its last failure."""
        passing = ", ".join(f"'{reason}'" for reason in sorted(PASSING))
        scratch.db.execute(f"""
            CREATE TABLE images AS
            WITH features AS (
                SELECT key, file, min(row) AS row FROM outcomes WHERE reason IS NULL GROUP BY ALL),
            failures AS (
                SELECT key, file, reason, detail, read_at,
                    count(*) OVER same >= {_HOPELESS_ATTEMPTS}
                    AND epoch(read_at) - min(epoch(read_at)) OVER same >= {_HOPELESS_DAYS} * 86400
                    AS is_hopeless
                FROM outcomes WHERE reason IS NOT NULL
                WINDOW same AS (PARTITION BY key, file, reason)
                QUALIFY row_number() OVER (
                    PARTITION BY key, file ORDER BY read_at DESC, row DESC) = 1),
            firsts AS (
                SELECT *, mention IN (FROM tried) AS was_tried FROM mentions
                WHERE mention IN (SELECT min(mention) FROM mentions GROUP BY key, file))
            SELECT firsts.*, row, surveyed_row, surveyed_content, reason, detail, read_at,
                was_tried AND row IS NOT NULL AS was_embedded,
                row IS NULL AND (NOT was_tried OR surveyed_row IS NOT NULL) AND (
                    read_at IS NULL OR {self.policy.retry_failed} OR reason = '{Reason.BLOCKED}'
                    OR (reason IN ({passing}) AND NOT is_hopeless)
                    OR epoch(read_at) < epoch(now()) - {RETRY_DAYS} * 86400) AS is_missing,
                false AS must_wait, false AS has_moved
            FROM firsts LEFT JOIN surveyed USING (key, file)
            LEFT JOIN features USING (key, file) LEFT JOIN failures USING (key, file)""")

    def _follow_moves(self, scratch: Scratch) -> None:
        """Deal with images whose key has a feature from another address. See `moves.py`."""
        if not scratch.value("""
                SELECT count(*) FROM (FROM images WHERE row IS NULL)
                SEMI JOIN (FROM outcomes WHERE reason IS NULL) USING (key)"""):
            return
        candidates = scratch.table(f"""
            SELECT mention, images.file, earlier.file AS earlier_file, earlier.row AS earlier_row
            FROM images JOIN (
                FROM outcomes WHERE reason IS NULL
                QUALIFY row_number() OVER (PARTITION BY key ORDER BY row DESC) <= {moves.CANDIDATES}
            ) AS earlier ON images.key = earlier.key AND images.file != earlier.file
            ORDER BY mention""")
        rows = (row for batch in candidates.to_batches(4096) for row in batch.to_pylist())
        scratch.load("moves", moves.MOVE_SCHEMA, moves.likely_moves(rows))
        changes = scratch.table(f"""
            SELECT change, max_by(row, row, {moves.MOST_COMPARED}) AS rows,
                max_by(earlier_row, row, {moves.MOST_COMPARED}) AS earlier_rows
            FROM moves JOIN images USING (mention) GROUP BY change
            HAVING bool_or(row IS NULL)
                AND bool_and(row IS NOT NULL OR reason IS DISTINCT FROM '{Reason.OPTED_OUT}')""")
        scratch.load("alike", moves.ALIKE_SCHEMA, moves.alike(changes.to_pylist(), self.snapshot))
        scratch.db.execute("""
            UPDATE images SET row = earlier_row, is_missing = false, has_moved = NOT may_rotate
            FROM moves JOIN alike USING (change)
            WHERE images.mention = moves.mention AND is_sure AND row IS NULL""")
        if self.rounds < _SAMPLING_ROUNDS:
            scratch.db.execute(f"""
                UPDATE images SET must_wait = true WHERE mention IN (
                    SELECT mention FROM images
                    JOIN moves USING (mention) JOIN alike USING (change) WHERE is_missing
                    QUALIFY row_number() OVER (
                        PARTITION BY change ORDER BY read_at IS NOT NULL, md5(key || file)
                    ) > {moves.SAMPLE})""")


def _set_surveyed_aside(scratch: Scratch) -> None:
    """Make the table `surveyed`, of images that were last read for their facts alone.

    Such an image can be read, whatever failed before. A time in the future counts as the earliest,
    or one wrong clock would hide every later failure.
    """
    when = "(epoch(read_at) < epoch(now()) + 60, read_at, row)"
    scratch.db.execute(f"""
        CREATE TABLE surveyed AS
        SELECT key, file, arg_max(row, {when}) AS surveyed_row,
            arg_max(content_hash, {when}) AS surveyed_content FROM outcomes
        WHERE reason != '{Reason.OPTED_OUT}' GROUP BY ALL
        HAVING arg_max(reason, {when}) = '{NOT_ENCODED}';
        DELETE FROM outcomes WHERE reason = '{NOT_ENCODED}'
            OR (reason != '{Reason.OPTED_OUT}' AND (key, file) IN (SELECT key, file FROM surveyed))
        """)


def _drop_replaced(scratch: Scratch) -> None:
    """A feature that was stored without facts gives way to its copy with them."""
    scratch.db.execute("""
        DELETE FROM outcomes USING outcomes AS copy
        WHERE outcomes.key = copy.key AND outcomes.file = copy.file AND outcomes.reason IS NULL
            AND coalesce(outcomes.width, -1) < least(coalesce(copy.width, -1), 1)""")


def _read_each_key_once(scratch: Scratch) -> None:
    """One photo may have many addresses, so a new key is first read at just one of them."""
    scratch.db.execute("""
        UPDATE images SET must_wait = true WHERE mention IN (
            SELECT mention FROM (FROM images WHERE is_missing AND image_id IS NOT NULL)
            ANTI JOIN (FROM outcomes WHERE reason IS NULL) USING (key)
            QUALIFY row_number() OVER (PARTITION BY key ORDER BY mention) > 1)""")


def _answer(scratch: Scratch, retry_failed: bool) -> Answer:
    failed = "FROM images WHERE row IS NULL AND NOT is_missing"
    counts = scratch.db.sql("""
        SELECT count(*), count(row), count(*) FILTER (was_embedded), count(*) FILTER (is_missing)
        FROM images""").fetchall()[0]
    reasons = scratch.db.sql(f"SELECT reason, count(*) {failed} GROUP BY reason").fetchall()
    sources = scratch.db.sql(f"""
        SELECT regexp_extract(file, '{SOURCE}'), count(*), min_by(address, key, {KNOWN_GOOD})
        FROM images WHERE row IS NOT NULL GROUP BY 1 ORDER BY 2 DESC""").fetchall()
    images, stored, embedded, missing = counts
    by_source = Counter({source: count for source, count, _ in sources})
    return Answer(
        Totals(images, stored, embedded, missing, Counter(dict(reasons)), by_source),
        found=scratch.table(f"""
            SELECT mentions.mention, row, coalesce(row, surveyed_row) AS facts_row,
                coalesce(width > {UNREADABLE}, surveyed_row IS NOT NULL) AS has_facts,
                coalesce(content_hash, surveyed_content) AS content
            FROM mentions JOIN images USING (key, file)
            LEFT JOIN (SELECT row, width, content_hash FROM outcomes) USING (row)
            WHERE row IS NOT NULL OR is_missing"""),
        to_read=scratch.table("""
            SELECT mention, key, address, image_id, read_at IS NULL AS first_attempt
            FROM images WHERE is_missing AND NOT must_wait"""),
        failures=scratch.table(f"SELECT mention, name AS image, reason, detail {failed}"),
        moved=scratch.table("SELECT row, address FROM images WHERE has_moved"),
        without_facts=scratch.table(f"""
            SELECT row, min(address) AS address, min(image_id) AS image_id
            FROM images JOIN outcomes USING (row)
            WHERE width IS NULL OR (width = {UNREADABLE} AND {retry_failed}) GROUP BY row"""),
        known_good={source: addresses for source, _, addresses in sources[:_SOURCES_NOTED]},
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
