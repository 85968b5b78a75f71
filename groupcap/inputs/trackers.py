"""Exports of OpenSearch UBI, Google Analytics 4 and Algolia, as a log of events.

UBI and Algolia record a search apart from its clicks, so the two are joined by the search's id.
"""

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from groupcap.errors import InputError
from groupcap.inputs import cells
from groupcap.inputs.batches import ROWS_A_BATCH, Batch
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.tables import first_rows, named_rows
from groupcap.storage import files
from groupcap.storage.scratch import batched, gather

Row = Mapping[str, Any]

_HIT, _IMPRESSION = "hit", "impression"  # a hit was returned, and an impression was seen
_UBI_QUERY = {"query_id", "user_query", "query", "client_id", "application", "timestamp"}
_UBI_QUERY |= {"query_attributes", "query_response_id", "object_id_field"}
_UBI_HITS = ("query_response_hit_ids", "query_response_object_ids")
_FROM = re.compile(r'"from"\s*:\s*(\d{1,9})')
_SEARCH_PARAMETERS = ("q", "s", "search", "query", "keyword")  # as Google Analytics has them
_BYTES_A_ROW = 50  # rough, for planning
_GUIDE = "See docs/clicks.md#exports"
_LACKS = {
    ("ubi_events",): "these are UBI's events, which have no user_query. Export the index "
    "ubi_queries too, and give a folder with both",
    ("ubi_queries",): "these are UBI's queries, which have no clicks. Export the index "
    "ubi_events too, and give a folder with both",
    ("algolia_events",): "these are Algolia's events, which have neither the query nor the "
    "results that were shown. Save each search's response, with its queryID, query and hits, "
    "and give a folder with both",
    ("algolia_searches",): "these are Algolia's responses, which have no clicks. Export its "
    "Insights events too, and give a folder with both",
}


class Event(NamedTuple):
    """Its fields are the log's columns."""

    event: str | None
    session_id: str | None
    user_id: str | None
    query: str | None
    product: str | None
    position: Any


@dataclass(frozen=True)
class ExportPiece:
    uris: Sequence[str]
    options: ReadOptions
    size: int

    def batches(self) -> Iterator[Batch]:
        for events in batched(self._joined(), ROWS_A_BATCH):
            columns = dict(zip(Event._fields, zip(*events, strict=True), strict=True))
            yield Batch(self.uris[0], dict(columns), ["an event"] * len(events))

    def _joined(self) -> Iterator[Event]:
        found = ((search or "", tuple(event)) for search, event in self._events())
        for search, members in gather(found):
            events = itertools.starmap(Event, members)
            yield from _of_one_search(search, list(events)) if search else events

    def _events(self) -> Iterator[tuple[str | None, Event]]:
        for uri in self.uris:
            for place, row in named_rows(uri, self.options):
                try:
                    yield from _events_in(row)
                except cells.BadCell as problem:
                    raise InputError(f"{uri}, {place}: a field {problem}") from None


class Export(NamedTuple):
    pieces: Sequence[ExportPiece]
    first_products: list[str]


def is_export(uri: str, options: ReadOptions) -> bool:
    with suppress(InputError):  # the reader of tables names the fault
        return any(map(_kind, first_rows(uri, options, 8)))
    return False


