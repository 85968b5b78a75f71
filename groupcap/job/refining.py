"""Stage: searches -> each query's pool -> its refinements, in `_queries/`.

There are two passes over the pools. The first finds each product's appeal, which the second needs.
"""

import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap import sizes
from groupcap.captioners.lexicon.captioner import LexiconCaptioner
from groupcap.captioners.model import Model
from groupcap.job.describing import loaded
from groupcap.job.job import Job
from groupcap.job.searching import Searches
from groupcap.options import Refining
from groupcap.progress import log
from groupcap.redaction import redacted
from groupcap.results.nights import Night
from groupcap.results.published import read_side_file
from groupcap.searches.candidates import Vocabulary
from groupcap.searches.catalogue import listed
from groupcap.searches.intents import Floats
from groupcap.searches.ordinary import Ordinary
from groupcap.searches.pools import Pool, pooled
from groupcap.searches.refinements import Reason, Refiner, Shelf
from groupcap.searches.reviewed import as_reviewed
from groupcap.searches.rows import Refined, evidence_rows, query_rows
from groupcap.searches.shop_words import Texts
from groupcap.searches.spellings import family_of, key_of, may_be_refined
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.storage.staging import Staging, StagingArea
from groupcap.store.table import Snapshot

_TEXT = pa.string()
POOLS = pa.schema({"family": _TEXT, "pool": _TEXT})  # as JSON
APPEAL = pa.schema({"result": _TEXT, "clicks": pa.float64(), "explained": pa.float64()})

_SEARCHES_A_TASK = 16_384
_RESULTS_A_BLOCK = 16_384  # whose features are in memory at once

Family = list[Pool]  # one for each key

_vocabularies: dict[str, Vocabulary] = {}  # a worker keeps the last model's, by its digest


@dataclass(frozen=True)
class _Shared:
    """What every task needs."""

    work: WorkFolder
    staging: str
    options: Refining
    model: Model
    snapshot: Snapshot
    products: SortedTable
    names_users: bool
    keeps_pools: bool
    rulings: Mapping[str, str]


