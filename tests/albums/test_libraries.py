"""Folders as people have them: exports, bins, raw files, links."""

import json
import os

import pytest
from support.reading import GroupsIn, images_in
from support.samples import write_jsonl
from support.sharding import cut_finely

from groupcap import InputError, sizes
from groupcap.albums.sidecars import read_sidecar
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.grouping import make_groups
from groupcap.job.job import open_small_job
from groupcap.options import AlbumOptions
from groupcap.storage import files


def lay_out(folder, *paths):
    for path in paths:
        files.write(f"{folder}/{path}", b"content")
    return str(folder)


def albums(source):
    return {g.id: sorted(image.name.rpartition("/")[2] for image in g.targets) for g in source}


def test_bins_snapshots_thumbnails_and_libraries_are_no_albums(folder):
    lay_out(
        folder,
        *("Summer/1.jpg", "Winter/2.jpg", "bin/3.jpg"),
        "Photos Library.photoslibrary/originals/A/A1.jpeg",
        "Lightroom/Catalog Previews.lrdata/0/0A1B/77_256",
        *("Recently Deleted/4.jpg", "Google Photos/Bin/5.jpg", "#snapshot/monday/Summer/1.jpg"),
        "Summer/thumbnails/1.jpg",
    )
    source = GroupsIn(folder)
    assert albums(source) == {"Summer": ["1.jpg"], "Winter": ["2.jpg"], "bin": ["3.jpg"]}
    assert source.layout == "one owner"
    assert source.skipped == {"library": 2, "bin": 2, "snapshots": 1, "thumbnails": 1}


def test_a_library_is_read_when_it_is_the_root_and_otherwise_the_error_says_how(tmp_path):
    lay_out(tmp_path, "a.photoslibrary/originals/A/1.jpeg")
    assert albums(GroupsIn(tmp_path / "a.photoslibrary/originals")) == {"A": ["1.jpeg"]}
    with pytest.raises(InputError, match=r"no photos \(skipped: 1 library\).*Export its albums"):
        GroupsIn(tmp_path)


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        (["scans"], {"2020/Rome [1]": ["1.jpg", "2.png"], "Café": ["5.jpg"]}),
        (["*.PNG", "2020/Scans/", "Cafe\u0301"], {"2020/Rome [1]": ["1.jpg"], "Scans": ["4.jpg"]}),
        (
            "/Scans",
            {"2020/Rome [1]": ["1.jpg", "2.png"], "2020/Scans": ["3.jpg"], "Café": ["5.jpg"]},
        ),
        (["Rome [1]", "**/Scans/**", "Scans/*"], {"Café": ["5.jpg"]}),
    ],
)
def test_exclude(folder, patterns, left):
    lay_out(folder, "2020/Rome [1]/1.jpg", "2020/Rome [1]/2.png", "2020/Scans/3.jpg")
    source = GroupsIn(lay_out(folder, "Scans/4.jpg", "Café/5.jpg"), exclude=patterns)
    assert albums(source) == left
    assert list(source.skipped) == ["excluded"]


def test_exclude_is_refused_for_a_table(tmp_path):
    table = write_jsonl(tmp_path / "albums.jsonl", [{"album": "a", "image": "1.jpg"}])
    with pytest.raises(InputError, match="--exclude is for a folder"):
        GroupsIn(table, exclude=["a"])


