"""The output of `nightly`: a folder of captions for each date, as partitions of one table."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from groupcap.errors import InputError
from groupcap.groups import CAPTION_SCHEMA, CHANGE, added_columns
from groupcap.results.published import Published
from groupcap.results.single_file import is_file_name
from groupcap.storage import files

_PARTITION = "date"
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def iso_date(date: str | datetime.date | None) -> str:
    """As YYYY-MM-DD. None is today, in UTC."""
    if date is None or isinstance(date, datetime.date):
        return f"{date or datetime.datetime.now(datetime.UTC):%Y-%m-%d}"
    with suppress(ValueError):
        if _DATE.fullmatch(date):
            return datetime.date.fromisoformat(date).isoformat()
    raise InputError(f"--date must be a day, as YYYY-MM-DD, not {date!r}")


def folder_of(prefix: str, date: str) -> str:
    if prefix.rpartition("/")[2].startswith(f"{_PARTITION}=") or "{date}" in prefix:
        raise InputError(f"--out {prefix}: give only the prefix; each date gets a folder under it")
    if is_file_name(prefix):
        raise InputError(f"--out {prefix}: nightly writes folders; for one file, use caption")
    return f"{prefix}/{_PARTITION}={date}"


@dataclass(frozen=True)
class Night(Published):
    date: str
    kind: str | None  # of its input
    groups: int

    def own_schema(self) -> pa.Schema:
        schema = self.schema()
        ours = (*CAPTION_SCHEMA.names, CHANGE.name, *added_columns(schema))
        return pa.schema(field for field in schema if field.name not in ours)


@dataclass(frozen=True)
class History:
    """What was published before tonight."""

    previous: Night | None  # the last whole date before this one
    replaced: Night | None  # an earlier run's output for this date
    allow_shrink: bool
    window: Sequence[Night] = ()  # the earlier dates whose clicks are pooled with tonight's

    def refuse_shrinking(self, source: str, groups: int, before: int, deleted: int) -> None:
        """Refuse a night with under half of the previous night's groups.

        Click logs vary by day, so they are compared only with the output that a rerun replaces.
        """
        previous, replaced, problem = self.previous, self.replaced, None
        if replaced and 2 * groups < replaced.groups:
            problem = f"from {replaced.groups:,} groups, as {replaced.date} stands, to {groups:,}"
        elif previous and previous.kind != "clicks" and 2 * groups < before:
            problem = f"from {before:,} groups on {previous.date} to {groups:,}"
        elif previous and previous.kind == "albums" and 2 * deleted > before:
            problem = f"{deleted:,} of the {before:,} albums of {previous.date} are gone"
        if problem and not self.allow_shrink:
            raise InputError(
                f"{source} has shrunk by more than half: {problem}. "
                "Check the address; if it is right, add --allow-shrink"
            )


def all_dates(prefix: str) -> list[Published]:
    """Whole or not, the latest first."""
    return [Published(folder_of(prefix, date)) for date in _dates(prefix)]


def last_published(prefix: str, before: str = "9999") -> Night | None:
    """The latest whole date that is earlier than `before`."""
    earlier = (published(prefix, date) for date in _dates(prefix) if date < before)
    return next(filter(None, earlier), None)


def _dates(prefix: str) -> list[str]:
    names = (name.partition("=") for name in files.children(prefix)[1])
    dates = (date for key, _, date in names if key == _PARTITION and _DATE.fullmatch(date))
    return sorted(dates, reverse=True)


def days_before(prefix: str, date: str, days: int) -> list[Night]:
    """Those of them that were published, the earliest first."""
    day = datetime.date.fromisoformat(date)
    dates = (iso_date(day - datetime.timedelta(days=n)) for n in range(days, 0, -1))
    return [night for each in dates if (night := published(prefix, each))]


def published(prefix: str, date: str) -> Night | None:
    if not (found := Published(folder_of(prefix, date))).is_whole():
        return None
    summary = found.summary()
    groups = summary.get("groups") or summary.get("searches", 0)
    return Night(found.folder, date, summary.get("kind"), groups)


def partition_name(column: str) -> str:
    """A user's column may not be called like the partition key, which readers add."""
    return f"input_{column}" if column.lower() == _PARTITION else column
