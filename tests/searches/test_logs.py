"""Logs as shops have them: in pages, in one large CSV file, or as a tracker exports them."""

import gzip
import json

import pytest
from support.reading import GroupsIn, searches_in
from support.samples import write_jsonl
from support.sharding import cut_finely

from groupcap import InputError
from groupcap.inputs import plain_csv
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job import reading


@pytest.mark.parametrize(
    ("logged", "meant"),
    [
        ([(1, 1), (1, 2), (2, 1), (2, 2), (3, 1)], [1, 2, 3, 4, 5]),
        ([(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 2, 3]),
        ([(1, 1), (1, 2), (2, 3), (2, 4)], [1, 2, 3, 4]),
        ([(3, 1), (3, 2)], [5, 6]),
        ([(3, 21), (3, 22)], [21, 22]),
    ],
)
def test_positions_may_start_again_on_each_page(logged, meant, tmp_path):
    search = {"session": 1, "query": "hat", "clicked": 1}
    rows = [
        search | {"image": str(number), "page": page, "rank": rank}
        for number, (page, rank) in enumerate(logged)
    ]
    _, results = searches_in(write_jsonl(tmp_path / "log.jsonl", rows))["1/hat"]
    assert [position for *_, position in results] == meant


HEADER = "session_id,query,image,clicked,note\n"
ROWS = "".join(f"{n // 3},mütze,{n % 7}.jpg,{n % 2},x\n" for n in range(600))
PLAIN = {
    "bare": HEADER + ROWS.strip(),
    "excel": "\ufeff" + (HEADER + ROWS).replace(",", ";").replace("\n", "\r\n"),
    "tabs": (HEADER + ROWS + '9,"a",b,1,"c\n').replace(",", "\t"),
    "quotes": HEADER + ROWS + '9,"a, ""b""",c,1,24" wide\n9, padded ,c,1,""\n',
    "joined": HEADER + ROWS + "\n,,,,\n" + HEADER + "session_id,hat,a,1,\n,hat,a,1,\n7,hat,,1,\n",
}
OTHERS = {
    "quoted lines": HEADER + ROWS + '9,hat,a,1,"' + "8,cap,b,1,c\n" * 400 + '"\n' + ROWS,
    "quote after a space": HEADER + ROWS + '9, "hat",a,1,\n',
    "second mark": HEADER + ROWS + "\ufeff" + HEADER + ROWS,
    "title": "Clicks of March\n" + HEADER + ROWS,
    "short row": HEADER + ROWS + "9,hat\n",
    "open quote": HEADER + ROWS + '9,"hat,a,1,\n',
    "bad cell": HEADER + ROWS + "9,hat,a,maybe,\n",
    "long cell": HEADER + ROWS + f"9,hat,a,1,{'x' * 200_000}\n",
    "other order": HEADER + ROWS + "query,session_id,image,clicked,note\n",
    "windows": (HEADER + ROWS).encode("cp1252"),
    "utf-16": (HEADER + ROWS).encode("utf-16"),
    "gzip": gzip.compress((HEADER + ROWS).encode()),
}


@pytest.mark.parametrize("name", [*PLAIN, *OTHERS])
def test_spans_of_a_csv_file_give_what_one_reader_would(name, tmp_path, monkeypatch):
    def read():
        try:
            return list(groups := GroupsIn(log)), groups.skipped
        except InputError as error:
            return str(error)

    content, log = (PLAIN | OTHERS)[name], tmp_path / "log.csv"
    log.write_bytes(content.encode() if isinstance(content, str) else content)
    cut_finely(monkeypatch, rows_a_run=20)
    monkeypatch.setattr(plain_csv, "_BYTES_A_BATCH", 1000)
    found = read()
    if name in PLAIN:
        spans = plain_csv.in_spans(open_groups(log, ReadOptions()).pieces)
        assert len(spans) > 4
        assert sum(len(batch) for span in spans for batch in span.batches()) >= 600
    monkeypatch.setattr(reading, "in_spans", list)
    assert found == read()


UBI_QUERY = {"query_id": "q", "client_id": "ann", "user_query": "hat", "query": '{"from": 10}'}
UBI_QUERY["query_response_hit_ids"] = ["a", "b"]
ALGOLIA_SEARCH = {"queryID": "q", "query": "hat", "page": 1, "hitsPerPage": 10}
ALGOLIA_SEARCH["hits"] = [{"objectID": "a"}, {"objectID": "b"}]
ALGOLIA_CLICK = {"eventType": "click", "queryID": "q", "userToken": "ann", "objectIDs": ["b"]}
RESULTS = ("ann", [("a", False, 11), ("b", True, 12)])


def ubi(action, product, place=1):
    about = {"object": {"object_id": product}, "position": {"ordinal": place}}
    return {"action_name": action, "query_id": "q", "session_id": "s", "event_attributes": about}


def test_ubis_queries_are_joined_to_its_events(tmp_path):
    write_jsonl(tmp_path / "ubi_queries.jsonl", [UBI_QUERY])
    write_jsonl(tmp_path / "ubi_events.jsonl", [{"_source": ubi("click", "b")}])
    (tmp_path / "a.jpg").write_bytes(b"a photo beside them")
    assert searches_in(tmp_path) == {"s/hat": RESULTS}


def test_in_a_bulk_file_of_ubi_impressions_outrank_hits(tmp_path):
    rows = [UBI_QUERY, ubi("impression", "b", 0), ubi("impression", "c"), ubi("click", "c")]
    log = write_jsonl(tmp_path / "ubi.ndjson", [r for row in rows for r in ({"index": {}}, row)])
    assert searches_in(log) == {"s/hat": ("ann", [("b", False, 0), ("c", True, 1)])}


def test_algolias_responses_are_joined_to_its_events(tmp_path):
    write_jsonl(tmp_path / "searches.jsonl", [ALGOLIA_SEARCH])
    (tmp_path / "events.json").write_text(json.dumps([ALGOLIA_CLICK | {"positions": [12]}]))
    assert searches_in(tmp_path) == {"q/hat": RESULTS}


@pytest.mark.parametrize(
    ("key", "value"), [("search_term", "hat"), ("page_location", "https://shop.test/?a=1&q=hat")]
)
def test_ga4_has_a_row_for_each_list_of_items(key, value, tmp_path):
    said = [
        {"key": "ga_session_id", "value": {"string_value": None, "int_value": 5}},
        {"key": key, "value": {"string_value": value}},
    ]
    items = [{"item_id": "a", "item_list_index": "11"}, {"item_id": "b", "item_list_index": "12"}]
    rows = [
        {"event_name": name, "user_pseudo_id": "ann", "event_params": said, "items": some}
        for name, some in [("scroll", []), ("view_item_list", items), ("select_item", items[1:])]
    ]
    assert searches_in(write_jsonl(tmp_path / "ga4.jsonl", rows)) == {"ann.5/hat": RESULTS}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ubi("click", "b"), "no user_query. Export the index ubi_queries too"),
        (UBI_QUERY, "no clicks. Export the index ubi_events too"),
        (ALGOLIA_CLICK, "neither the query nor the results that were shown. Save each search's"),
        (ALGOLIA_SEARCH, "no clicks. Export its Insights events too"),
    ],
)
def test_half_of_an_export_says_what_it_lacks(row, message, tmp_path):
    with pytest.raises(InputError, match=message):
        searches_in(write_jsonl(tmp_path / "log.jsonl", [row]))
