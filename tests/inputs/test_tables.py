import csv
import io
import itertools
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.reading import GroupsIn, images_in

from groupcap import InputError, limits
from groupcap.inputs.corpora import open_corpus
from groupcap.inputs.options import ReadOptions
from groupcap.storage import files

LOG = 'session_id,query,image,clicked\n007,café,a.jpg,1\n007,café,b.jpg,0\n7,"hat, red",a.jpg,1\n'
SEARCHES = {"007/café": (["a.jpg"], ["b.jpg"]), "7/hat, red": (["a.jpg"], [])}
ROWS = list(csv.DictReader(io.StringIO(LOG)))


def parquet(columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def saved(tmp_path, content):
    (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / "t"


def groups(tmp_path, content, **options):
    return {
        g.id: ([i.name for i in g.targets], [i.name for i in g.references])
        for g in GroupsIn(saved(tmp_path, content), **options)
    }


SAME = {
    "usual names": LOG.replace("session_id,query,image,", "Session,Search Term,imageURL,Is-"),
    "answers": LOG.replace("1\n", "TRUE\n", 1).replace("1\n", "1e0\n").replace(",0\n", ",No\n"),
    "macOS accents": LOG.replace("é", "e\u0301", 1),
    "Parquet from pandas and Hive": parquet(
        {
            "session_id": [b"007", b"007", b"7"],
            "query": [row["query"] for row in ROWS],
            "url": [row["image"] for row in ROWS],
            "clicked": [1.0, float("nan"), 2.0],
        }
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_an_ordinary_file_reads_like_a_clean_one(form, tmp_path):
    assert groups(tmp_path, SAME[form]) == SEARCHES


REFUSED = {
    "line 5: session_id 1.23457E.11 has lost digits": LOG + "1.23457E+11,hat,a,1\n",
    "line 5: clicked should be": LOG + "8,hat,a,-1\n",
    "line 1: both url and path could be the image column": "album,url,path\n",
    "line 1: there is no column clicked": "session_id,query,image\n",
    "its column image is blank": "album,image\na,\n",
    "line 1: group '1' has more than 5,000 images": json.dumps(
        {"group_id": 1, "targets": list(map(str, range(5001)))}
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_ambiguous_file_is_refused_by_line_and_cause(message, tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}/t.*{message}"):
        groups(tmp_path, REFUSED[message])


def test_any_other_name_can_be_given(tmp_path):
    table = "Event,image,Full size,user\nsea,small.jpg,large.jpg,ann\n"
    columns = {"album": "event", "image": "Full size"}
    (group,) = GroupsIn(saved(tmp_path, table), columns=columns)
    assert (group.id, group.targets[0].name) == ("ann/sea", "large.jpg")
    assert group.columns == {"album": "sea", "input_image": "small.jpg", "owner": "ann"}
    with pytest.raises(InputError, match="--column owner=who: there is no such column"):
        groups(tmp_path, table, columns=columns | {"owner": "who"})


def test_a_usual_name_of_another_kinds_column_stays_the_users_own(tmp_path):
    table = "session_id,query,image,clicked,user_id,text\n1,hat,a,1,ann,hello\n"
    (group,) = GroupsIn(saved(tmp_path, table))
    assert group.columns == {"session_id": "1", "query": "hat", "user_id": "ann", "text": "hello"}


def test_rows_with_no_album_or_image_and_a_crawlers_search_are_counted(tmp_path, monkeypatch):
    source = GroupsIn(saved(tmp_path, "owner,album,image\na/b,c,1\na,b/c,2\na,,3\na,d,\n"))
    assert sorted(group.id for group in source) == ["a%2Fb/c", "a/b/c"]
    assert source.skipped == {"no_album": 1, "no_image": 1}
    monkeypatch.setattr(limits, "GROUP_IMAGES", 1)
    source = GroupsIn(saved(tmp_path, LOG), max_targets=1, max_references=0)
    assert ([group.id for group in source], source.skipped) == (
        ["7/hat, red"],
        {"too_many_images": 1},
    )


def test_a_table_in_s3_names_local_files_only_under_images(prefix, tmp_path):
    names = [f"{tmp_path}/photos/a", "b", f"{tmp_path}/photos-private/c", "../d", "..\\t"]
    (tmp_path / "photos").mkdir()
    files.write(f"{prefix}/t", saved(tmp_path, "\n".join(["image", *names])).read_bytes())

    def local(**options):
        addresses = [image.address for image in images_in(f"{prefix}/t", **options)]
        return [a.removeprefix(str(tmp_path)) for a in addresses if a.startswith("/")]

    assert local() == []
    assert local(images=tmp_path / "photos") == ["/photos/a", "/photos/b", "/photos/..\\t"]


@given(st.sampled_from(sorted(SAME)), st.data())
@settings(max_examples=200)
def test_a_damaged_table_gives_rows_or_a_message_that_names_it(form, data):
    content = SAME[form]
    content = bytearray(content.encode() if isinstance(content, str) else content)
    places = st.integers(0, len(content) - 1)
    for place, value in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=4)).items():
        content[place] = value
    with tempfile.TemporaryDirectory() as folder:
        try:
            names = [image.name for image in images_in(saved(Path(folder), bytes(content)))]
        except InputError as error:
            assert str(error).startswith(f"{folder}/t")
        else:
            assert len(names) <= 8 and all(names)


def test_two_forms_of_an_accent_make_one_album(tmp_path):
    (group,) = GroupsIn(saved(tmp_path, "album,image\n\u00e9,a\ne\u0301,b\n"))
    assert (group.id, len(group.targets), group.columns) == ("\u00e9", 2, {"album": "\u00e9"})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('image,caption\na,"[""dog"", ""cat""]"', [["dog", "cat"]]),
        ("image\tcaption\na\t['dog', \"it's\"]\nb\t[sic]", [["dog", "it's"], ["[sic]"]]),
    ],
)
def test_rows_and_headers_are_not_taken_for_each_other(tmp_path, content, expected):
    rows = itertools.groupby(
        open_corpus(saved(tmp_path, content), ReadOptions(), "").rows, lambda r: r[0]
    )
    assert [[caption for _, caption in each] for _, each in rows] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("owner,album,image\n1.2345678901234568e+18,x,a.jpg", "line 2: owner .* has lost digits"),
        ("owner,album,image\n1E+11,x,a.jpg", "has lost digits"),
        ("group_id,targets\ng,['a' 'b']", "should be a list"),
    ],
)
def test_what_would_merge_or_swap_rows_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        groups(tmp_path, content)


def test_sparks_partitions_are_columns_and_its_nulls_are_blank(folder, caplog):
    for owner in ("ann", "bob%20b", "__HIVE_DEFAULT_PARTITION__", "NULL"):
        rows = [{"album": owner[0], "image": f"{owner[0]}.jpg"}, {"album": "lost"}]
        content = "\n".join(map(json.dumps, rows)).encode()
        files.write(f"{folder}/day=1/t/owner={owner}/part-0.json", content)
    files.write(f"{folder}/day=1/t/part-1.csv.zst", b"?")
    source = GroupsIn(f"{folder}/day=1/t")
    found = {group.id: (group.references, "day" in group.columns) for group in source}
    assert found == dict.fromkeys(["ann/a", "bob b/b", "_", "N"], ((), False))
    assert source.skipped == {"no_image": 4}
    assert "are not read: 1 .zst" in caplog.text
