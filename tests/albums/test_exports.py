"""Takeout and iCloud, in any language, by what their own files say."""

# ruff: noqa: F811 (fixtures are imported)

import json
from datetime import datetime

import pytest
from support.aws import amazon, moto  # noqa: F401
from support.libraries import RIDE, Library, titles
from support.reading import GroupsIn, images_in
from support.sharding import cut_finely

from groupcap import RunError
from groupcap.storage import aws, files, retries, s3

SHOT = {"photoTakenTime": {"timestamp": "1688511600"}}
TRASHED, LOCKED = SHOT | {"trashed": True}, SHOT | {"inLockedFolder": True}
HEADING = "imgName,fileChecksum,favorite,hidden,deleted,originalCreationDate\r\n"


def write(folder, contents):
    """A list is of photos."""
    for path, content in (
        contents if isinstance(contents, dict) else dict.fromkeys(contents)
    ).items():
        text = content if isinstance(content, str) else json.dumps(content)
        files.write(f"{folder}/{path}", text.encode())
    return str(folder)


def with_sidecars(folder, **records):
    for name, record in records.items():
        write(folder, {f"{name}.jpg": None, f"{name}.jpg.supplemental-metadata.json": record})


def archive(address):
    bucket, key = s3.split(address)
    body = files.read(address)
    aws.client(bucket).put_object(Bucket=bucket, Key=key, Body=body, StorageClass="GLACIER")


def names(images):
    return sorted(image.name.rpartition("/")[2] for image in images)


def albums(source):
    return {group.id: names(group.targets) for group in source}


def details(*rows):
    return HEADING + "".join(f'{name},x,no,{hidden},no,"{day}"\r\n' for name, hidden, day in rows)


def test_what_a_sidecar_marks_is_in_no_album_and_no_event_and_is_not_embedded(folder, monkeypatch):
    cut_finely(monkeypatch)
    first, second = (f"{folder}/takeout-20260101T000000Z-00{n}/Takeout/Google Myndir" for n in "12")
    with_sidecars(f"{first}/Ruslið", a=TRASHED, b=TRASHED)
    write(f"{first}/Ruslið", ["a-breytt.jpg", "no sidecar.jpg"])
    with_sidecars(f"{first}/Ferð", c=SHOT, d=SHOT, e=SHOT, f=SHOT | {"trashed": False})
    write(f"{first}/Ferð", ["g.jpg", "secret.jpg"])
    write(f"{second}/Ferð", {"secret.jpg.json": LOCKED})
    kept = ["c.jpg", "d.jpg", "e.jpg", "f.jpg", "g.jpg"]
    assert albums(source := GroupsIn(folder)) == {"Takeout/Google Myndir/Ferð": kept}
    assert source.skipped["bin"] == 5
    assert names(p for group in GroupsIn(folder, events=True) for p in group.targets) == kept
    assert names(images_in(folder)) == kept


def test_marks_count_in_a_folder_that_was_moved_and_names_where_there_are_no_marks(tmp_path):
    with_sidecars(tmp_path / "moved", a=TRASHED, b=SHOT)
    google = tmp_path / "Google\N{NO-BREAK SPACE}Photos"
    write(google, ["Dossier verrouillé/c.jpg", "Locked Folder/d.jpg"])
    with_sidecars(write(google / "Kosz", {"metadane.json": {"title": "Kosz"}}), e=SHOT)
    assert names(images_in(tmp_path)) == ["b.jpg", "e.jpg"]


def test_another_programs_json_files_are_not_all_read(amazon):
    with_sidecars(f"{amazon.uri}/a", **{f"p{n}": {"likes": n} for n in range(12)})
    assert len(GroupsIn(amazon.uri)[0].targets) == 12
    assert amazon.requests["GET"] < 12


def test_an_archived_or_empty_sidecar_neither_stops_the_job_nor_opens_the_bin(amazon, caplog):
    prefix = amazon.uri
    with_sidecars(f"{prefix}/trip", a=SHOT, b="", c=SHOT)
    with_sidecars(f"{prefix}/gone", d=TRASHED, e="", f=TRASHED, g=TRASHED, h=TRASHED)
    write(f"{prefix}/trip", {"x.jpg": None, "x.xmp": "", "y.jpg": None, "y.xmp": "<x/>"})
    for name in ("trip/a", "gone/d", "gone/f"):
        archive(f"{prefix}/{name}.jpg.supplemental-metadata.json")
    archive(f"{prefix}/trip/y.xmp")
    assert albums(GroupsIn(prefix, events=True)) == {
        "2023-07": ["c.jpg"],
        "undated": ["a.jpg", "b.jpg", "x.jpg", "y.jpg"],
    }
    assert "2 sidecars in one folder cannot be read" in caplog.text
    assert "y.xmp: archived" in caplog.text