@pytest.mark.parametrize("is_large", [False, True])
def test_links_are_followed_on_request_and_never_in_circles(tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(sizes, "SMALL_JOB_ROWS", 1)
    lay_out(tmp_path, "photos/a/1.jpg", "elsewhere/2.jpg")
    links = {"photos/b": "elsewhere", "photos/a/up": ".", "photos/c": "photos/a"}
    for link, target in (links | {"elsewhere/again": "elsewhere"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    source = GroupsIn(tmp_path / "photos")
    assert albums(source) == {"a": ["1.jpg"]}
    assert source.skipped == {"linked_folder": 1, "linked_again": 2}
    source = GroupsIn(tmp_path / "photos", follow=True)
    assert albums(source) == {"a": ["1.jpg"], "b": ["2.jpg"]}
    assert source.skipped == {"linked_again": 3}


def test_a_folder_that_cannot_be_read_is_named_and_the_rest_goes_on(tmp_path, caplog):
    """Its path is too long to open, which stops root too."""
    lay_out(tmp_path, "a/1.jpg", "z/2.jpg")
    handle = os.open(tmp_path, os.O_RDONLY)
    for _ in range(20):
        os.mkdir(name := "m" * 250, dir_fd=handle)
        parent, handle = handle, os.open(name, os.O_RDONLY, dir_fd=handle)
        os.close(parent)
    os.close(handle)
    source = GroupsIn(tmp_path)
    assert albums(source) == {"a": ["1.jpg"], "z": ["2.jpg"]}
    assert source.skipped == {"unreadable_folder": 1}
    assert f"{tmp_path}/{name}" in caplog.text


@pytest.mark.parametrize("is_large", [False, True])
def test_a_followed_link_that_leads_nowhere_is_an_unlisted_folder(tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(sizes, "SMALL_JOB_ROWS", 1)
    lay_out(tmp_path, "ann/a/1.jpg")
    for link in ("bob", "ann/b", "ann/a/2.jpg", "ann/Trash"):
        (tmp_path / link).symlink_to(tmp_path / "unmounted")
    source = open_groups(tmp_path, ReadOptions.checked(None, None, None, (), True))
    with open_small_job() as job:
        groups = make_groups(job, source, AlbumOptions())
    assert (groups.unlisted, len(groups)) == (["ann/b", "bob"], 1)
    assert groups.skipped == {"unreadable_folder": 2, "bin": 1}


def test_a_raw_file_counts_once_beside_its_jpeg(folder):
    lay_out(folder, "a/1.JPG", "a/1.CR2", "a/2.nef", "a/3.jpg", "a/RAW/3.dng", "b/4.ARW")
    source = GroupsIn(folder)
    assert albums(source) == {"a": ["1.JPG", "2.nef", "3.jpg"], "b": ["4.ARW"]}
    assert (source.skipped, source.layout) == ({"raw": 2}, "one owner")


def test_the_parts_of_a_takeout_are_joined_and_each_photo_finds_its_sidecar(folder, monkeypatch):
    cut_finely(monkeypatch)
    long = "PXL_20230704_183005123.PORTRAIT.ORIGINAL-BACKUP-2.jpg"
    sidecar_of = {
        "a.jpg": "a.jpg.json",
        "a-edited.jpg": "a.jpg.json",
        "a(1).jpg": "a.jpg(1).json",
        "b.HEIC": "b.HEIC.supplemental-metadata.json",
        "IMG_20230704_183005.jpg": "IMG_20230704_183005.jpg.supplemental-metadata.json",
        "IMG_20230704_183005123.jpg": "IMG_20230704_183005123.jpg.supplemental-metada.json",
        long: f"{long[:46]}.json",
        "c.png": "c.json",
        "d.nef": "d.xmp",
    }
    first = "takeout-20260101T000000Z-001/Takeout/Google Photos"
    lay_out(folder, *(f"{first}/Rome/{name}" for name in [*sidecar_of, "metadata.json"]))
    lay_out(folder, *(f"Takeout 2/Google Photos/Rome/{name}" for name in sidecar_of.values()))
    lay_out(folder, "Takeout 2/Google Photos/Rome/e.jpg", f"{first}/Trash/f.jpg")
    (group,) = GroupsIn(folder)
    assert (group.id, len(group.targets)) == ("Takeout/Google Photos/Rome", 10)
    found = {n.name.rpartition("/")[2]: n.sidecar.rpartition("/")[2] for n in group.album.notes}
    assert found == sidecar_of
    assert len(images_in(folder)) == 10


def takeout(latitude, longitude):
    place = {"latitude": latitude, "longitude": longitude}
    return json.dumps({"photoTakenTime": {"timestamp": "1688511600"}, "geoData": place})


@pytest.mark.parametrize(
    ("name", "content", "taken", "position"),
    [
        ("a.json", takeout(35.0, 135.7), "2023-07-05 08:00:00", (35.0, 135.7)),
        ("a.json", "\ufeff" + takeout(0.0, 0.0), "2023-07-04 23:00:00", None),
        ("a.json", takeout(35.0, 135.7)[:40], "None", None),
        ("a.json", "[1, 2]", "None", None),
        (
            "a.XMP",
            '<rdf:RDF><rdf:Description exif:DateTimeOriginal="2021-03-04T05:06:07+01:00" '
            'exif:GPSLatitude="33,30.0S"><exif:GPSLongitude>70,15,0W</exif:GPSLongitude>'
            "</rdf:Description></rdf:RDF>",
            "2021-03-04 05:06:07",
            (-33.5, -70.25),
        ),
    ],
)
def test_sidecars(folder, name, content, taken, position):
    files.write(address := f"{folder}/{name}", content.encode())
    tags = read_sidecar(address)
    assert (str(tags.taken), tags.position) == (taken, position)


def test_an_icloud_export_gives_the_albums_in_its_lists(folder):
    first, second = (f"{folder}/iCloud Photos Part {n} of 2" for n in (1, 2))
    lay_out(first, "Photos/1.jpg", "Photos/2.jpg", "Photos/hidden.jpg")
    lay_out(second, "Photos/3.jpg", "Photos/4.jpg", "Recently Deleted/5.jpg")
    for path, text in {
        "Albums/Zoo.csv": "imageName\r\n1.jpg\r\nhidden.jpg\r\n",
        "Albums/Zoo-1.csv": "imageName\n3.jpg\n",
        "Albums/Café, etc.csv": "\ufeffimageName\n2.jpg\n1.jpg\n",
        "Albums/Videos.csv": "imageName\n9.mov\n",
        "Photos/Photo Details.csv": "imgName,hidden,deleted\n1.jpg,no,no\nhidden.jpg,yes,no\n",
    }.items():
        files.write(f"{first}/{path}", text.encode())
    assert albums(GroupsIn(folder)) == {
        "iCloud Photos/Albums/Zoo": ["1.jpg", "3.jpg"],
        "iCloud Photos/Albums/Café, etc": ["1.jpg", "2.jpg"],
        "iCloud Photos/Photos": ["4.jpg"],
    }


@pytest.mark.parametrize("null", ["null", "None", "nan", "NaN", "NULL", "<NA>"])
def test_a_spelling_of_null_is_no_owner(tmp_path, null):
    owners = [null, null, "Nan", "Nan"]
    rows = [{"owner": owner, "album": n, "image": f"{n}.jpg"} for n, owner in enumerate(owners)]
    source = GroupsIn(write_jsonl(tmp_path / "albums.jsonl", rows))
    assert {g.id: len(g.references) for g in source} == {"0": 0, "1": 0, "Nan/2": 1, "Nan/3": 1}
