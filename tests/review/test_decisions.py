"""What a person said outlasts every run, and stays with the photos that it was said of."""

import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support.libraries import BAKING, CANYONS, COMPUTER, LEEDS, RIDE, Library, tagged, titles
from support.nights import listing, rows_by_id
from support.samples import side_table, write_jsonl
from support.sharding import cut_finely

import groupcap
from groupcap.albums import sampling
from groupcap.job import titling
from groupcap.results.published import read_captions, read_side_file
from groupcap.storage import files

MINE = "Grandma turns 90"


@pytest.fixture(params=["caption", "nightly"])
def library(request, tmp_path):
    """`library.run()` gives the titles of the next run, and `library.keep()` a file for --keep."""
    library, nights = Library(tmp_path), iter(range(1, 20))

    def run(**options):
        if request.param == "caption":
            return titles(library.caption(**options))
        return titles(library.nightly(next(nights), allow_shrink=True, **options))

    def keep(**said):
        rows = [{"group_id": id.replace("_", "/"), "title": title} for id, title in said.items()]
        return write_jsonl(tmp_path / "keep.jsonl", rows)

    def rename(old, new):
        Path(library.photos, new).parent.mkdir(exist_ok=True)
        shutil.move(f"{library.photos}/{old}", f"{library.photos}/{new}")

    library.run, library.keep, library.rename = run, keep, rename
    return library


def test_a_title_outlasts_an_absence_and_follows_a_rename_but_not_the_name(library):
    library.add("a", BAKING[:3])
    library.add("b", CANYONS[:2])
    keep = library.keep(a=MINE)
    assert library.run(keep=keep)["a"] == MINE
    written = listing(f"{library.out}/_decisions")
    assert MINE not in library.run(exclude=["a"]).values()
    assert library.run()["a"] == library.run(keep=keep)["a"] == MINE
    assert listing(f"{library.out}/_decisions") == written

    library.rename("a", "party")
    library.add("a", COMPUTER[:3])
    for options in ({"keep": keep}, {}):
        assert [id for id, title in library.run(**options).items() if title == MINE] == ["party"]
    library.remove("party")
    assert MINE not in library.run().values()
    assert written.items() < listing(f"{library.out}/_decisions").items()


def test_a_title_is_of_the_album_as_it_was_reviewed(library):
    library.add("a", BAKING[:3])
    library.run()
    library.rename("a", "b")
    library.add("a", COMPUTER[:3])
    found = library.run(keep=library.keep(a=MINE))
    assert (found["b"], found["a"] == MINE) == (MINE, False)


def test_a_title_stays_when_the_photos_are_retagged_resized_or_outnumbered(library):
    library.add("a", BAKING[:2])
    library.run(keep=library.keep(a=MINE))
    smaller = [Image.open(each).convert("RGB").reduce(2) for each in BAKING[:2]]
    library.add("a", smaller, "2025-07-14")
    assert library.run()["a"] == MINE
    library.add("a", RIDE[:1] * 20, start=2)
    assert library.run(max_targets=1)["a"] == MINE
    (target,) = side_table(library.summary.out, "_sample")[0]["targets"]
    assert Path(target["name"]).stem not in ("0", "1")


def test_the_titles_that_the_last_release_kept_are_taken_over(library, request):
    """It kept titles for a, b and c, of which c was taken back. Its last night lacked b."""
    shutil.unpack_archive(Path(__file__).with_name("kept-by-0.2.0.zip"), old := Path(library.out))
    library.out = str(old / request.node.callspec.id)
    for name, pictures in {"a": BAKING, "b": RIDE, "c": COMPUTER}.items():
        library.add(name, pictures[:2])
    found = library.run(exclude=["a"])
    assert (found["b"], found["c"] == "Taken back") == ("Our ride", False)
    assert library.run()["a"] == MINE
    library.rename("a", "d")
    assert library.run()["d"] == MINE


def test_a_folder_may_be_renamed_and_its_name_reused_before_the_upgrade(library, request):
    shutil.unpack_archive(Path(__file__).with_name("kept-by-0.2.0.zip"), old := Path(library.out))
    library.out, library.store = str(old / request.node.callspec.id), str(old / "store")
    library.add("d", BAKING[:2])
    library.add("a", CANYONS[:2])
    assert [id for id, title in library.run().items() if title == MINE] == ["d"]


def test_a_title_never_passes_to_another_owner_or_to_a_larger_album(library):
    library.add("ann/a", BAKING[:3])
    library.add("ann/all", [*BAKING[:3], *RIDE[:3]])
    library.run(keep=library.keep(ann_a=MINE))
    library.rename("ann/a", "bob/a")
    assert MINE not in library.run().values()


def test_a_title_stays_with_its_event(library):
    library.add("roll", BAKING[:3], "2025-07-14", start=60)
    assert library.run(events=True, keep=library.keep(**{"2025-07-14": MINE})) == {
        "2025-07-14": MINE
    }
    library.add("roll", COMPUTER[:3], "2025-07-14")
    shutil.rmtree(next(Path(library.out).glob("date=*"), Path(library.out, "_inputs")))
    Path(library.out, "_SUCCESS").unlink(missing_ok=True)  # so that the ids start afresh
    files.write(f"{library.out}/_staging/swapping", b"")
    found = library.run(events=True)
    assert (found["2025-07-14.2"], found["2025-07-14"] == MINE) == (MINE, False)


def test_a_title_follows_an_event_whose_date_is_corrected(library):
    library.add("roll", BAKING[:3], "2025-07-14")
    library.run(events=True, keep=library.keep(**{"2025-07-14": MINE}))
    library.add("roll", BAKING[:3], "2025-07-20")
    assert library.run(events=True) == {"2025-07-20": MINE}


