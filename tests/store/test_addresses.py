"""An `image_id` at a new address: the same photo, or another?"""

import uuid

import pytest
from support.filling import fill, picture

import groupcap
from groupcap.photos.address import locate

FIRST, SECOND = list(range(30)), list(range(100, 130))


@pytest.fixture
def table(web):
    """Serves pictures at a pattern, with a fresh `{token}` each time, and numbers them from 0."""

    def table(pattern, pictures, host="127.0.0.1"):
        images = []
        for number, shown in enumerate(pictures):
            path = pattern.format(n=number, shown=shown, token=uuid.uuid4().hex)
            web.routes[path] = picture(shown)
            images.append(locate(web.url.replace("127.0.0.1", host) + path, "/", str(number)))
        return images

    return table


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/pizza/{n}.jpg", "/piano/{n}.jpg"),
        ("/{shown}.jpg", "/{shown}.jpg"),
        ("/img.php?id={shown}", "/img.php?id={shown}"),
        ("/img.jpg?id={shown}&token={token}", "/img.jpg?id={shown}&token={token}"),
        ("/img.jpg?zq=opaque{shown}", "/img.jpg?zq=opaque{shown}"),
        ("/get?token={shown}", "/get?token={shown}"),
    ],
)
def test_tables_that_share_ids_share_a_store_but_no_features(table, tmp_path, one, other):
    for read in (30, 0):
        for pattern, pictures in ((one, FIRST), (other, SECOND)):
            result = fill(tmp_path, table(pattern, pictures))
            assert (result.pictures, result.read) == (pictures, read)


def test_one_job_may_give_an_id_to_two_photos(table, tmp_path):
    images = table("/ann/{n}.jpg", FIRST) + table("/bob/{n}.jpg", SECOND)
    assert fill(tmp_path, images).pictures == FIRST + SECOND


@pytest.mark.parametrize(
    ("pattern", "nightly"),
    [
        ("/{n}.jpg?X-Amz-Signature={token}", 0),
        ("/{n}.jpg?w=200&token={token}&expires={token}", 0),
        ("/img.php?id={n}&pass={token}", 30),
        ("/{token}/{n}.jpg", 30),
    ],
)
def test_rotating_addresses_cost_no_encoding(table, tmp_path, pattern, nightly):
    fill(tmp_path, table(pattern, FIRST))
    result = fill(tmp_path, images := table(pattern, FIRST))
    assert (result.pictures, result.read, result.embedded) == (FIRST, nightly, 0)
    assert fill(tmp_path, images).read == 0


@pytest.mark.parametrize("pattern", ["/img.php?id={n}&pass={token}", "/new/{n}.jpg"])
def test_one_other_photo_among_many_that_moved_gets_its_own_feature(table, tmp_path, pattern):
    fill(tmp_path, table(pattern.replace("new", "old"), list(range(200))))
    result = fill(tmp_path, table(pattern, pictures := [*range(100), 250, *range(101, 200)]))
    assert (result.pictures, result.embedded) == (pictures, 1)


def test_forget_finds_a_photo_under_the_tokens_of_all_nights(table, tmp_path):
    for _ in range(2):
        fill(tmp_path, table("/img?id={n}&pass={token}", [1, 2]))
    tonight = table("/img?id={n}&pass={token}", [1])[0].address
    assert groupcap.forget(tonight, store=tmp_path).erased == {"resnet50": 2}
    fill(tmp_path, images := table("/get?key={token}", [3, 4]))
    assert groupcap.forget(images[0].address, store=tmp_path).erased == {"resnet50": 1}


def test_a_dead_link_says_nothing_of_another_photo_with_its_id(table, web, tmp_path):
    assert fill(tmp_path, [locate(f"{web.url}/dead.jpg", "/", "0")]).failures == {"not_found": 1}
    assert fill(tmp_path, table("/{n}.jpg", [7])).pictures == [7]