def write_refinements(
    job: Job,
    staging: Staging,
    options: Refining,
    model: Model,
    tonight: Searches,
    snapshot: Snapshot,
    products: SortedTable,
    nights: Sequence[Night] | None,
    rulings: Mapping[str, str],
) -> Refined:
    """`nights` are the window's earlier ones. With None, no night will follow either."""
    earlier = _earlier_pools(job, nights or ())
    both = SortedTable(POOLS, tonight.searches.runs + earlier.runs)
    cuts = both.cuts(min(_SEARCHES_A_TASK, sizes.rows_a_join(len(both))) + len(both) // 1024)
    given = options, model, snapshot, products, tonight.names_users, nights is not None, rulings
    shared, numbers = _Shared(job.work, staging.uri, *given), range(len(cuts) + 1)
    ranges = [table.ranges(cuts) for table in (tonight.searches, tonight.results, earlier)]
    names, pools, runs = zip(
        *job.workers.map(partial(_pool, shared), numbers, *ranges), strict=True
    )
    staging.names += itertools.chain.from_iterable(names)
    task, refined = partial(_refine, shared, SortedTable(APPEAL, runs)), Refined()
    for written, more in job.workers.map(task, numbers, pools, tonight.results.ranges(cuts)):
        staging.names += written
        refined += more
    if private := refined.without[Reason.PRIVATE]:
        log.warning(f"queries left out of _queries/ because they may be one person's: {private:,}")
    elif not (refined.queries or refined.without[Reason.REJECTED]) and len(both):
        log.warning(
            "_queries/ is empty: no query's clicks clearly favour anything, "
            f"among at least --min-sessions {options.min_sessions} users"
        )
    return refined


def _earlier_pools(job: Job, nights: Sequence[Night]) -> SortedTable:
    uris = []
    for night in nights:
        if not (parts := night.side_files("_clicks")):
            log.warning(f"--window goes without {night.date}, which has no _clicks/; run it again")
        uris += parts
    return SortedTable(POOLS, job.workers.map(partial(_read_pools, job.work), uris))


def _read_pools(work: WorkFolder, uri: str) -> Run:
    return work.save(_as_table(map(redacted, read_side_file(uri))))


def _as_table(pools: Iterable[dict[str, Any]]) -> pa.Table:
    rows = [{"family": family_of(pool["key"]), "pool": json.dumps(pool)} for pool in pools]
    return pa.Table.from_pylist(rows, POOLS)


def _pool(
    shared: _Shared, number: int, searches: Range, results: Range, earlier: Range
) -> tuple[list[str], Run, Run]:
    """The names of what it staged, its pools, and what they say of their results' appeal."""
    area, shown = StagingArea(shared.staging), _in_order(results)
    pools = {pool.key: pool for pool in _pools(searches.read(), shown, shared.names_users)}
    if shared.keeps_pools:
        kept = (pool.to_json() for pool in pools.values() if may_be_refined(pool.key))
        area.add_side_table("_clicks", kept, number)
    for text in earlier.read()["pool"].to_pylist():
        old = Pool.from_json(json.loads(text))
        pools.setdefault(old.key, Pool(old.key)).add(old)
    totals, refiner = dict[str, Floats](), refiner_of(shared.model, shared.options)
    for family, shelf in _with_shelves(shared, pools.values(), shown, SortedTable(APPEAL)):
        for result, more in refiner.appeal(family, shelf):
            totals[result] = totals.get(result, 0) + more
    appeal = pa.table([list(totals), *np.reshape([*totals.values()], (-1, 2)).T], schema=APPEAL)
    saved = shared.work.save(_as_table(pool.to_json() for pool in pools.values()))
    return area.names, saved, shared.work.save(appeal)


def _refine(
    shared: _Shared, appeal: SortedTable, number: int, saved: Run, results: Range
) -> tuple[list[str], Refined]:
    pools = [Pool.from_json(json.loads(text)) for text in saved.read(POOLS)["pool"].to_pylist()]
    rows, evidence, refined = list[dict[str, Any]](), list[dict[str, Any]](), Refined()
    refiner = refiner_of(shared.model, shared.options)
    for family, shelf in _with_shelves(shared, pools, _in_order(results), appeal):
        for verdict in map(partial(as_reviewed, shared.rulings), refiner.refine(family, shelf)):
            rows += query_rows(verdict)
            evidence += evidence_rows(verdict)
            refined.count(verdict)
    area = StagingArea(shared.staging)
    area.add_side_table("_queries", rows, number)
    area.add_side_table("_evidence", evidence, number)
    return area.names, refined


def _in_order(results: Range) -> pa.Table:
    return results.read().sort_by([(name, "descending") for name in ("name", "address")])


def _pools(searches: pa.Table, results: pa.Table, names_users: bool) -> Iterator[Pool]:
    named = results.select(["result", "name", "address", "key"]).to_pydict().values()
    facts = {result: others for result, *others in zip(*named, strict=True)}
    queries = searches["query"].unique()
    keys = pa.array(map(key_of, queries.to_pylist()), _TEXT)
    searches = searches.append_column("key", keys.take(pc.index_in(searches["query"], queries)))
    ordered = searches.sort_by([("key", "ascending"), ("group_id", "ascending")])
    rows = (row for batch in ordered.to_batches(1024) for row in batch.to_pylist())
    for key, some in itertools.groupby(rows, itemgetter("key")):
        pool = pooled(key, list(some), names_users)
        for result in sorted(pool.expected):
            name, address, picture = facts[result]
            pool.images[result] = [name, address] if picture else [name]
            if picture and picture != result:
                pool.pictures[result] = picture
        yield pool


def _with_shelves(
    shared: _Shared, pools: Iterable[Pool], tonight: pa.Table, appeal: SortedTable
) -> Iterator[tuple[Family, Shelf]]:
    families: dict[str, Family] = {}
    for pool in sorted(pools, key=lambda pool: (family_of(pool.key), pool.key)):
        families.setdefault(family_of(pool.key), []).append(pool)
    images = {r: n for each in families.values() for pool in each for r, n in pool.images.items()}
    keys = {r: k for each in families.values() for pool in each for r, k in pool.pictures.items()}
    row_of = _rows_in_store({r: keys.get(r, r) for r in images}, tonight, shared.snapshot)
    texts, appeals = _texts(images, shared.products), _appeals(images, appeal)
    for block in _blocks(families.values()):
        used = sorted({r for each in block for pool in each for r in pool.images} & row_of.keys())
        vectors = shared.snapshot.vectors([row_of[result] for result in used])
        shelf = Shelf(dict(zip(used, vectors, strict=True)), texts, appeals)
        yield from ((family, shelf) for family in block)


def _rows_in_store(keys: Mapping[str, str], tonight: pa.Table, store: Snapshot) -> dict[str, int]:
    """`keys` has each result's. One that only earlier nights showed is looked up by it."""
    rows = dict(zip(tonight["result"].to_pylist(), tonight["row"].to_pylist(), strict=True))
    if others := {result: key for result, key in keys.items() if result not in rows}:
        found = store.outcomes_of(pa.array(set(others.values()), _TEXT))
        found = found.filter(found["reason"].is_null()).sort_by([("row", "descending")])
        by_key = dict(zip(found["key"].to_pylist(), found["row"].to_pylist(), strict=True))
        rows |= {result: by_key.get(key) for result, key in others.items()}
    return {result: row for result, row in rows.items() if row is not None}


def _texts(images: Mapping[str, Sequence[str]], catalogue: SortedTable) -> dict[str, Texts]:
    """Of the results that the catalogue has: under their id, or else their address or name."""
    wanted = pa.array({*images, *(name for names in images.values() for name in names)}, _TEXT)
    by_id, by_image = dict[str, Texts](), dict[str, Texts]()
    for row in listed(catalogue, wanted, "product", "name", "stored").to_pylist():
        by_id.setdefault(row["product"], texts := dict(row["texts"]))
        by_image[row["name"]] = by_image[row["stored"]] = texts
    found = {r: by_image[name] for r, names in images.items() for name in names if name in by_image}
    return found | {result: by_id[result] for result in images if result in by_id}


def _appeals(results: Collection[str], appeal: SortedTable) -> dict[str, Floats]:
    wanted, totals = pa.array(list(results), _TEXT), dict[str, Floats]()
    for table in appeal.tables():
        some = table.filter(pc.is_in(table["result"], wanted)).to_pydict().values()
        for result, *more in zip(*some, strict=True):
            totals[result] = totals.get(result, 0) + np.array(more)
    return totals


def refiner_of(model: Model, options: Refining) -> Refiner:
    captioner = loaded(model)
    if isinstance(captioner, LexiconCaptioner) and model.digest not in _vocabularies:
        _vocabularies.clear()
        _vocabularies[model.digest] = Vocabulary(captioner)
    vocabulary = _vocabularies.get(model.digest)
    return Refiner(options, captioner.barred, vocabulary, Ordinary(captioner.subjects))


def _blocks(families: Iterable[Family]) -> Iterator[list[Family]]:
    block, results = list[Family](), 0
    for family in families:
        block.append(family)
        if (results := results + sum(len(pool.images) for pool in family)) >= _RESULTS_A_BLOCK:
            yield block
            block, results = [], 0
    if block:
        yield block