def test_one_forbidden_sidecar_is_passed_over_but_an_outage_stops_the_job(amazon, monkeypatch):
    with_sidecars(f"{amazon.uri}/trip", a=SHOT, b=SHOT)
    amazon.fault = lambda method, path: 403 if "a.jpg." in path else None
    assert albums(GroupsIn(amazon.uri)) == {"trip": ["a.jpg", "b.jpg"]}
    monkeypatch.setattr(retries, "OUTAGE_SECONDS", 0.2)
    s3.bucket.cache_clear()
    amazon.fault = lambda method, path: 500 if "a.jpg." in path else None
    with pytest.raises(RunError, match="InternalError"):
        GroupsIn(amazon.uri)


@pytest.mark.parametrize(
    ("parts", "exports"),
    [
        (["takeout-ann/Takeout", "takeout-bob"], ["takeout-ann/Takeout", "takeout-bob/Takeout"]),
        (["Takeout", "takeout-bob/Takeout"], ["Takeout", "takeout-bob/Takeout"]),
        (["takeout-ann/Takeout", "takeout-ann/Takeout 2"], ["Takeout"] * 2),
        (["takeout-1/Takeout", "takeout-2/Takeout", "Takeout (3)"], ["Takeout"] * 3),
        (["takeout-20260101T000059Z-3-001", "takeout-20260101T000100Z-3-002"], ["Takeout"] * 2),
        (
            [
                f"takeout-20260101T{end}/Takeout"
                for end in ("090000Z-001", "090001Z-002", "090500Z-001")
            ],
            [f"takeout-20260101T{time}Z/Takeout" for time in ("090000", "090000", "090500")],
        ),
        (["all/takeout-a", "all/takeout-b"], ["all/takeout-a/Takeout", "all/takeout-b/Takeout"]),
    ],
)
def test_parts_are_joined_and_exports_are_not(tmp_path, parts, exports):
    write(tmp_path, [f"{part}/Zdjęcia Google/Rzym/{n}.jpg" for n, part in enumerate(parts)])
    source = GroupsIn(tmp_path)
    assert albums(source) == {
        f"{export}/Zdjęcia Google/Rzym": [f"{n}.jpg" for n, e in enumerate(exports) if e == export]
        for export in exports
    }
    assert source.layout == ("owner/album" if len(set(exports)) > 1 else "one owner")
    assert "all/" in parts[0] or not any(group.references for group in source)


def test_an_export_keeps_its_ids_when_the_one_beside_it_is_excluded(folder):
    write(folder, [f"takeout-{who}/Takeout/Google Photos/Rome/1.jpg" for who in ("ann", "bob")])
    (group,) = GroupsIn(folder, exclude=["takeout-bob"])
    assert group.id == "takeout-ann/Takeout/Google Photos/Rome"


def test_an_albums_name_is_the_owners_words(folder):
    own_files = {
        "Léa_s day": {"métadonnées.json": {"title": "Léa's day"}, "comments.json": [1]},
        "Old": {"metadata.json": {"albumData": {"title": "Old: the barn", "geoData": {}}}},
        "Ónefnt(3)": {"lýsigögn.json": {"title": ""}},
        "Ónefnt(4)": {"lýsigögn.json": {}},
        "Archive": {"metadata.json": {"title": "Archive"}},
        "Cut short": {"metadata.json": '{"title": "Cut'},
        "Photos from 2017": {"metadata.json": {"title": "Photos from 2017"}},
        "Rome 2019": {"clip.mp4.json": SHOT | {"title": "clip.mp4"}},
        **{name: {} for name in ("Kuvat vuodelta 2019", "2019 年の写真", "Archiv", "Naamloos(1)")},
    }
    for name, contents in own_files.items():
        write(f"{folder}/Google Photos/{name}", contents | {"1.jpg": None})
    found = {g.album.name for g in GroupsIn(f"{folder}/Google Photos")}
    assert found == {"", "Léa's day", "Old: the barn", "Archive", "Cut short", "Rome 2019"}


def test_the_title_has_the_name_in_the_albums_file(tmp_path):
    (library := Library(tmp_path)).add(
        album := "Takeout/Google Photos/Kim_s bike ride_tour", RIDE[:3]
    )
    write(f"{library.photos}/{album}", {"Metadaten.json": {"title": "Kim's bike ride/tour"}})
    assert "kim's bike ride/tour" in titles(library.caption())[album].lower()


