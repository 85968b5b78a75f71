"""Which top-level folders are owners."""

import pytest
from support.libraries import COMPUTER, LEEDS, ROME, Library, tagged, titles
from support.reading import GroupsIn
from support.sharding import cut_finely

from groupcap import sizes
from groupcap.storage import files


def is_one_owner(root, folders, year_of=lambda folder: None):
    for folder in folders:
        year = year_of(folder)
        files.write(f"{root}/{folder}/1.jpg", tagged(taken=year and f"{year}-06-01"))
    source = GroupsIn(root)
    are_all_compared = all(len(group.references) == len(folders) - 1 for group in source)
    assert source.layout == ("one owner" if are_all_compared else "owner/album")
    return are_all_compared


@pytest.mark.parametrize(
    "folders",
    [
        ["2023/Home", "2024/Rome"],
        [
            "2024-07/Rome",
            "2024_08_01/a",
            "20240901/b",
            "2019 Rome/Day 1",
            "2018-2019/c",
            "2017年/d",
        ],
        ["2024/Rome", "Scans/Box 1", "Camera Roll", "DCIM/100CANON", "."],
        ["2024/Rome", "Wedding"],
        ["2023/Home", "2024/Rome", "Work/Site"],
        ["Photos", "iCloud Shared Albums/Zoo"],
    ],
)
def test_dates_and_an_exports_own_folders_are_no_owners(tmp_path, folders):
    assert is_one_owner(tmp_path, folders)


@pytest.mark.parametrize(
    "folders",
    [
        ["1001/a", "2022/a", "2023/a", "2024/a"],
        ["2023/a", "2024/a", "2098/a"],
        ["2024-0001/a", "2024-0002/a"],
        ["2022/a", "2023/a", "2024/a", "ann/a", "bob/a"],
        ["2024/a", "user1/a", "user2/a"],
        ["Photos/a", "ann/a"],
    ],
)
def test_ids_and_names_are_owners_even_beside_years(tmp_path, folders):
    assert not is_one_owner(tmp_path, folders)


def test_ids_that_all_look_like_years_are_told_by_their_photos(folder, monkeypatch):
    cut_finely(monkeypatch)
    monkeypatch.setattr(sizes, "SMALL_JOB_ROWS", 1)
    monkeypatch.setattr(sizes, "ROWS_A_RUN", 1)
    folders = ["2022/a", "2023/a", "2024/a"]
    assert not is_one_owner(folder, folders, lambda name: 2024)
    assert is_one_owner(folder, folders, lambda name: name[:4])


def test_a_takeouts_products_are_no_owners(tmp_path):
    assert is_one_owner(tmp_path / "Takeout", ["Google Fotos/Rom", "Drive/Scans"])
    assert not is_one_owner(tmp_path / "takeout-all", ["Ann Google/Rom", "Bob Google/Rom"])


def test_home_is_known_across_the_years(tmp_path):
    library = Library(tmp_path)
    for year in (2022, 2023, 2024):
        library.add(f"{year}/a", COMPUTER[:3], f"{year}-03-01", LEEDS)
    library.add("2024/b", COMPUTER[:3], "2024-07-01", ROME)
    found = titles(library.caption())
    assert "Rome" in found["2024/b"]
    assert "Leeds" not in " ".join(found.values())
