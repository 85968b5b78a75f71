"""Stage: a click log -> its searches and their results, sorted by the family of their query."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap.errors import InputError
from groupcap.groups import QUERY
from groupcap.inputs.options import ReadOptions
from groupcap.job.grouping import Groups
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, OpenShard, Shard, rows_for
from groupcap.job.writing import SURE_CAPTIONS
from groupcap.photos.address import stored_addresses
from groupcap.progress import log
from groupcap.searches.catalogue import PRODUCTS, read_catalogue
from groupcap.searches.pools import pull_of_positions
from groupcap.searches.sessions import LAST_POSITION, user_columns
from groupcap.searches.spellings import family_of
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.scratch import batched
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder

_TEXT = pa.string()
SEARCHES = pa.schema(
    {
        **dict.fromkeys(["family", "group_id", "query", "user", "caption"], _TEXT),
        "shown": pa.list_(_TEXT),  # results, the clicked ones first
        "clicks": pa.int64(),
        "pulls": pa.list_(pa.float64()),  # of each one's position
    }
)
RESULTS = pa.schema(
    {**dict.fromkeys(["family", "result", "name", "address"], _TEXT), "row": pa.uint64()}
)

_NO_POSITION = LAST_POSITION + 1
_MENTIONS_A_TASK = 2**19  # each such task reads the whole catalogue


class Searches(NamedTuple):
    searches: SortedTable
    results: SortedTable
    names_users: bool


def load_catalogue(job: Job, uri: Location | None, image_root: str | None) -> SortedTable:
    """Before the other stages, so that a wrong file is refused at once."""
    if not uri:
        return SortedTable(PRODUCTS)
    tables = batched(read_catalogue(files.absolute(uri), ReadOptions(image_root)), 32)
    products = SortedTable(PRODUCTS, (job.work.save(pa.concat_tables(some)) for some in tables))
    if not len(products):
        raise InputError(f"--catalogue {uri} names no images")
    return products


def check_log(job: Job, groups: Groups, products: SortedTable) -> None:
    """Say how the log is understood, before any image is read."""
    if not len(groups):
        return
    named = sum(each[2] for each in job.workers.map(_count_positions, groups.shards))
    if named:
        columns = ", or else ".join(user_columns(groups.own_schema.names))
        log.info(f"users are told apart by {columns}, in {named:,} of {len(groups):,} searches")
    else:
        log.warning(
            "the log names no users, so _queries/ gets only ordinary queries and those in the "
            "words of --catalogue. If a column has the user or the device, add --column user=NAME"
        )
    if len(products):
        _check_catalogue(job, groups.mentions, products)


def _check_catalogue(job: Job, mentions: SortedTable, products: SortedTable) -> None:
    """Refuse a catalogue that has none of the log's images, and count those that it lacks."""
    ranges = mentions.ranges(mentions.cuts(_MENTIONS_A_TASK))
    totals, lacking, examples = zip(
        *job.workers.map(partial(_unlisted, products), ranges), strict=True
    )
    example = next(filter(None, examples), None)
    if sum(lacking) == sum(totals):
        listed = min(next(products.tables())["image"].to_pylist(), key=len)
        raise InputError(
            f"--catalogue has none of the log's images: it has {listed!r}, and the log has "
            f"{example!r}. Its column image must name them as the log does"
        )
    if example:
        log.warning(
            f"--catalogue lacks {sum(lacking):,} of the log's {sum(totals):,} images, "
            f"such as {example!r}"
        )


def _unlisted(catalogue: SortedTable, mentions: Range) -> tuple[int, int, str | None]:
    """How many images there are, how many of them the catalogue lacks, and one of those."""
    images = left = mentions.read()
    left = left.append_column("stored", stored_addresses(left["address"]))
    for table in catalogue.tables():
        listed = table["image"].combine_chunks()
        is_listed = pc.or_(*(pc.is_in(left[name], listed) for name in ("name", "stored")))
        left = left.filter(pc.invert(is_listed))
    return len(images["key"].unique()), len(left["key"].unique()), pc.min(left["name"]).as_py()


def list_searches(
    job: Job, shards: Sequence[Shard], captions: Sequence[Run], images: Images
) -> Searches:
    counts = zip(*job.workers.map(_count_positions, shards), strict=True)
    shown, clicked, named = (np.sum(each, 0) for each in counts)
    task = partial(_list_searches, job.work, pull_of_positions(shown, clicked))
    found = (shard.part_of(images.found) for shard in shards)
    searches, results = zip(*job.workers.map(task, shards, found, captions), strict=True)
    return Searches(SortedTable(SEARCHES, searches), SortedTable(RESULTS, results), bool(named))


def _count_positions(shard: Shard) -> tuple[Any, Any, int]:
    """The results that were shown and clicked at each position, and the searches with a user."""
    groups = shard.groups.read(GROUPS)
    places, is_click = _positions(groups)
    shown, clicked = (
        np.bincount(each, minlength=_NO_POSITION + 1) for each in (places, places[is_click])
    )
    return shown, clicked, len(groups) - groups["user"].null_count


def _positions(groups: pa.Table) -> tuple[Any, Any]:
    """For each group's targets and then its references: the position, and whether clicked."""
    counts = np.stack(
        [pc.list_value_length(groups[s]).to_numpy() for s in ("targets", "references")], 1
    )
    is_click = np.tile([True, False], len(groups)).repeat(counts.ravel())
    places = np.full(len(is_click), _NO_POSITION)
    has_positions = groups["positions"].is_valid().to_numpy().repeat(counts.sum(1))
    places[has_positions] = pc.list_flatten(groups["positions"]).fill_null(_NO_POSITION).to_numpy()
    return places, is_click


def _list_searches(
    work: WorkFolder, pulls: Any, shard: Shard, found: Range, captions: Run
) -> tuple[Run, Run]:
    """Without the results that could not be read."""
    opened = OpenShard.read(shard, found)
    groups, images = opened.groups, opened.images
    key_by_mention = dict(
        zip(images["mention"].to_pylist(), images["key"].to_pylist(), strict=True)
    )
    all_pulls = iter(pulls[_positions(groups)[0]].tolist())
    sure = rows_for(groups["group_id"], captions.read(SURE_CAPTIONS))["caption"]
    columns = [groups[name] for name in ("group_id", QUERY, "user", "targets", "references")]
    family = lru_cache(None)(family_of)
    rows, results = [], dict[str, set[str]]()
    for group_id, query, user, targets, others, caption in zip(
        *(column.to_pylist() for column in (*columns, sure)), strict=True
    ):
        pairs = zip(map(key_by_mention.get, targets + others), all_pulls, strict=False)
        readable = [pair for pair in pairs if pair[0]]
        clicks = sum(target in key_by_mention for target in targets)
        if clicks and (key := family(query)):
            shown, own_pulls = zip(*readable, strict=True)
            rows.append((key, group_id, query, user, caption, shown, clicks, own_pulls))
            results.setdefault(key, set()).update(shown)
    used = rows_for(pa.array([i for each in results.values() for i in each], _TEXT), images, "key")
    keys = [key for key, each in results.items() for _ in each]
    facts = [keys, used["key"], used["name"], stored_addresses(used["address"]), used["row"]]
    searches = pa.Table.from_struct_array(pa.array(rows, pa.struct(SEARCHES)))
    return work.save(searches), work.save(pa.table(facts, schema=RESULTS))
