"""A job's groups, read once and kept on the driver's disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from groupcap.errors import InputError
from groupcap.groups import QUERY, SIBLINGS, Group
from groupcap.images.address import IMAGE_SCHEMA
from groupcap.storage.scratch import Scratch

_IMAGES = pa.list_(pa.struct(IMAGE_SCHEMA))
_GROUPS_A_BLOCK = 512

# What a captioning worker reads. The other columns pass through it.
WORK_SCHEMA = pa.schema(
    {"targets": _IMAGES, "references": _IMAGES, QUERY: pa.string(), SIBLINGS: pa.string()}
)


class GroupSpool:
    """Blocks of `group_id`, WORK_SCHEMA and the user's own columns."""

    def __init__(self, groups: Iterable[Group], scratch: Scratch) -> None:
        self.count = 0
        self.own_schema = pa.schema([])  # of the user's columns, over all blocks
        self._paths: list[Path] = []
        ids = (self._keep(batch, scratch.folder) for batch in _blocks(groups))
        scratch.load("group_ids", pa.schema({"group_id": pa.string()}), ids)
        repeats = "SELECT group_id FROM group_ids GROUP BY 1 HAVING count(*) > 1"
        if (repeated := scratch.value(f"SELECT min(group_id) FROM ({repeats})")) is not None:
            raise InputError(f"more than one group has the id {repeated!r}")

    @property
    def n_blocks(self) -> int:
        return len(self._paths)

    def blocks(self) -> Iterator[pa.Table]:
        schema = pa.schema([("group_id", pa.string()), *WORK_SCHEMA, *self.own_schema])
        for path in self._paths:
            yield pa.concat_tables(
                [schema.empty_table(), feather.read_table(path)], promote_options="permissive"
            )

    def images(self) -> Iterator[pa.Table]:
        """Every mention of an image."""
        for path in self._paths:
            for side in feather.read_table(path, ["targets", "references"]).columns:
                yield pa.Table.from_struct_array(pc.list_flatten(side))

    def _keep(self, groups: list[Group], folder: Path) -> pa.Table:
        columns = {
            "group_id": pa.array([group.id for group in groups], pa.string()),
            "targets": pa.array([group.targets for group in groups], _IMAGES),
            "references": pa.array([group.references for group in groups], _IMAGES),
            QUERY: pa.array([group.query for group in groups], pa.string()),
            SIBLINGS: pa.array([group.siblings for group in groups], pa.string()),
        }
        for name in dict.fromkeys(name for group in groups for name in group.columns):
            try:
                columns[name] = pa.array([group.columns.get(name) for group in groups])
                schemas = [self.own_schema, pa.schema({name: columns[name].type})]
                self.own_schema = pa.unify_schemas(schemas, promote_options="permissive")
            except (pa.ArrowException, OverflowError) as error:
                raise InputError(
                    f"the values of column {name} are not of one type: {error}"
                ) from error
        block = pa.table(columns)
        self._paths.append(folder / f"groups-{len(self._paths)}.arrow")
        feather.write_feather(block, self._paths[-1])
        self.count += len(groups)
        return block.select(["group_id"])


def _blocks(groups: Iterable[Group]) -> Iterator[list[Group]]:
    """Siblings stay in one block, where they can be given different captions."""
    block: list[Group] = []
    for group in groups:
        is_full = len(block) >= _GROUPS_A_BLOCK
        if is_full and (group.siblings is None or group.siblings != block[-1].siblings):
            yield block
            block = []
        block.append(group)
    if block:
        yield block
