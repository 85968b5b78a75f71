"""Stage: a click log -> its searches and their results, sorted by the family of their query."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap.errors import InputError
from groupcap.inputs.inputs import Input
from groupcap.inputs.options import ReadOptions
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.reading import POSITIONS_A_TASK, Rows, read_log
from groupcap.job.shards import part_of, rows_for
from groupcap.job.writing import SURE_CAPTIONS
from groupcap.photos.address import IMAGE_SUFFIX, stored_addresses
from groupcap.progress import Progress, log
from groupcap.searches.catalogue import PRODUCTS, Catalogue, listed
from groupcap.searches.pools import pull_of_positions
from groupcap.searches.showings import ASKED, NO_POSITION, SHOWINGS, SHOWN, showings_in
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.scratch import batched
from groupcap.storage.sorted_tables import Range, Run, SortedTable, WorkFolder
from groupcap.store.lookup import MENTIONS, as_mentions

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
    {**dict.fromkeys(["family", "result", "name", "address", "key"], _TEXT), "row": pa.uint64()}
)
_NAMES = pa.schema(dict.fromkeys(["result", "name", "stored"], _TEXT))

_SHARDS_A_PART = 4
_FIRST_PART = 2**30  # so that no mention has the number of a shard's
_NAMES_A_TASK = 2**19  # each such task reads the whole catalogue
_ADDRESS = re.compile(rf"(?i)^(?:https?|s3)://|{IMAGE_SUFFIX}\b")


class _Part(NamedTuple):
    """Some neighbouring searches, before it is known which images can be read."""

    asked: Run
    showings: Run
    shown: Run
    mentions: Run
    names: Run  # of its results, as the catalogue may have them
    by_position: Any  # how many results were shown at each, and how many clicked
    with_user: int
    skipped: Counter[str]


@dataclass(frozen=True)
class Log:
    rows: Rows
    parts: list[_Part]
    products: SortedTable  # the catalogue's
    unlisted: int  # products or images that it lacks

    def __len__(self) -> int:
        return sum(part.asked.rows for part in self.parts)

    @property
    def mentions(self) -> SortedTable:
        return SortedTable(MENTIONS, [part.mentions for part in self.parts])

    @property
    def skipped(self) -> Counter[str]:
        return sum((part.skipped for part in self.parts), self.rows.skipped)


class Searches(NamedTuple):
    searches: SortedTable
    results: SortedTable
    names_users: bool


def open_log(job: Job, source: Input, catalogue: Location | None, keeps_columns: bool) -> Log:
    """Read it and its catalogue, and say how they are understood, before any image is read."""
    products, by_product = _load_catalogue(job, source, catalogue)
    rows = read_log(job, source, products if by_product else None, keeps_columns)
    ranges = list(rows.table.ranges(rows.cuts()[_SHARDS_A_PART - 1 :: _SHARDS_A_PART]))
    parts = []
    with Progress("listing", None, "searches") as progress:
        for part in job.workers.map(partial(_make_part, job.work), range(len(ranges)), ranges):
            parts.append(part)
            progress.advance(part.asked.rows)
    _remark_on(parts, rows.user_columns)
    names = SortedTable(_NAMES, [part.names for part in parts])
    unlisted = _count_unlisted(job, names, products, by_product) if products and names else 0
    return Log(rows, parts, products, unlisted)


def _load_catalogue(job: Job, source: Input, uri: Location | None) -> tuple[SortedTable, bool]:
    """Also whether the log goes by its ids. Of several columns of ids, the log's own is taken."""
    catalogue = Catalogue.find(files.absolute(uri), ReadOptions(source.image_root)) if uri else None
    some, column = source.first_products, None
    if "product" in source.shape.required:
        best = catalogue.id_columns(some).most_common(1) if catalogue else []
        if best and (best[0][1] or not _are_images(source)):
            column = best[0][0]
        elif some and not _are_images(source):
            raise InputError(
                f"{source.uri} names products by id, such as {some[0]!r}"
                + (f", and --catalogue {uri} has no" if uri else ". Add --catalogue, with a")
                + " column product_id for them, beside their image or attributes"
            )
    if not catalogue:
        return SortedTable(PRODUCTS), False
    tables = batched(catalogue.products(column), 32)
    products = SortedTable(PRODUCTS, (job.work.save(pa.concat_tables(each)) for each in tables))
    if not len(products) and source.pieces:
        hint = ". If the log has its ids, add --column product=NAME" * (not column)
        raise InputError(f"--catalogue {uri} names no {'products' if column else 'images'}{hint}")
    return products, bool(column)


def _are_images(source: Input) -> bool:
    """Whether a log's column of products holds addresses, as UBI's `object_id` may."""
    some, root = source.first_products, source.image_root
    if any(map(_ADDRESS.search, some)) or (root and not root.startswith("/")):
        return True
    return bool(root) and any(files.local_version(f"{root}/{name}") for name in some)


def _remark_on(parts: Sequence[_Part], user_columns: Sequence[str]) -> None:
    searches, named = sum(p.asked.rows for p in parts), sum(p.with_user for p in parts)
    shown, clicked = np.sum([part.by_position for part in parts], (0, 2))
    if not searches:
        if any(part.skipped["no_click"] for part in parts):
            log.warning(
                "no search has a click. Of events, click, select_item, add_to_cart and purchase "
                "count as one, while view means only that a result was shown"
            )
        return
    if shown == clicked:
        log.warning(
            "the log has only clicks, so it cannot tell what was preferred. "
            "Add the results that were shown, such as UBI's impressions or its ubi_queries"
        )
    if named:
        columns = ", or else ".join(user_columns)
        log.info(f"users are told apart by {columns}, in {named:,} of {searches:,} searches")
    else:
        log.warning(
            "the log names no users, so _queries/ gets only ordinary queries and those in the "
            "words of --catalogue. If a column has the user or the device, add --column user=NAME"
        )


