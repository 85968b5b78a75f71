import numpy as np
import pytest
from support.filling import fill, picture
from support.samples import store_rows

import groupcap
from groupcap.encoders.encoder import RESNET50, SIGLIP
from groupcap.photos.address import locate
from groupcap.storage import files
from groupcap.store.table import FeatureStore

KEPT = ["/p/anna/1", "/p/ann.jpg", "/p/100x/1", "https://cdn/b"]
GONE = ["/p/ann/1", "/p/ann/deep/2", "/p/o'neil", "/p/100%/1", "https://cdn/a"]


def test_forgotten_images_leave_no_bytes_behind(folder):
    stores = [FeatureStore(folder, encoder) for encoder in (RESNET50.at("int8"), SIGLIP)]
    keys = [str(number) for number in range(len(KEPT + GONE))]
    for store in stores:
        store.create()
        pairs = [[0, 4], [1, 5], [2, 3], [6, 7], [8]] * 2  # enough fragments to get an index
        for numbers in pairs:
            rows = store_rows({str(n): 1001 + n for n in numbers}, store.encoder.width)
            store.append(rows.set_column(1, "image", [[(KEPT + GONE)[n] for n in numbers]]))
        store.tidy()

    def on_disk():
        content = b"".join(files.read(f"{folder}/{entry.path}") for entry in files.walk(folder))
        return [n for n in range(9) if np.full(64, 1001 + n, np.float16).tobytes() in content]

    assert on_disk() == list(range(9))
    named = ["/p/ann", "/p/o'neil", "/p/100%/", "https://cdn/a?X-Amz-Signature=secret"]
    summary = groupcap.forget([*named, "/p/an"], store=folder)
    assert (summary.erased, summary.unmatched) == ({"resnet50 int8": 10, "siglip": 10}, ["/p/an"])
    assert on_disk() == [0, 1, 2, 3]
    for store in stores:
        found = store.read(keys)
        assert {key: found.vectors[row, 0] for key, row in found.row_of.items()} == {
            str(n): 1001 + n for n in range(4)
        }
    assert groupcap.forget("/p/ann", store=folder).erased == {"resnet50 int8": 0, "siglip": 0}


def test_a_mistyped_store_or_an_empty_name_is_refused(tmp_path):
    with pytest.raises(groupcap.InputError, match="is not a feature store"):
        groupcap.forget("/p/ann", store=tmp_path)
    with pytest.raises(groupcap.InputError, match="is empty"):
        groupcap.forget([""], store=tmp_path)


def test_every_version_of_a_photo_goes_from_every_table(web, tmp_path):
    def image(path, *identity):
        web.routes[path] = picture(len(web.routes))
        return locate(web.url + path, "/", *identity)

    kept = [image("/get?id=9"), image("/other.jpg", "8", "1")]
    versions = [
        [image("/first.jpg", "7", "1"), image("/b.jpg?v=1"), image("/get?id=5")],
        [image("/moved.jpg", "7", "1"), image("/b.jpg?v=2&token=x"), image("/first.jpg")],
        [image("/edited.jpg", "7", "2")],
    ]
    for images, encoder in zip(versions, (SIGLIP, RESNET50.at("int8"), RESNET50), strict=True):
        fill(tmp_path, images + kept, encoder)
    named = [web.url + path for path in ("/edited.jpg", "/b.jpg?v=3", "/get?id=5")]
    summary = groupcap.forget(named, store=tmp_path)
    assert summary.erased == {"siglip": 3, "resnet50 int8": 3, "resnet50": 1}
    assert (summary.unmatched, summary.elsewhere) == ([], 2)
    assert fill(tmp_path, kept, SIGLIP).embedded == 0


def test_a_photo_that_kept_its_feature_through_a_move_is_found_at_its_new_address(tmp_path):
    for name in ("old", "new"):
        addresses = [f"{tmp_path}/{name}/{number}.png" for number in range(20)]
        for number, address in enumerate(addresses):
            files.write(address, picture(number))
        fill(tmp_path, [locate(a, "/", str(n), "1") for n, a in enumerate(addresses)])
    assert groupcap.forget(addresses, store=tmp_path).erased == {"resnet50": 40}
