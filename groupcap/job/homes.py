"""Stage: the homes of owners with too many albums for one set of siblings.

Any other owner's home is found while its albums are titled, since one task has them all.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from groupcap.albums.moments import Moment
from groupcap.albums.places.home import Home, coarse
from groupcap.albums.sampling import MOST_SIBLINGS, is_first_set, owner_of
from groupcap.groups import SIBLINGS
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, OpenShard, Shard
from groupcap.job.titling import add_moments, albums_of
from groupcap.storage.sorted_tables import Range
from groupcap.store.table import Snapshot


def homes_of_large_owners(job: Job, shards: Sequence[Shard], images: Images) -> dict[str, Home]:
    if sum(map(len, shards)) <= MOST_SIBLINGS:
        return {}
    if not (large := set[str | None]().union(*job.workers.map(_large_owners, shards))):
        return {}
    albums: dict[str, list[list[Moment]]] = defaultdict(list)
    found = (shard.part_of(images.found) for shard in shards)
    for some in job.workers.map(partial(_visits, images.snapshot, large), shards, found):
        for owner, moments in some:
            albums[owner].append(moments)
    return {owner: Home.of(each) for owner, each in albums.items()}


def _large_owners(shard: Shard) -> set[str | None]:
    sets = shard.groups.read(GROUPS)[SIBLINGS].drop_null().unique().to_pylist()
    return {owner_of(each) for each in sets if not is_first_set(each)}


def _visits(
    snapshot: Snapshot, owners: set[str | None], shard: Shard, found: Range
) -> list[tuple[str, list[Moment]]]:
    opened = OpenShard.read(shard, found)
    opened = opened.where(
        [owner_of(each) in owners for each in opened.groups[SIBLINGS].to_pylist()]
    )
    add_moments(albums := albums_of(opened), snapshot)
    return [(owner_of(album[SIBLINGS]) or "", coarse(album["moments"])) for album in albums]
