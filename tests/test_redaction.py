import re

import pyarrow as pa
import pytest

from groupcap import InputError
from groupcap.photos.address import files_named, locate, told_apart
from groupcap.redaction import redacted


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("at https://h.test/a?w=1&sig=s3cret, line 2", "at https://h.test/a?w=1, line 2"),
        ("postgresql://me:s3cret@db.test/mlflow: refused", "postgresql://db.test/mlflow: refused"),
        ('{"a": "https://h.test/a?X-Amz-Signature=s3cret"}', '{"a": "https://h.test/a"}'),
        ("s3://bucket/me@home/a?b", "s3://bucket/me@home/a?b"),
    ],
)
def test_no_message_or_cell_keeps_a_secret(text, safe):
    assert str(InputError(text)) == safe
    assert redacted([{"nested": text}, 7]) == [{"nested": safe}, 7]


def test_a_relative_name_loses_its_signature_only_on_the_web():
    assert locate("a.jpg?sig=s3cret", "https://cdn.test").name == "a.jpg"
    assert locate("a.jpg?sig=1", "s3://bucket").name == "a.jpg?sig=1"
    assert locate("ftp://me:s3cret@h.test/a", "/").name == "ftp://h.test/a"


SECRET = "Zx81kQpw7Lm2"
NAMES = "token apiKey access_token api_key key auth sig hmac jwt X-Plex-Token t k q h zq session_id"


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        *((f"/a.jpg?{name}={SECRET}&w=200", "/a.jpg?w=200") for name in NAMES.split()),
        (f"/img?id=123&t={SECRET}", "/img?id=123"),
        (f"/img?photoId=9f86d081884c7d65&size=preview&t={SECRET}", None),
        (f"/assets/9f86d081-884c/original?apiKey={SECRET}", "/assets/9f86d081-884c/original"),
        (f"/get?key=trip/1.jpg&auth={SECRET}", "/get?key=trip/1.jpg"),
        (f"/a.jpg#access_token={SECRET}", "/a.jpg"),
        (f"/a.jpg?{SECRET}", "/a.jpg"),
        (f"/a.jpg?{SECRET * 3}==", "/a.jpg"),
        (f"/a.jpg?{SECRET}=", "/a.jpg"),
        ("/a.jpg?pin=1234&pw=abc", "/a.jpg"),
        (f"/img?id=1;token={SECRET}", "/img?id=1"),
        (f"/a.jpg;jsessionid={SECRET}", "/a.jpg"),
        (f"/fit?url=https%3A%2F%2Fo.test%2Fa.jpg%3Ft%3D{SECRET}", None),
    ],
)
def test_an_address_keeps_only_what_says_which_picture_is_meant(address, shown):
    shown = shown or re.sub(rf"(&t=|%3Ft%3D){SECRET}", "", address)
    address, shown = f"https://h.test{address}", f"https://h.test{shown}"
    image = locate(address, "/")
    assert (image.name, image.address) == (shown, address)
    assert redacted(f"({address},{address})") == f"({shown},{shown})"
    stored = files_named(pa.chunked_array([[address]]))
    assert SECRET not in stored[0].as_py()
    assert files_named(pa.chunked_array([stored])) == stored


@pytest.mark.parametrize(
    "text",
    [
        f"https://me:{SECRET}/#?@h.test/a.jpg",
        f"thumbs/a.jpg?token={SECRET}",
        f"https://h.test/my photo.jpg?token={SECRET}",
        f"https://h.test/img?id=1\\u0026token={SECRET}",
    ],
)
def test_an_untidy_address_loses_its_secret_too(text):
    assert SECRET not in redacted(text)


@pytest.mark.parametrize(
    "text",
    [
        "Who? Me & you #summer2024; x=123456789",
        "https://shop.test/find?q=red+sneakers&page=2&utm_source=newsletter",
        "https://h.test:8080/a@2x.jpg",
        "s3://bucket/a.jpg?token=1234567#x",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert redacted(text) == text


@pytest.mark.parametrize("path", ["get", "v1/image", "photo.jpg", "users/7/photo"])
def test_two_pictures_that_only_a_secret_tells_apart_stay_two(path):
    pair = [locate(f"https://h.test/{path}?key={SECRET}{number}", "/") for number in range(2)]
    ann, bob = told_apart(pair)
    assert ann.key != bob.key and ann.name != bob.name
    assert SECRET not in ann.name and redacted(ann.name) == ann.name
