"""An `image_id` at a new address: the same photo, or another?"""

import uuid

import pytest
from support.filling import fill, picture

from groupcap.photos.address import locate
from groupcap.storage import files
from groupcap.store.moves import SAMPLE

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
        ("/img.php?id={n}&pass={token}", SAMPLE),
        ("/{token}/{n}.jpg", SAMPLE),
        ("/{token}", SAMPLE),
    ],
)
def test_rotating_addresses_cost_at_most_a_sample(table, tmp_path, pattern, nightly):
    for read in (30, nightly, nightly):
        result = fill(tmp_path, images := table(pattern, FIRST))
        assert (result.pictures, result.read) == (FIRST, read)
    assert fill(tmp_path, images).read == 0
    result = fill(tmp_path, table(f"/other{pattern}", SECOND))
    assert result.pictures == SECOND


def test_a_photo_signed_anew_for_each_mention_is_not_read_for_each(table, tmp_path):
    images = [image for _ in range(5) for image in table("/{token}/{n}.jpg", FIRST)]
    result = fill(tmp_path, images)
    assert (result.pictures, result.read) == (FIRST * 5, 30 + SAMPLE)


@pytest.mark.parametrize("pattern", ["/img.php?id={shown}&pass={token}", "/{token}/{shown}.jpg"])
def test_one_id_that_names_another_photo_is_noticed_among_rotating_ones(table, tmp_path, pattern):
    fill(tmp_path, table(pattern, FIRST))
    result = fill(tmp_path, table(pattern, pictures := [*FIRST[:-1], 200]))
    assert (result.pictures, result.read) == (pictures, SAMPLE + 1)


def test_a_new_host_costs_a_sample_once(table, web, tmp_path):
    fill(tmp_path, table("/{n}.jpg", FIRST))
    moved = table("/{n}.jpg", FIRST, host="localhost")
    for read in (SAMPLE, 0):
        result = fill(tmp_path, moved)
        assert (result.pictures, result.read) == (FIRST, read)


def test_each_moved_folder_is_judged_by_itself(folder):
    def album(name, pictures, first_id):
        for number, shown in enumerate(pictures):
            files.write(address := f"{folder}/{name}/{number}.png", picture(shown))
            yield locate(address, "/", str(first_id + number), version="1")

    fill(f"{folder}/store", [*album("a", FIRST, 0), *album("b", [50], 30)])
    result = fill(f"{folder}/store", [*album("new/a", FIRST, 0), *album("c", [60], 30)])
    assert (result.pictures, result.read) == ([*FIRST, 60], SAMPLE + 1)


def test_a_dead_link_says_nothing_of_another_photo_with_its_id(table, web, tmp_path):
    assert fill(tmp_path, [locate(f"{web.url}/dead.jpg", "/", "0")]).failures == {"not_found": 1}
    assert fill(tmp_path, table("/{n}.jpg", [7])).pictures == [7]
