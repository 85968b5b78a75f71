"""The side table `_photos/`: every photo of every event, from which an app can make the albums."""

from collections.abc import Sequence
from functools import partial

from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, Shard
from groupcap.storage.staging import Staging, StagingArea


def write_photos(job: Job, staging: Staging, shards: Sequence[Shard]) -> None:
    for names in job.workers.map(partial(_write, staging.uri), range(len(shards)), shards):
        staging.names += names


def _write(staging: str, number: int, shard: Shard) -> list[str]:
    events = shard.groups.read(GROUPS).select(["group_id", "images"]).to_pylist()
    rows = ({"group_id": e["group_id"], "image": name} for e in events for name in e["images"])
    (area := StagingArea(staging)).add_side_table("_photos", rows, number)
    return area.names