def test_one_subfolder_makes_no_owners_of_a_persons_albums(library):
    for name, pictures in {"a": BAKING, "b": RIDE, "c": COMPUTER}.items():
        library.add(name, pictures[:1])
    library.run(keep=library.keep(a=MINE))
    library.rename("c", "d/best")
    library.rename("a", "e")
    assert (library.run()["e"], library.summary.layout) == (MINE, "one owner")


def test_a_date_that_is_run_again_or_cut_short_keeps_its_titles(tmp_path, folder, monkeypatch):
    (library := Library(tmp_path)).out = folder
    library.add("a", BAKING[:2])
    keep = write_jsonl(tmp_path / "keep.jsonl", [{"group_id": "a", "title": MINE}])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(files, "move", lambda *_: 1 / 0)
        library.nightly(1, keep=keep)
    assert titles(library.nightly(1)) == titles(library.nightly(1)) == {"a": MINE}


def test_a_kind_of_decision_that_is_yet_to_come_follows_its_album(library):
    library.add("a", BAKING[:2])
    library.run(keep=library.keep(a=MINE))
    (path,) = Path(library.out, "_decisions").iterdir()
    later = json.loads(path.read_text()) | {"id": "1", "kind": "verdict", "more": 1}
    write_jsonl(path.with_name("later.jsonl"), [later])
    library.rename("a", "b")
    library.run()
    assert set(json.loads(side_table(library.summary.out, "_inputs")[0]["decided"])) == {
        "title",
        "verdict",
    }
    path.write_text('{"format_version": 1, "id"')
    with pytest.raises(groupcap.InputError, match=f"{path.name}, line 1 is damaged"):
        library.run()


def test_an_album_that_cannot_be_listed_is_published_as_it_was(library, monkeypatch):
    for name, pictures in {"ann/a": BAKING, "ann/ab": RIDE, "bob/a": COMPUTER}.items():
        library.add(name, pictures[:2])
    before, scandir = library.run(keep=library.keep(ann_a=MINE)), os.scandir
    library.remove("ann/ab")
    del before["ann/ab"]
    with monkeypatch.context() as patch:

        def refuse(path):
            if str(path).rstrip("/").endswith("ann/a"):
                raise PermissionError(13, "Permission denied")
            return scandir(path)

        patch.setattr(os, "scandir", refuse)
        assert library.run() == before
        assert getattr(library.summary, "deleted", 1) == 1
        assert library.run() == before
    assert library.run() == before


def test_home_is_known_across_all_of_an_owners_sets_of_albums(tmp_path, monkeypatch):
    for module in (sampling, titling):
        monkeypatch.setattr(module, "MOST_SIBLINGS", 3)
    cut_finely(monkeypatch)
    library = Library(tmp_path)
    for month in range(1, 5):
        library.add(f"ann/{month}", COMPUTER[month : month + 1], f"2025-0{month}-04", LEEDS)
    library.add("bob/1", COMPUTER[:1], "2025-01-04", LEEDS)
    rows = library.caption()
    assert [id for id, row in rows.items() if row["place"]] == ["bob/1"]


@pytest.mark.parametrize("out", ["nights", "titles", "titles.csv"])
def test_forget_leaves_nothing_of_an_owner_in_an_output(tmp_path, folder, out):
    (library := Library(tmp_path)).add("zelda/a", BAKING[:2])
    library.add("zeld/a", COMPUTER[:2])
    files.write(f"{library.photos}/zelda/a/broken.jpg", tagged()[:40])
    keep = [{"group_id": "zelda/a", "title": MINE}, {"group_id": "zeld/a", "title": "Kept"}]
    options = {"out": f"{folder}/{out}", "store": library.store}
    kept = {"keep": write_jsonl(tmp_path / "keep.jsonl", keep)}

    def run(day, **more):
        if out == "nights":
            return groupcap.nightly(library.photos, date=f"2026-01-0{day}", **options, **more)
        return groupcap.caption(library.photos, **options, **more)

    for day in (1, 2):
        groupcap.report(run(day, **kept).out)
    summary = groupcap.forget(f"{library.photos}/zelda", owners=["zelda", "zel"], **options)
    nights = 1 + (out == "nights")
    with pytest.raises(
        groupcap.InputError, match="is one night" if nights > 1 else "not the output"
    ):
        groupcap.forget(owners=["zeld"], out=f"{folder}/nights/date=2026-01-01")
    assert summary.erased_from_output == {"decisions": 1, "pages": nights, "rows": nights}
    assert summary.unmatched == ["zel"]
    left = [text_of(f"{folder}/{path}") for path in listing(folder)]
    assert not [text for text in left if "zelda" in text or MINE in text]
    library.remove("zelda")
    assert run(3).example_titles == {"zeld/a": "Kept"}


def text_of(uri):
    if uri.endswith(".parquet"):
        return str([table.to_pylist() for table in read_captions(uri)])
    return str(list(read_side_file(uri))) if uri.endswith(".gz") else files.read(uri).decode()


def test_an_album_that_was_unreadable_last_night_may_grow_and_move(tmp_path):
    library = Library(tmp_path)
    photos = [{"album": "a", "image": f"photos/a/{n}.jpg", "taken": "2025-07-14"} for n in range(5)]
    table = write_jsonl(tmp_path / "t.jsonl", [p | {"place": "Rome"} for p in photos[:4]])
    options = {"out": library.out, "store": library.store, "max_failed": 1}
    groupcap.caption(table, **options)
    library.add("a", COMPUTER[:5])
    write_jsonl(table, [photo | {"place": "Paris"} for photo in photos])
    groupcap.caption(table, **options)
    assert "Paris" in rows_by_id(library.out)["a"]["suggested_title"]
