"""The side table `_photos/`: every photo of every album, for `review` and for apps to find."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, Shard
from groupcap.photos.address import stored_addresses
from groupcap.storage.scratch import open_in_memory
from groupcap.storage.staging import Staging, StagingArea


def write_photos(job: Job, staging: Staging, shards: Sequence[Shard]) -> None:
    for names in job.workers.map(partial(_write, staging.uri), range(len(shards)), shards):
        staging.names += names


def _write(staging: str, number: int, shard: Shard) -> list[str]:
    """A part has the albums of the file of captions with its number."""
    albums = shard.groups.read(GROUPS)
    ids = albums["group_id"].take(pc.list_parent_indices(albums["images"]))
    names, addresses = (pc.list_flatten(albums[name]) for name in ("images", "addresses"))
    photos = pa.table({"group_id": ids, "image": names, "address": stored_addresses(addresses)})
    with open_in_memory() as scratch:  # Python would take five times as long over these many rows
        scratch.db.register("photos", photos)
        lines = scratch.table("SELECT to_json(photos)::TEXT FROM photos").column(0)
    (area := StagingArea(staging)).add_json_lines("_photos", lines.to_pylist(), number)
    return area.names
