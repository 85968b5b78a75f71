"""Stage: searches -> each query's pool -> its refinements, in `_queries/`.

Spellings of one query lie in different shards, so the searches are sorted again by its key.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap import sizes
from groupcap.captioners.lexicon.captioner import LexiconCaptioner
from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.groups import QUERY
from groupcap.inputs.options import ReadOptions
from groupcap.job.describing import loaded
from groupcap.job.grouping import Groups
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.shards import GROUPS, OpenShard, Shard, rows_for
from groupcap.job.writing import SURE_CAPTIONS
from groupcap.photos.address import stored_addresses
from groupcap.progress import log
from groupcap.redaction import redacted
from groupcap.results.nights import Night
from groupcap.results.published import read_side_file
from groupcap.searches.candidates import Vocabulary
from groupcap.searches.catalogue import PRODUCTS, read_catalogue
from groupcap.searches.ordinary import Ordinary
from groupcap.searches.pools import (
    Pool,
    count_users,
    key_of,
    may_be_refined,
    pooled,
    pull_of_positions,
)
from groupcap.searches.refinements import Refiner, Refining, evidence_row, query_rows
from groupcap.searches.sessions import LAST_POSITION, user_columns
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.scratch import batched
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.storage.staging import Staging, StagingArea
from groupcap.store.table import Snapshot

_TEXT = pa.string()
SEARCHES = pa.schema(
    {
        **dict.fromkeys(["key", "group_id", "query", "user", "caption"], _TEXT),
        "shown": pa.list_(_TEXT),  # images' keys, the clicked ones first
        "clicks": pa.int64(),
        "pulls": pa.list_(pa.float64()),  # of each one's position
    }
)
RESULTS = pa.schema(
    {**dict.fromkeys(["key", "image", "name", "address"], _TEXT), "row": pa.uint64()}
)
EARLIER_POOLS = pa.schema({"key": _TEXT, "pool": _TEXT})  # as JSON

_NO_POSITION = LAST_POSITION + 1
_EXAMPLES = 10
_SEARCHES_A_TASK = 8192
_MENTIONS_A_TASK = 2**19  # each such task reads the whole catalogue
_IMAGES_A_BLOCK = 16_384  # whose features are in memory at once


@dataclass(frozen=True)
class Refined:
    queries: int = 0
    examples: dict[str, list[str]] = field(default_factory=dict)  # of the first few, by key
    private: int = 0  # queries that were left out because they may be one person's

    def __add__(self, other: "Refined") -> "Refined":
        examples = itertools.islice((self.examples | other.examples).items(), _EXAMPLES)
        return Refined(self.queries + other.queries, dict(examples), self.private + other.private)


@dataclass(frozen=True)
class _Shared:
    """What every task of the last step needs."""

    staging: str
    options: Refining
    model: Model
    snapshot: Snapshot
    products: SortedTable
    names_users: bool
    keeps_pools: bool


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


def write_refinements(
    job: Job,
    staging: Staging,
    options: Refining,
    model: Model,
    shards: Sequence[Shard],
    captions: Sequence[Run],
    images: Images,
    products: SortedTable,
    nights: Sequence[Night] | None,
) -> Refined:
    """`nights` are the window's earlier ones. With None, no night will follow either."""
    counts = zip(*job.workers.map(_count_positions, shards), strict=True)
    shown, clicked, named = (np.sum(each, 0) for each in counts)
    task = partial(_list_searches, job.work, pull_of_positions(shown, clicked))
    found = (shard.part_of(images.found) for shard in shards)
    runs = list(job.workers.map(task, shards, found, captions))
    searches = SortedTable(SEARCHES, [each[0] for each in runs])
    results = SortedTable(RESULTS, [each[1] for each in runs])
    earlier = _earlier_pools(job, nights or ())
    both = SortedTable(EARLIER_POOLS, searches.runs + earlier.runs)
    cuts = both.cuts(min(_SEARCHES_A_TASK, sizes.rows_a_join(len(both))) + len(both) // 1024)
    shared = _Shared(
        staging.uri, options, model, images.snapshot, products, bool(named), nights is not None
    )
    ranges, refined = [table.ranges(cuts) for table in (searches, results, earlier)], Refined()
    for names, more in job.workers.map(partial(_refine, shared), range(len(cuts) + 1), *ranges):
        staging.names += names
        refined += more
    if refined.private:
        log.warning(
            f"queries left out of _queries/ because they may be one person's: {refined.private:,}"
        )
    elif not refined.queries and len(both):
        log.warning(
            "_queries/ is empty: no query's clicks clearly favour anything, "
            f"among at least --min-sessions {options.min_sessions} users"
        )
    return refined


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
    """Those whose query may be refined, without the results that could not be read."""
    opened = OpenShard.read(shard, found)
    groups, images = opened.groups, opened.images
    key_by_mention = dict(
        zip(images["mention"].to_pylist(), images["key"].to_pylist(), strict=True)
    )
    all_pulls = iter(pulls[_positions(groups)[0]].tolist())
    sure = rows_for(groups["group_id"], captions.read(SURE_CAPTIONS))["caption"]
    columns = [groups[name] for name in ("group_id", QUERY, "user", "targets", "references")]
    key_if_allowed = lru_cache(None)(lambda query: may_be_refined(key := key_of(query)) and key)
    rows, results = [], dict[str, set[str]]()
    for group_id, query, user, targets, others, caption in zip(
        *(column.to_pylist() for column in (*columns, sure)), strict=True
    ):
        pairs = zip(map(key_by_mention.get, targets + others), all_pulls, strict=False)
        readable = [pair for pair in pairs if pair[0]]
        clicks = sum(target in key_by_mention for target in targets)
        if clicks and (key := key_if_allowed(query)):
            shown, own_pulls = zip(*readable, strict=True)
            rows.append((key, group_id, query, user, caption, shown, clicks, own_pulls))
            results.setdefault(key, set()).update(shown)
    used = rows_for(pa.array([i for each in results.values() for i in each], _TEXT), images, "key")
    keys = [key for key, each in results.items() for _ in each]
    facts = [keys, used["key"], used["name"], stored_addresses(used["address"]), used["row"]]
    searches = pa.Table.from_struct_array(pa.array(rows, pa.struct(SEARCHES)))
    return work.save(searches), work.save(pa.table(facts, schema=RESULTS))


def _earlier_pools(job: Job, nights: Sequence[Night]) -> SortedTable:
    uris = []
    for night in nights:
        if not (parts := night.side_files("_clicks")):
            log.warning(f"--window goes without {night.date}, which has no _clicks/; run it again")
        uris += parts
    return SortedTable(EARLIER_POOLS, job.workers.map(partial(_read_pools, job.work), uris))


def _read_pools(work: WorkFolder, uri: str) -> Run:
    rows = [{"key": row["key"], "pool": json.dumps(redacted(row))} for row in read_side_file(uri)]
    return work.save(pa.Table.from_pylist(rows, EARLIER_POOLS))


def _refine(
    shared: _Shared, number: int, searches: Range, results: Range, earlier: Range
) -> tuple[list[str], Refined]:
    area, shown = (
        StagingArea(shared.staging),
        results.read().sort_by([(n, "descending") for n in ("name", "address")]),
    )
    pools = {pool.key: pool for pool in _pools(searches.read(), shown, shared.names_users)}
    if shared.keeps_pools:
        area.add_side_table("_clicks", (pool.to_json() for pool in pools.values()), number)
    for text in earlier.read()["pool"].to_pylist():
        old = Pool.from_json(json.loads(text))
        pools.setdefault(old.key, Pool(old.key)).add(old)
    least = shared.options.min_sessions
    popular = [pools[key] for key in sorted(pools) if count_users(pools[key].searches) >= least]
    rows, evidence, private = list[dict[str, Any]](), [], 0
    if popular:
        row_of = _rows_in_store(popular, shown, shared.snapshot)
        products, refiner = _products(popular, shared.products), _refiner(shared)
        for block in _blocks(popular):
            used = sorted({image for pool in block for image in pool.images} & row_of.keys())
            features = dict(
                zip(used, shared.snapshot.vectors([row_of[i] for i in used]), strict=True)
            )
            for pool in block:
                if refiner.is_private(pool, products):
                    private += 1
                elif refinements := refiner.refine(pool, features, products):
                    rows += query_rows(pool, refinements)
                    evidence.append(evidence_row(pool, refinements))
    area.add_side_table("_queries", rows, number)
    area.add_side_table("_evidence", evidence, number)
    examples = {
        query["key"]: [each["suggestion"] for each in query["refinements"]]
        for query in evidence[:_EXAMPLES]
    }
    return area.names, Refined(len(evidence), examples, private)


def _pools(searches: pa.Table, results: pa.Table, names_users: bool) -> Iterator[Pool]:
    images: dict[str, dict[str, Sequence[str]]] = {}
    for key, image, *named in zip(*results.drop_columns("row").to_pydict().values(), strict=True):
        images.setdefault(key, {})[image] = named
    ordered = searches.sort_by([("key", "ascending"), ("group_id", "ascending")])
    rows = (row for batch in ordered.to_batches(1024) for row in batch.to_pylist())
    for key, some in itertools.groupby(rows, lambda row: row["key"]):
        pool = pooled(key, list(some), names_users)
        pool.images = dict(sorted(images[key].items()))
        yield pool


def _rows_in_store(pools: Sequence[Pool], tonight: pa.Table, snapshot: Snapshot) -> dict[str, int]:
    """An image that only earlier nights showed is looked up by its key."""
    row_of = dict(zip(tonight["image"].to_pylist(), tonight["row"].to_pylist(), strict=True))
    if others := {image for pool in pools for image in pool.images} - row_of.keys():
        found = snapshot.outcomes_of(pa.array(others, _TEXT))
        found = found.filter(found["reason"].is_null()).sort_by([("row", "descending")])
        row_of |= zip(found["key"].to_pylist(), found["row"].to_pylist(), strict=True)
    return row_of


def _products(pools: Sequence[Pool], catalogue: SortedTable) -> dict[str, dict[str, str]]:
    if not len(catalogue):
        return {}
    images = {image: names for pool in pools for image, names in pool.images.items()}
    wanted = pa.array({name for names in images.values() for name in names}, _TEXT)
    texts = {}
    for table in catalogue.tables():
        for row in table.filter(pc.is_in(table["image"], wanted)).to_pylist():
            texts[row["image"]] = dict(row["texts"])
    return {
        key: texts.get(address) or texts.get(name, {}) for key, (name, address) in images.items()
    }


def _refiner(shared: _Shared) -> Refiner:
    captioner = loaded(shared.model)
    vocabulary = Vocabulary(captioner) if isinstance(captioner, LexiconCaptioner) else None
    return Refiner(shared.options, captioner.barred, vocabulary, Ordinary(captioner.subjects))


def _blocks(pools: Sequence[Pool]) -> Iterator[list[Pool]]:
    block, images = list[Pool](), 0
    for pool in pools:
        block.append(pool)
        if (images := images + len(pool.images)) >= _IMAGES_A_BLOCK:
            yield block
            block, images = [], 0
    if block:
        yield block
