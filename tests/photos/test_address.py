import os

import pyarrow as pa
import pytest

from groupcap.photos.address import files_named, locate, stored_addresses
from groupcap.redaction import without_secrets


@pytest.mark.parametrize(
    ("name", "root", "address"),
    [
        ("a/../b.jpg", "/photos", "/photos/b.jpg"),
        ("/other/b.jpg", "s3://bucket/photos", "/other/b.jpg"),
        ("./a b+#1.jpg", "s3://bucket/photos", "s3://bucket/photos/a b+#1.jpg"),
        ("b.jpg", "https://cdn.test/x", "https://cdn.test/x/b.jpg"),
        ("s3://else/b.jpg", "/photos", "s3://else/b.jpg"),
    ],
)
def test_relative_names_start_at_the_root(name, root, address):
    assert locate(name, root)[:2] == (name, address)


@pytest.mark.parametrize(
    ("signed", "plain"),
    [
        ("https://h.test/a?X-Amz-Date=1&w=2&X-Amz-Signature=s", "https://h.test/a?w=2"),
        ("https://h.test/a?Expires=1&Signature=s&Key-Pair-Id=k", "https://h.test/a"),
        ("https://h.test/a?sv=1&se=2&sp=r&sig=s", "https://h.test/a"),
        ("https://me:secret@h.test/a@2x.jpg", "https://h.test/a@2x.jpg"),
        ("https://h.test/a?crop=1,2&sp=4", "https://h.test/a?crop=1,2&sp=4"),
    ],
)
def test_signatures_are_no_part_of_a_name_or_key(signed, plain):
    assert without_secrets(signed) == plain
    assert locate(signed, "/") == (plain, signed, locate(plain, "/").key, None)
    assert stored_addresses(pa.chunked_array([[signed, plain]])).to_pylist() == [plain, plain]


def test_only_tokens_after_a_pictures_name_are_no_part_of_a_file():
    files = {
        "https://h.test/a.JPG?token=1&w=2&Expires=3&exp=4": "https://h.test/a.JPG?w=2",
        "https://h.test/a.jpg?access_token=1&hmac=2": "https://h.test/a.jpg",
        "https://h.test/a.jpg?id=1&token=2": "https://h.test/a.jpg?id=1",
        "s3://bucket/a.jpg?token=1": "s3://bucket/a.jpg?token=1",
    }
    assert files_named(pa.chunked_array([[*files]])).to_pylist() == [*files.values()]
    scripts = [f"https://h.test/get.php?token={number}" for number in range(2)]
    assert len(files_named(pa.chunked_array([scripts])).unique()) == 2


def test_a_replaced_file_has_a_new_key(tmp_path):
    (photo := tmp_path / "a.jpg").write_bytes(b"one")
    before = locate("a.jpg", str(tmp_path)).key
    assert locate(str(photo), "/elsewhere").key == before
    os.utime(photo, ns=(1, 1))
    assert locate("a.jpg", str(tmp_path)).key != before


def test_an_id_and_a_version_stand_in_for_the_address():
    key = locate("s3://b/old.jpg", "/", image_id="7", version="1").key
    assert locate("s3://b/new.jpg", "/", image_id="7", version="1").key == key
    assert locate("s3://b/old.jpg", "/", image_id="7", version="2").key != key


def test_keys_are_those_that_stores_already_hold():
    assert locate("s3://b/a.jpg", "/").key == "0ecc034ef3012b9eef95e76e90398e2b"
    assert (
        locate("https://h.test/a.jpg?token=1&sig=2", "/").key == "4256c690beb88b5d8eae2ada54531811"
    )


def test_a_local_file_is_found_as_windows_or_macos_spells_it(tmp_path):
    (tmp_path / "\u00e9t\u00e9").mkdir()
    (photo := tmp_path / "\u00e9t\u00e9" / "a.jpg").write_bytes(b"x")
    for name in ("\u00e9t\u00e9\\a.jpg", "e\u0301te\u0301/a.jpg"):
        assert locate(name, str(tmp_path)) == (name, *locate(str(photo), "/")[1:])