def test_a_photo_made_from_another_has_its_sidecar_in_any_language(tmp_path):
    sidecar_of = {
        "a-muokattu.jpg": "a.jpg.supplemental-metadata.json",
        "b-編集済み.jpg": "b.HEIC.suppl.json",
        "c-EFFECTS-ha editado.jpg": "c.jpg..json",
        "d-upraveno(1).jpg": "d.jpg.supplemental-metadata(1).json",
        "d(2)-upraveno.jpg": "d.jpg(2).json",
        "d-night.jpg": "d-night.jpg.json",
        "e.jpg": "e.supplemental-metadata.json",
        "cafe\u0301.jpg": "café.jpg.json",
    }
    write(tmp_path, dict.fromkeys([*sidecar_of, *sidecar_of.values(), "d.jpg.json"], SHOT))
    (group,) = GroupsIn(write(tmp_path, ["a-2.jpg", "d(3).jpg"]))
    found = {n.name.rpartition("/")[2]: n.sidecar.rpartition("/")[2] for n in group.album.notes}
    assert found == sidecar_of


@pytest.mark.parametrize(
    "part",
    [
        "iCloud Fotos Teil {} von 2",
        "iCloud 照片 第 {} 部分 (共 2 部分)",
        "iCloud-bilder Del {} av 2",
    ],
)
def test_icloud_parts_are_joined_in_any_language(tmp_path, part):
    write(
        tmp_path / part.format(1), {"Photos/1.jpg": None, "Albums/Zoo.csv": "Bilder\n1.jpg\n2.jpg"}
    )
    write(tmp_path / part.format(2), ["Photos/2.jpg"])
    assert albums(GroupsIn(tmp_path)) == {f"{part.format(1)}/Albums/Zoo": ["1.jpg", "2.jpg"]}


@pytest.mark.parametrize(
    "parts",
    [
        ("iCloud Photos Part 1 of 2", "iCloud Photos Part 1 of 3"),
        ("iCloud Photos Part 1 of 2", "iCloud Photos Part 1 of 2 (1)"),
        ("Ann iCloud Photos Part 1 of 2", "Bob iCloud Photos Part 2 of 2"),
        ("u1g2", "u2g2"),
    ],
)
def test_two_icloud_exports_are_two_owners(tmp_path, parts):
    source = GroupsIn(write(tmp_path, [f"{part}/Photos/1.jpg" for part in parts]))
    assert [(len(group.targets), len(group.references)) for group in source] == [(1, 0)] * 2


def test_icloud_lists_under_any_heading_and_with_names_that_end_in_a_number(tmp_path):
    lists = {
        "Trip": "imgName\na.jpg\nb.jpg",
        "Trip-1": "Images\nc.jpg",
        "Trip-24": "d.jpg",
        "No": "",
    }
    write(tmp_path, {f"Albums/{name}.csv": text for name, text in lists.items()})
    assert albums(GroupsIn(write(tmp_path, [f"Photos/{name}.jpg" for name in "abcd"]))) == {
        "Albums/Trip": ["a.jpg", "b.jpg", "c.jpg"],
        "Albums/Trip-24": ["d.jpg"],
    }


def test_icloud_details_date_and_hide_the_photos_of_their_own_part(folder):
    days = "Sunday May 3,2020 12:05 AM GMT", "Friday June 4,2021 1:30\u202fPM GMT"
    for part, day, hidden in zip("12", days, ("yes", "no"), strict=True):
        table = details(("1.jpg", "no", day), ("2.jpg", hidden, day))
        contents = {"1.jpg": None, "2.jpg": None, "Photo Details-3.csv": table}
        write(f"{folder}/iCloud Photos Part {part} of 2/Photos", contents)
    source = GroupsIn(folder, events=True)
    assert {group.id: (group.album.span[0], len(group.targets)) for group in source} == {
        "iCloud Photos/2020-05": (datetime(2020, 5, 3, 0, 5), 1),
        "iCloud Photos/2021-06": (datetime(2021, 6, 4, 13, 30), 2),
    }
    assert names(images_in(f"{folder}/iCloud Photos Part 1 of 2/Photos")) == ["1.jpg"]


def test_photos_are_left_out_if_the_table_that_may_hide_them_cannot_be_read(amazon, caplog):
    prefix = amazon.uri
    tables = {"Photo Details.csv": details(("1.jpg", "no", "")), "Photo Details-2.csv": ""}
    write(f"{prefix}/Photos", tables | {"Photo Details-1.csv": details(("2.jpg", "yes", ""))})
    archive(f"{write(f'{prefix}/Photos', ['1.jpg', '2.jpg'])}/Photo Details-1.csv")
    assert albums(source := GroupsIn(prefix)) == {"Photos": ["1.jpg"]}
    assert source.skipped["unchecked"] == 1
    assert "Photo Details-1.csv: archived" in caplog.text


@pytest.mark.parametrize(
    ("table", "kept"),
    [("My photos,,\nImg Name,Hidden,Deleted\n1.jpg,No,Yes\n", ["2.jpg"]), ("a,b\n1.jpg,yes\n", [])],
)
def test_a_table_of_details_that_was_saved_again_hides_no_less(tmp_path, table, kept):
    write(tmp_path / "Photos", {"1.jpg": None, "2.jpg": None, "Photo Details.csv": table})
    assert names(images_in(tmp_path)) == kept
