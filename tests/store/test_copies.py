"""A photo is encoded once, wherever it lies."""

import pyarrow as pa
from support.filling import fill, picture

import groupcap
from groupcap.encoders.encoder import RESNET50
from groupcap.photos.address import locate
from groupcap.storage import files
from groupcap.store.extract import Claims
from groupcap.store.table import FeatureStore


def saved(folder, numbers):
    for name, number in enumerate(numbers):
        files.write(f"{folder}/{name}.png", picture(number))
    return [locate(f"{folder}/{name}.png", "/") for name in range(len(numbers))]


def test_copies_in_one_job_and_in_a_later_one_are_not_encoded(folder, tmp_path):
    numbers = [*range(20), *range(20), 3]  # far enough apart to be in different blocks
    first = fill(tmp_path / "store", saved(tmp_path / "trip", numbers))
    assert (first.embedded, first.pictures) == (20, numbers)
    moved = fill(tmp_path / "store", saved(f"{folder}/holiday", [19, 50, 0]))
    assert (moved.embedded, moved.pictures) == (1, [19, 50, 0])


def test_a_copy_is_found_through_the_index_too(tmp_path):
    for number in range(10):
        fill(tmp_path, saved(tmp_path / str(number), [number]))
    with FeatureStore(tmp_path, RESNET50)._open() as table:
        assert "content_idx" in {index.name for index in table.describe_indices()}
    found = fill(tmp_path, saved(tmp_path / "copies", range(11)))
    assert (found.embedded, found.pictures) == (1, [*range(11)])


def test_a_copy_takes_nothing_but_the_feature(web, tmp_path):
    web.routes["/ann.png"] = 200, {"X-Robots-Tag": "noai"}, [picture(7)]
    fill(tmp_path, [locate(f"{web.url}/ann.png", "/", "ann's id")])
    assert fill(tmp_path, bobs := saved(tmp_path / "bob", [7])).embedded == 0
    rows = pa.concat_tables(FeatureStore(tmp_path, RESNET50).scan(["image", "detail"]))
    assert rows.to_pylist()[1] == {"image": bobs[0].address, "detail": None}


def test_a_retried_block_keeps_its_claims():
    claims = Claims()
    assert claims.claim([(b"a", 1), (b"a", 2), (b"b", 3)]) == [True, False, True]
    assert claims.claim([(b"b", 4), (b"a", 1)]) == [False, True]


def test_forget_erases_a_photo_under_its_former_name_too_and_says_so(tmp_path):
    store = tmp_path / "store"
    fill(store, saved(tmp_path / "trip", [1, 2]))
    fill(store, saved(tmp_path / "holiday", [1, 2]))
    summary = groupcap.forget(tmp_path / "holiday/0.png", store=store)
    assert (summary.erased, summary.copies) == ({"resnet50": 2}, 1)
    assert "same bytes at 1 other place" in str(summary) and "trip" not in str(summary)
    assert fill(store, saved(tmp_path / "again", [1, 2])).embedded == 1


def test_forget_knows_a_folder_that_was_renamed_since_the_last_job(tmp_path):
    fill(store := tmp_path / "store", saved(tmp_path / "trip", [1, 2]) + saved(tmp_path / "b", [3]))
    summary = groupcap.forget((tmp_path / "trip").rename(tmp_path / "holiday"), store=store)
    assert (summary.erased, summary.copies, summary.unmatched) == ({"resnet50": 2}, 2, [])