def find_export(root: str, uris: Sequence[str], options: ReadOptions) -> Export | None:
    """Judged by each file's first rows. UBI's events alone are a table, if they have the query."""
    if options.columns or not is_export(uris[0], options):
        return None
    kinds, products, has_queries = set[str | None](), set[str | None](), False
    for rows in (first_rows(uri, options) for uri in uris):
        kinds.update(map(_kind, rows))
        has_queries |= any(_unwrapped(row).keys() & {"user_query", "query"} for row in rows)
        with suppress(cells.BadCell):
            if len(products) < ROWS_A_BATCH:
                products.update(event.product for row in rows for _, event in _events_in(row))
    found = tuple(sorted(filter(None, kinds)))
    if found == ("ubi_events",) and has_queries:
        return None
    if found in _LACKS and not (found == ("ubi_queries",) and _has_later_events(uris, options)):
        raise InputError(f"{root}: {_LACKS[found]}. {_GUIDE}")
    bundles = [[uri] for uri in uris] if found == ("ga4",) else [list(uris)]
    pieces = [
        ExportPiece(some, options, sum(files.size(uri) or 0 for uri in some) // _BYTES_A_ROW)
        for some in bundles
    ]
    return Export(pieces, sorted(filter(None, products)))


def _has_later_events(uris: Sequence[str], options: ReadOptions) -> bool:
    """One file may hold both indexes, the one after the other."""
    return any(_kind(row) == "ubi_events" for uri in uris for _, row in named_rows(uri, options))


def _of_one_search(search: str, events: Sequence[Event]) -> Iterator[Event]:
    """What one event knows of the search holds for all. Hits stand in for missing impressions."""
    session, user, query = (
        min(filter(None, (getattr(each, name) for each in events)), default=None)
        for name in ("session_id", "user_id", "query")
    )
    hits = {each.product: each.position for each in reversed(events) if each.event == _HIT}
    if any(each.event == _IMPRESSION for each in events):
        events, hits = [each for each in events if each.event != _HIT], {}
    for each in events:
        name = _IMPRESSION if each.event == _HIT else each.event
        place = hits.get(each.product, each.position)
        yield Event(name, session or search, user, each.query or query, each.product, place)


def _kind(row: Row) -> str | None:
    names = _unwrapped(row).keys()
    if {"event_name", "event_params"} <= names:
        return "ga4"
    if {"eventType", "objectIDs"} <= names:
        return "algolia_events"
    if {"queryID", "hits"} <= names:
        return "algolia_searches"
    if "action_name" in names:
        has_attributes = any(name.startswith("event_attributes") for name in names)
        return "ubi_events" if has_attributes else None
    if "query_id" in names and (names & {*_UBI_HITS} or {"user_query"} < names <= _UBI_QUERY):
        return "ubi_queries"
    return None


def _events_in(row: Row) -> Iterator[tuple[str | None, Event]]:
    """Each with the id of the search that it is to be joined to."""
    kind, row = _kind(row), _unwrapped(row)

    def text(*paths: str) -> str | None:
        return next(filter(None, (cells.identifier(_at(row, path)) for path in paths)), None)

    if kind == "ga4":
        yield from ((None, event) for event in _ga4_events(row))
    elif kind == "ubi_events":
        product = text("event_attributes.object.object_id")
        place = _at(row, "event_attributes.position.ordinal")
        who = text("session_id"), text("user_id", "client_id")
        query = cells.text(row.get("user_query"))
        yield text("query_id"), Event(text("action_name"), *who, query, product, place)
    elif kind == "algolia_events":
        name = "click" if text("eventType") in ("click", "conversion") else "other"
        user, places = text("authenticatedUserToken", "userToken"), _items(row.get("positions"))
        for product, place in itertools.zip_longest(_items(row["objectIDs"]), places):
            yield text("queryID"), Event(name, None, user, None, cells.identifier(product), place)
    elif kind:
        if kind == "ubi_queries":
            search, user, query = text("query_id"), text("client_id"), row.get("user_query")
            hits = [hit for name in _UBI_HITS for hit in _items(row.get(name))]
            before = int(found[1]) if (found := _FROM.search(str(row.get("query")))) else 0
        else:
            search, user, query = text("queryID"), text("userToken"), row.get("query")
            hits = [h.get("objectID") if isinstance(h, dict) else h for h in _items(row["hits"])]
            before = _number(row.get("page")) * _number(row.get("hitsPerPage"))
        query = cells.text(query)
        yield search, Event("search", None, user, query, None, None)
        for place, hit in enumerate(hits, before + 1):
            yield search, Event(_HIT, None, user, query, cells.identifier(hit), place)


def _ga4_events(row: Row) -> Iterator[Event]:
    """A session's id is only its user's own. The query may be in the page's address."""
    said = {}
    for each in _items(row["event_params"]):
        if isinstance(each, dict) and isinstance(value := each.get("value"), dict):
            said[str(each.get("key"))] = next((v for v in value.values() if v is not None), None)
    asked = parse_qs(str(said.get("page_location")).partition("#")[0].partition("?")[2])
    typed = (asked[name][0] for name in _SEARCH_PARAMETERS if name in asked)
    query = cells.text(said.get("search_term")) or next(typed, None)
    device, visit = cells.text(row.get("user_pseudo_id")), cells.text(said.get("ga_session_id"))
    session, user = device and f"{device}.{visit or ''}", cells.text(row.get("user_id")) or device
    name, items = cells.text(row["event_name"]), _items(row.get("items"))
    for item in [each for each in items if isinstance(each, dict)] or [{}]:
        product, place = cells.identifier(item.get("item_id")), item.get("item_list_index")
        yield Event(name, session, user, query, product, place)


def _unwrapped(row: Row) -> Row:
    """A dump of an index has each document under `_source`."""
    return source if isinstance(source := row.get("_source"), dict) else row


def _at(row: Any, path: str) -> Any:
    """A nested field. CSV has it as a column of that name, or in a cell of JSON."""
    row = _parsed(row)
    if not isinstance(row, dict):
        return None
    first, _, rest = path.partition(".")
    return row.get(path) if path in row or not rest else _at(row.get(first), rest)


def _items(cell: Any) -> list[Any]:
    if not isinstance(cell := _parsed(cell), list) and cell not in (None, ""):
        raise cells.BadCell(f"should be a list, not {cell!r:.60}")
    return list(cell or ())


def _parsed(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _number(cell: Any) -> int:
    return int(found[0]) if (found := re.match(r"\d{1,4}", str(cell))) else 0
