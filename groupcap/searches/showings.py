"""From a log's sorted rows to its searches: what each showed, where, and what was clicked."""

import json
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from groupcap.photos.address import IMAGE_SCHEMA
from groupcap.redaction import redacted
from groupcap.searches.sessions import LAST_POSITION, RANK_DIGITS, search_id, why_skipped
from groupcap.searches.spellings import family_of

NO_POSITION = LAST_POSITION + 1

_TEXT, _FAR = pa.string(), 2**62
ASKED = pa.schema(
    {"search": pa.int64(), **dict.fromkeys(["family", "group_id", "query", "user"], _TEXT)}
)
# Each result of a search once, the clicked ones first.
SHOWINGS = pa.schema(
    {"search": pa.int64(), "result": pa.int64(), "is_click": pa.bool_(), "position": pa.int16()}
)
SHOWN = pa.schema([("result", pa.int64()), ("product", _TEXT), *IMAGE_SCHEMA])

Numbers = NDArray[np.int64]


class Showings(NamedTuple):
    """Of the searches that have a query and a click. Searches and results go by their rows."""

    asked: pa.Table
    showings: pa.Table
    shown: pa.Table


def showings_in(rows: pa.Table, skipped: Counter[str]) -> Showings:
    """`rows` is sorted. A result counts at its highest place, and as clicked if it ever was."""
    keys = rows["sort_key"].combine_chunks().dictionary_encode()
    rows = rows.append_column("search", keys.indices.cast(pa.int64()))
    names = pc.coalesce(rows["product"], rows["key"]).combine_chunks()
    rows, names = rows.filter(names.is_valid()), names.drop_null()
    results = names.unique().sort()
    columns = {"search": rows["search"], "result": pc.index_in(names, results).cast(pa.int64())}
    columns |= {"is_click": rows["is_target"], "position": _positions(rows, len(keys.dictionary))}
    showings = pa.table(columns).group_by(["search", "result"], use_threads=False)
    showings = showings.aggregate([("is_click", "any"), ("position", "min")])
    showings = showings.rename_columns(SHOWINGS.names).cast(SHOWINGS)
    order = [("search", "ascending"), ("is_click", "descending"), ("result", "ascending")]
    showings = showings.sort_by(order)

    search, is_click = (showings[name].to_numpy() for name in ("search", "is_click"))
    sizes, clicks = (
        np.bincount(each, minlength=len(keys.dictionary)) for each in (search, search[is_click])
    )
    users = rows.group_by("search", use_threads=False).aggregate([("user", "min")])
    user_of = dict(zip(*users.to_pydict().values(), strict=True))
    asked, is_kept, family = list[tuple[object, ...]](), sizes < 0, lru_cache(None)(family_of)
    for number, key in enumerate(keys.dictionary.to_pylist()):
        query, session = json.loads(key)
        if reason := why_skipped(query, sizes[number], clicks[number]):
            skipped[reason] += 1
            continue
        is_kept[number], group_id = True, redacted(search_id(query, session))
        query, user = redacted(query), user_of[number] and user_of[number][RANK_DIGITS:]
        asked.append((len(asked), family(query), group_id, query, user))

    showings = showings.filter(is_kept[search])
    used, result = np.unique(showings["result"].to_numpy(), return_inverse=True)
    numbers = (is_kept.cumsum() - 1)[showings["search"].to_numpy()]
    shown = _described(rows, results.take(used))
    return Showings(
        pa.Table.from_struct_array(pa.array(asked, pa.struct(ASKED))),
        pa.table([numbers, result, *showings.columns[2:]], schema=SHOWINGS),
        pa.table([pa.arange(0, len(used)), *shown.columns], schema=SHOWN),
    )


def _described(rows: pa.Table, results: pa.Array) -> pa.Table:
    """An image with several names or addresses goes by the least, whatever the order of rows."""
    distinct = rows.group_by(SHOWN.names[1:], use_threads=False).aggregate([])
    distinct = distinct.sort_by([("name", "ascending"), ("address", "ascending")])
    names = pc.coalesce(distinct["product"], distinct["key"]).combine_chunks()
    return distinct.take(pc.index_in(results, names))


def _positions(rows: pa.Table, searches: int) -> Numbers:
    places, pages = (rows[n].fill_null(-1).to_numpy().astype(int) for n in ("position", "page"))
    if (is_paged := (places >= 0) & (pages >= 0)).any():
        search = rows["search"].to_numpy()
        before = _on_earlier_pages(search[is_paged], pages[is_paged], places[is_paged], searches)
        places[is_paged] += before
        places[~is_paged & np.isin(search, search[is_paged][before > 0])] = -1
    return np.where(places < 0, NO_POSITION, places.clip(max=LAST_POSITION))


def _on_earlier_pages(search: Numbers, pages: Numbers, places: Numbers, searches: int) -> Numbers:
    """What to add to each position. A later page starts again if it has places of the first."""

    def least(values: Numbers, by: Numbers, size: int) -> Numbers:
        np.minimum.at(found := np.full(size, _FAR), by, values)
        return found[by]

    first = least(pages, search, searches)
    top = least(places, np.unique(search * 2**31 + pages, return_inverse=True)[1], len(places))
    end_of_first = -least(np.where(pages == first, -places, 0), search, searches)
    starts_again = (top <= 1) | ((pages > first) & (top <= end_of_first))
    length = -least(-places, search, searches) + (least(places, search, searches) == 0)
    before: Numbers = starts_again * (pages - first.clip(max=1)) * length
    return before
