"""Set a job's distinct images against the store: which are there, which failed, which to read."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from groupcap.features.store import OUTCOME_SCHEMA, FeatureStore
from groupcap.images.address import IMAGE_SCHEMA
from groupcap.images.failures import PASSING
from groupcap.storage.scratch import Scratch

RETRY_DAYS = 30  # until a dead link or a broken file is tried again unasked


class Census:
    """Keeps its tables in scratch space: `wanted` for the images, `census` for their state."""

    def __init__(
        self, images: Iterable[pa.Table], store: FeatureStore, scratch: Scratch, retry_failed: bool
    ) -> None:
        self._store, self._scratch = store, scratch
        passing = ", ".join(f"'{reason}'" for reason in sorted(PASSING))
        self._due = f"""NOT stored AND (
            read_at IS NULL OR {retry_failed} OR reason IN ({passing})
            OR epoch(read_at) < epoch(now()) - {RETRY_DAYS} * 86400)"""
        scratch.load("mentions", IMAGE_SCHEMA, images)
        scratch.db.execute("""
            CREATE TABLE wanted AS
            SELECT key, name, address, rowid AS position FROM mentions
            WHERE rowid IN (SELECT min(rowid) FROM mentions GROUP BY key);
            DROP TABLE mentions""")
        self.images: int = scratch.value("SELECT count(*) FROM wanted")
        store.create()
        self.refresh()

    def refresh(self) -> None:
        """Ask the store again. A feature outranks any failure, and a later failure an earlier."""
        keys = (row["key"] for row in self._scratch.rows("SELECT key FROM wanted"))
        self._scratch.load("outcomes", OUTCOME_SCHEMA, self._store.outcomes(keys, self.images))
        self._scratch.db.execute("""
            CREATE OR REPLACE TABLE census AS
            WITH best AS (
                SELECT * FROM outcomes SEMI JOIN wanted USING (key)
                QUALIFY row_number() OVER (
                    PARTITION BY key ORDER BY reason IS NULL DESC, read_at DESC) = 1)
            SELECT wanted.*, reason, detail, read_at,
                read_at IS NOT NULL AND reason IS NULL AS stored
            FROM wanted LEFT JOIN best USING (key)""")

    def count_stored(self) -> int:
        return self._scratch.value("SELECT count(*) FROM census WHERE stored")

    def count_due(self) -> int:
        return self._scratch.value(f"SELECT count(*) FROM census WHERE {self._due}")

    def due(self, rows: int) -> Iterator[pa.Table]:
        """The images to read, in order of first mention so that a group's rows stay together."""
        query = f"""
            SELECT key, address, read_at IS NULL AS first_attempt FROM census
            WHERE {self._due} ORDER BY position"""
        return self._scratch.tables(query, rows)

    def stored(self) -> Iterator[pa.Table]:
        return self._scratch.tables("SELECT name, address, key FROM census WHERE stored")

    def local_example(self) -> str | None:
        """A local file among the images to read, if there is one."""
        query = f"SELECT min(address) FROM census WHERE {self._due} AND address LIKE '/%'"
        return self._scratch.value(query)

    def failures(self) -> Iterator[dict[str, str]]:
        return self._scratch.rows(
            "SELECT name AS image, reason, detail FROM census WHERE NOT stored ORDER BY position"
        )

    def failures_by_reason(self) -> dict[str, int]:
        query = (
            "SELECT reason, count(*) AS n FROM census WHERE NOT stored GROUP BY 1 ORDER BY 2 DESC"
        )
        return {row["reason"]: row["n"] for row in self._scratch.rows(query)}
