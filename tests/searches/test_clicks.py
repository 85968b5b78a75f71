import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.albums import stocked_groups
from support.nights import rows_by_id
from support.reading import GroupsIn, searches_in
from support.samples import write_jsonl
from support.sharding import cut_finely

import groupcap
from groupcap import InputError
from groupcap.storage import files

HEADER = "session_id,Query,image,clicked,country\n"


def test_rows_may_lie_in_any_file_and_order_and_repeat(folder):
    first = "007,red  Shoes,a,0,NZ\n8,hat,a,no,\n007,red Shoes,b,0,NZ\n9,,a,1,\n"
    second = "a/b,hat,c,TRUE,\n007,red Shoes,a,yes,\n007,red Shoes,b,false,\n007,hat,b,2,\n"
    files.write(f"{folder}/hour 1/part.csv", (HEADER + first).encode())
    files.write(f"{folder}/hour 2/part.csv.gz", gzip.compress((HEADER + second).encode()))
    files.write(f"{folder}/_temporary/part.csv", b"half written")
    files.write(f"{folder}/images/a.jpg", b"a photo")
    source = GroupsIn(folder, images="s3://images")
    found = {
        g.id: (g.query, [i.name for i in g.targets], [i.name for i in g.references], g.columns)
        for g in source
    }
    assert found == {
        "007/red Shoes": (
            *("red Shoes", ["a"], ["b"]),
            {"session_id": "007", "query": "red Shoes", "country": "NZ"},
        ),
        "007/hat": ("hat", ["b"], [], {"session_id": "007", "query": "hat", "country": None}),
        "a%2Fb/hat": ("hat", ["c"], [], {"session_id": "a/b", "query": "hat", "country": None}),
    }
    assert (source.kind, source.skipped) == ("clicks", {"no_click": 1, "no_query": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,hat,a,maybe,\n", "line 2: clicked should be 1 or 0.*not 'maybe'"),
        (HEADER + ",hat,a,1,\n", "its column session is blank"),
        ("query,image,clicked\nhat,a,1\n", "no column session_id"),
    ],
)
def test_a_bad_log_is_refused_by_line(content, message, tmp_path):
    (tmp_path / "log.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        list(GroupsIn(tmp_path / "log.csv"))


def sides(source):
    return {g.id: ([i.name for i in g.targets], [i.name for i in g.references]) for g in source}


def test_nulls_are_no_sessions_and_no_clicks(tmp_path):
    rows = "1,hat,a,1,\n1,hat,b,NULL,\n1,hat,c,\\N,\n,hat,d,1,\nNULL,hat,d,1,\n2,(not set),a,1,\n"
    (tmp_path / "log.csv").write_text(HEADER + rows)
    source = GroupsIn(tmp_path / "log.csv")
    assert sides(source) == {"1/hat": (["a"], ["b", "c"])}
    assert source.skipped == {"no_session": 2, "no_query": 1}


def test_a_search_with_a_long_query_is_skipped_and_a_groups_file_with_one_refused(tmp_path):
    query = "red cap " * 15_000
    (tmp_path / "log.csv").write_text(f"{HEADER}1,{query},a,1,\n1,{query},b,0,\n1,hat,a,1,\n")
    source = GroupsIn(tmp_path / "log.csv")
    assert (sides(source), source.skipped) == ({"1/hat": (["a"], [])}, {"long_query": 1})
    for row in ({"targets": ["a"]}, {"image": "a", "role": "target"}):
        groups = write_jsonl(tmp_path / "g.jsonl", [row | {"group_id": 1, "refines": query}])
        with pytest.raises(InputError, match="line 1: refines has 119,999 characters"):
            GroupsIn(groups)


EVENTS = [("hover", "b"), ("impression", "a"), ("impression", "b"), ("click", "a")]


def ubi(action, image):
    about = {"object": {"object_id": image}, "position": {"ordinal": " ab".index(image)}}
    ids = {"query_id": "q", "session_id": "1", "client_id": "ann"}
    return {"action_name": action, "user_query": "hat", "event_attributes": about, **ids}


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.parametrize(
    "row",
    [
        lambda action, image: {
            "session": 1,
            "q": "hat",
            "url": image,
            "Event Type": action.upper(),
        },
        lambda action, image: {
            **{"session_id": 1, "query": "hat", "image": image},
            "clicked_at": "2025-01-24 10:00:00" if action == "click" else None,
        },
        lambda action, image: {
            **{"session": {"id": 1}, "search": {"query": "hat"}},
            "result": {"image_url": image, "clicked": action == "click"},
        },
        ubi,
    ],
    ids=["flat", "times", "nested", "ubi"],
)
def test_logs_of_events_and_nested_fields(row, suffix, tmp_path):
    rows, log = [row(*event) for event in EVENTS], tmp_path / f"log.{suffix}"
    write_jsonl(log, rows) if suffix == "jsonl" else pq.write_table(pa.Table.from_pylist(rows), log)
    assert sides(GroupsIn(log)) == {"1/hat": (["a"], ["b"])}


def test_ubi_gives_users_and_positions_whatever_its_first_event(tmp_path):
    rows = [{"action_name": "page_exit", "session_id": "1"}, *(ubi(*event) for event in EVENTS)]
    source = GroupsIn(write_jsonl(tmp_path / "ubi.jsonl", rows))
    assert source.skipped == {"other_event": 2}
    assert searches_in(tmp_path / "ubi.jsonl") == {"1/hat": ("ann", [("a", 1, 1), ("b", 0, 2)])}


@pytest.mark.parametrize(
    ("columns", "user"),
    [
        *(({name: "ann"}, "ann") for name in ("anonymousId", "Device ID", "hashed_user_id")),
        ({"context": {"device": {"id": "ann"}}}, "ann"),
        ({"device_id": "phone", "member_id": "ann"}, "ann"),
        ({"device_id": "phone", "user_id": None}, "phone"),
        ({"device": "phone", "user_agent": "lynx", "request_id": "7"}, None),
    ],
)
def test_a_user_is_a_person_or_else_a_device(columns, user, tmp_path):
    row = {"session_id": 1, "query": "hat", "image": "a", "event": "click"}
    assert searches_in(write_jsonl(tmp_path / "log.jsonl", [row | columns]))["1/hat"][0] == user


@pytest.mark.parametrize("is_cut", [False, True])
def test_an_unused_column_never_refuses_a_log(tmp_path, monkeypatch, is_cut):
    if is_cut:
        cut_finely(monkeypatch)
    stocked_groups(tmp_path)
    search = {"query": "ball", "image": "red-0.jpg", "clicked": 1, "extra": {}}
    rows = [
        search | {"session_id": f"{n:03}", "page": [2, "2", [2], {"a": 1}][n // 50]}
        for n in range(200)
    ]
    log = write_jsonl(tmp_path / "log.jsonl", rows)
    found = rows_by_id(groupcap.caption(log, out=tmp_path / "out", store=tmp_path / "store").out)
    assert [found[f"{n:03}/ball"]["page"] for n in (0, 50, 100, 150)] == [
        "2",
        "2",
        "[2]",
        '{"a": 1}',
    ]
    assert found["000/ball"]["extra"] == "{}"
