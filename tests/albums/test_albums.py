import pytest
from support.reading import GroupsIn
from support.samples import write_jsonl

from groupcap import InputError
from groupcap.storage import files


def lay_out(folder, *paths):
    for path in paths:
        files.write(f"{folder}/{path}", b"content")
    return folder


def names(images):
    return sorted(image.name.rpartition("/")[2] for image in images)


def read(source):
    return {group.id: (names(group.targets), names(group.references)) for group in source}


def test_flat_albums_are_compared_and_other_files_are_counted(folder):
    junk = [".DS_Store", "a/._1.jpg", "a/@eaDir/1.jpg", "b/Thumbs.db", "a/1.xmp", "a/2.json"]
    source = GroupsIn(lay_out(folder, "a/1.jpg", "a/2", "b/3.HEIC", "4.jpg", "c/5.MOV", *junk))
    assert read(source) == {
        "a": (["1.jpg", "2"], ["3.HEIC", "4.jpg"]),
        "b": (["3.HEIC"], ["1.jpg", "2", "4.jpg"]),
        ".": (["4.jpg"], ["1.jpg", "2", "3.HEIC"]),
    }
    assert (source.kind, source.layout) == ("albums", "one owner")
    assert source.skipped == {"system": 4, "sidecar": 2, "video": 1}


def test_two_levels_are_owners_unless_the_user_says_otherwise(folder):
    lay_out(folder, "ann/a/1", "ann/a/deep/2", "ann/3", "ann b/a/4", "5")
    source = GroupsIn(folder)
    assert read(source) == {
        "ann/a": (["1"], ["2", "3"]),
        "ann/a/deep": (["2"], ["1", "3"]),
        "ann": (["3"], ["1", "2"]),
        "ann b/a": (["4"], []),
        ".": (["5"], []),
    }
    assert source.layout == "owner/album"
    source = GroupsIn(folder, one_owner=True)
    assert (read(source)["ann b/a"], source.layout) == ((["4"], list("1235")), "one owner")


def table(tmp_path, rows, **options):
    return GroupsIn(write_jsonl(tmp_path / "albums.jsonl", rows), **options)


def test_a_table_keeps_owners_apart_and_passes_columns_through(tmp_path):
    cells = [("x", "a", "1"), ("y", "a", "2"), ("x", "b", "3"), ("x", "a", "4"), ("", "c", "5")]
    rows = [{"Owner": o, "album": a, "image": i, "plan": o, "size": i} for o, a, i in cells]
    assert read(table(tmp_path, rows)) == {
        "x/a": (["1", "4"], ["3"]),
        "x/b": (["3"], ["1", "4"]),
        "y/a": (["2"], []),
        "c": (["5"], []),
    }
    first = next(iter(table(tmp_path, rows)))
    assert first.columns == {"owner": "x", "album": "a", "plan": "x", "size": None}
    with pytest.raises(InputError, match="the table names owners"):
        read(table(tmp_path, rows, one_owner=True))


def test_without_owners_a_table_has_references_only_if_asked(tmp_path):
    rows = [{"album": "a", "image": "1"}, {"album": "b", "image": "2"}]
    assert read(table(tmp_path, rows))["a"] == (["1"], [])
    assert read(table(tmp_path, rows, one_owner=True))["a"] == (["1"], ["2"])


def library(sizes):
    return [{"owner": "o", "album": a, "image": f"{a}{n}"} for a in sizes for n in range(sizes[a])]


def test_big_albums_are_sampled_and_references_cost_no_more_photos(tmp_path):
    groups = read(table(tmp_path, library({"a": 5000, "b": 300, "c": 300, "d": 2})))
    assert [(len(ours), len(theirs)) for ours, theirs in groups.values()] == [
        *[(12, 15)] * 3,
        (2, 15),
    ]
    sampled = {name for ours, _ in groups.values() for name in ours}
    assert all(set(theirs) <= sampled for _, theirs in groups.values())
    assert {name[0] for name in groups["o/a"][1]} == {"b", "c", "d"}


def test_the_sample_ignores_row_order_and_seldom_notices_a_new_photo(tmp_path):
    rows = library({"a": 400, "b": 30})
    before = read(table(tmp_path, rows))
    assert read(table(tmp_path, rows[::-1])) == before
    added = [read(table(tmp_path, [*rows, rows[0] | {"image": f"new{n}"}])) for n in range(20)]
    assert sum(after != before for after in added) <= 4
    assert all(len(set(after["o/a"][0]) - set(before["o/a"][0])) <= 1 for after in added)


def test_a_photo_in_two_albums_is_a_reference_of_neither(tmp_path):
    rows = library({"a": 50, "b": 1})
    rows += [row | {"album": "copy"} for row in rows[:50:10]]
    assert read(table(tmp_path, rows, max_targets=5))["o/a"][1] == ["b0"]


def test_a_folder_without_photos_says_what_it_holds(tmp_path):
    with pytest.raises(InputError, match=r"holds no photos \(skipped: 1 video\)"):
        read(GroupsIn(lay_out(tmp_path, "a/clip.mp4")))