def _count_unlisted(job: Job, names: SortedTable, products: SortedTable, by_product: bool) -> int:
    """Refuse a catalogue that has none of the log's results, and count those that it lacks."""
    columns, what = (["product"], "products") if by_product else (["name", "stored"], "images")
    task, ranges = partial(_unlisted, products, columns), names.ranges(names.cuts(_NAMES_A_TASK))
    totals, lacking, examples = zip(*job.workers.map(task, ranges), strict=True)
    example = next(filter(None, examples), None)
    if sum(lacking) == sum(totals):
        first = pc.max(next(products.tables())[columns[0]]).as_py()
        raise InputError(
            f"--catalogue has none of the log's {what}: it has {first!r}, and the log has "
            f"{example!r}. It must name them as the log does"
            + "; if these are ids, add --column product=NAME"
            * (not by_product)
        )
    if example:
        log.warning(
            f"--catalogue lacks {sum(lacking):,} of the log's {sum(totals):,} {what}, "
            f"such as {example!r}"
        )
    return int(sum(lacking))


def _unlisted(catalogue: SortedTable, columns: list[str], part: Range) -> tuple[int, int, Any]:
    """How many results there are, how many of them the catalogue lacks, and one of those."""
    results = left = part.read()
    wanted = pa.chunked_array(results["name"].chunks + results["stored"].chunks).unique()
    found = listed(catalogue, wanted.drop_null(), *columns)
    for theirs in (found[column].combine_chunks().drop_null() for column in columns):
        is_listed = pc.or_(*(pc.is_in(left[name], theirs) for name in ("name", "stored")))
        left = left.filter(pc.invert(is_listed))
    counts = [len(each["result"].unique()) for each in (results, left)]
    return counts[0], counts[1], pc.min(left["name"]).as_py()


def _make_part(work: WorkFolder, number: int, rows: Range) -> _Part:
    asked, showings, shown = showings_in(rows.read(), skipped := Counter[str]())
    mentions = as_mentions(shown, (_FIRST_PART + number) * POSITIONS_A_TASK)
    mentions = mentions.filter(mentions["key"].is_valid())
    names = [pc.coalesce(shown["product"], shown[name]) for name in ("key", "name", "address")]
    names = pa.table([*names[:2], stored_addresses(names[2])], schema=_NAMES)
    places, is_click = (showings[name].to_numpy() for name in ("position", "is_click"))
    counts = [np.bincount(each, minlength=NO_POSITION + 1) for each in (places, places[is_click])]
    return _Part(
        work.save(asked),
        work.save(showings),
        work.save(shown),
        work.save(mentions),
        work.save(names),
        by_position=np.array(counts),
        with_user=len(asked) - asked["user"].null_count,
        skipped=skipped,
    )


def list_searches(job: Job, found: Log, images: Images, captions: Mapping[int, Run]) -> Searches:
    """`captions` has each shard's sure ones, by its number."""
    pulls = pull_of_positions(*np.sum([part.by_position for part in found.parts], 0))
    numbers, sure = range(len(found.parts)), [list[Run]() for _ in found.parts]
    for shard, run in captions.items():
        sure[shard // _SHARDS_A_PART].append(run)
    stored = (part_of(images.found, _FIRST_PART + number) for number in numbers)
    task = partial(_list_searches, job.work, pulls)
    searches, results = zip(*job.workers.map(task, found.parts, stored, sure), strict=True)
    names_users = any(part.with_user for part in found.parts)
    return Searches(SortedTable(SEARCHES, searches), SortedTable(RESULTS, results), names_users)


def _list_searches(
    work: WorkFolder, pulls: Any, part: _Part, stored: Range, captions: list[Run]
) -> tuple[Run, Run]:
    """Without the images that could not be read. A product stays, for its attributes."""
    asked, showings = part.asked.read(ASKED), part.showings.read(SHOWINGS)
    shown, found = part.shown.read(SHOWN), stored.read()
    numbers = pa.array(found["mention"].to_numpy() % POSITIONS_A_TASK)
    shown = shown.append_column("row", found["row"].take(pc.index_in(shown["result"], numbers)))
    is_usable = pc.or_(shown["row"].is_valid(), shown["product"].is_valid()).to_numpy()
    search, result, is_click, places = (column.to_numpy() for column in showings.columns)
    clicks = np.bincount(search[is_click & is_usable[result]], minlength=len(asked))
    is_kept = (clicks > 0) & pc.not_equal(asked["family"], "").to_numpy()
    is_shown = is_kept[search] & is_usable[result]
    search, result, places = search[is_shown], result[is_shown], places[is_shown]

    names = pc.coalesce(shown["product"], shown["key"]).combine_chunks()
    ends = pa.array(np.cumsum([0, *np.bincount(search, minlength=len(asked))]), pa.int32())
    sure = rows_for(asked["group_id"], SortedTable(SURE_CAPTIONS, captions).read())["caption"]
    results, own_pulls = (
        pa.ListArray.from_arrays(ends, each) for each in (names.take(result), pulls[places])
    )
    searches = pa.table([*asked.columns[1:], sure, results, clicks, own_pulls], schema=SEARCHES)

    pairs = pa.table({"family": asked["family"].take(search), "result": result})
    pairs = pairs.group_by(pairs.column_names, use_threads=False).aggregate([])
    name, address = pc.coalesce(shown["name"], names), stored_addresses(shown["address"])
    facts = names, name, address, shown["key"], shown["row"]
    used = pa.table([pairs["family"], *(f.take(pairs["result"]) for f in facts)], schema=RESULTS)
    return work.save(searches.filter(is_kept)), work.save(used)
