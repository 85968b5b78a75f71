"""The output folder of a captioning job."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from groupcap.groups import Status
from groupcap.storage.staging import Staging

CAPTION_FILES = re.compile(
    r"captions-\d+\.parquet|_run\.json|_report\.html|_\w+/part-\d+\.jsonl\.gz"
)

_ROWS_A_FILE = 250_000
_EXAMPLES = 10


@dataclass
class Tally:
    statuses: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)  # among the examples

    def add(self, rows: pa.Table) -> None:
        self.statuses.update(rows["status"].to_pylist())
        captioned = rows.select(["group_id", "caption", "status"]).drop_null()
        for row in captioned.slice(0, _EXAMPLES - len(self.examples)).to_pylist():
            self.examples[row["group_id"]] = row["caption"]
            if row["status"] != Status.OK:
                self.doubtful.append(row["group_id"])


def stage_captions(tables: Iterable[pa.Table], schema: pa.Schema, staging: Staging) -> Tally:
    """Write the rows as Parquet files: at least one, so that an empty job has its columns too."""
    tally, held, written = Tally(), [schema.empty_table()], 0

    def flush() -> None:
        staging.add_table(f"captions-{written:05}.parquet", pa.concat_tables(held))
        del held[1:]

    for table in tables:
        if sum(map(len, held)) >= _ROWS_A_FILE:
            flush()
            written += 1
        tally.add(table)
        held.append(table.select(schema.names).cast(schema))
    flush()
    return tally
