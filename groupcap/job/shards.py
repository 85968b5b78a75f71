"""A shard: some neighbouring groups, with the images that they mention. It is the unit of work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap.albums.notes import NOTE
from groupcap.groups import QUERY, SIBLINGS, AlbumFacts, Group
from groupcap.job.reading import POSITIONS_A_TASK
from groupcap.photos.address import image_table
from groupcap.redaction import redacted
from groupcap.storage.sorted_tables import NO_ROWS, Range, Run, SortedTable
from groupcap.store.lookup import FOUND, MENTIONS, as_mentions

SIDES = ("targets", "references")
ALBUM_FACTS = pa.schema(
    {
        "name": pa.string(),
        "photos": pa.int64(),
        "notes": pa.list_(NOTE),
        "span": pa.list_(pa.timestamp("s")),
        "other_keys": pa.string(),
        "language": pa.string(),
        "images": pa.list_(pa.string()),
        "addresses": pa.list_(pa.string()),
    }
)
GROUPS = pa.schema(
    {
        "position": pa.int64(),  # in the output
        "group_id": pa.string(),
        **dict.fromkeys(SIDES, pa.list_(pa.int64())),  # mentions
        QUERY: pa.string(),
        SIBLINGS: pa.string(),
        **{field.name: field.type for field in ALBUM_FACTS},  # null but for albums
    }
)


@dataclass(frozen=True)
class Shard:
    number: int
    groups: Run
    mentions: Run  # one for each distinct image

    def __len__(self) -> int:
        return self.groups.rows

    def part_of(self, table: SortedTable) -> Range:
        return part_of(table, self.number)


def part_of(table: SortedTable, shard: int) -> Range:
    """That shard's rows of a table whose key is a mention or a position."""
    return table.between(shard * POSITIONS_A_TASK, (shard + 1) * POSITIONS_A_TASK)


def as_tables(groups: Sequence[Group], number: int) -> tuple[pa.Table, pa.Table]:
    """The groups and the mentions of the shard with that number."""
    first = number * POSITIONS_A_TASK
    sides = [[group.targets for group in groups], [group.references for group in groups]]
    images = dict.fromkeys(image for side in sides for each in side for image in each)
    mention_of = dict(zip(images, range(first, first + len(images)), strict=True)).__getitem__
    columns = [
        pa.arange(first, first + len(groups)),
        [redacted(group.id) for group in groups],
        *([list(map(mention_of, each)) for each in side] for side in sides),
        [redacted(group.query) for group in groups],
        [group.siblings for group in groups],
        *(
            [group.album and group.album[number] for group in groups]
            for number in range(len(AlbumFacts._fields))
        ),
    ]
    return pa.table(columns, schema=GROUPS), as_mentions(image_table(list(images)), first)


@dataclass(frozen=True)
class OpenShard:
    """A shard in a worker's memory."""

    number: int
    groups: pa.Table
    mentions: pa.Table
    images: pa.Table  # those of the mentions that could be read, with the columns of FOUND too

    @classmethod
    def read(cls, shard: Shard, found: Range) -> Self:
        mentions = shard.mentions.read(MENTIONS)
        return cls(shard.number, shard.groups.read(GROUPS), mentions, mentions).seen(found.read())

    @classmethod
    def empty(cls) -> Self:
        return cls.read(Shard(0, NO_ROWS, NO_ROWS), SortedTable(FOUND).between())

    def seen(self, found: pa.Table) -> Self:
        """With the images that a store has."""
        images = rows_for(found["mention"], self.mentions, "mention")
        for name in FOUND.names[1:]:
            images = images.append_column(name, found[name])
        return replace(self, images=images.filter(images["key"].is_valid()).combine_chunks())

    def where(self, kept: pa.Array | list[bool]) -> Self:
        return replace(self, groups=self.groups.filter(pa.array(kept, pa.bool_())))

    def side(self, name: str) -> pa.ListArray:
        """For each group, its `targets` or its `references`, as places in `images`."""
        mentions = self.groups[name].combine_chunks()
        places = pc.index_in(mentions.flatten(), self.images["mention"])
        is_kept = places.is_valid().to_numpy(zero_copy_only=False)
        ends = np.cumsum([0, *mentions.value_lengths().to_numpy()])
        offsets = np.concatenate([[0], np.cumsum(is_kept)])[ends]
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), places.drop_null())

    def used_mentions(self) -> pa.Table:
        """Of the images that its groups now have."""
        used = pa.concat_arrays([self.side(name).values for name in SIDES]).unique()
        return self.images.take(used).select(MENTIONS.names)


def rows_for(keys: pa.ChunkedArray, table: pa.Table, column: str = "group_id") -> pa.Table:
    """The row of `table` for each of `keys`, in their order. It is all null if there is none."""
    return table.take(pc.index_in(keys, table[column].combine_chunks()))
