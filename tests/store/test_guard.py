"""Bad images cost only themselves, and a broken source stops the job."""

import lance
import pytest
from support.filling import fill, picture

from groupcap import RunError
from groupcap.encoders.encoder import RESNET50
from groupcap.photos.address import locate
from groupcap.store import writer
from groupcap.store.table import FeatureStore


@pytest.fixture
def served(web):
    def served(name, count, answer=None, host="127.0.0.1"):
        paths = [f"/{name}/{number}.png" for number in range(count)]
        web.routes |= dict.fromkeys(paths, picture(1) if answer is None else answer)
        return [locate(web.url.replace("127.0.0.1", host) + path, "/") for path in paths]

    return served


def lance_table(root):
    return lance.dataset(FeatureStore(root, RESNET50).uri)


def remembered_failures(root):
    return lance_table(root).count_rows("reason IS NOT NULL")


@pytest.mark.parametrize(
    ("good", "answer", "reason"), [(3, b"<html>", "not_an_image"), (40, 404, "not_found")]
)
def test_a_night_whose_only_new_images_are_bad_goes_on(served, tmp_path, good, answer, reason):
    fill(tmp_path, old := served("old", good))
    assert fill(tmp_path, old + served("new", 25, answer)).failures == {reason: 25}
    assert remembered_failures(tmp_path) == 25


@pytest.mark.parametrize("answer", [403, 404, b"<html>Sign in"])
def test_a_source_that_has_broken_stops_a_night_with_few_new_images(served, tmp_path, answer):
    fill(tmp_path, served("old", 30))
    images = served("old", 30, answer) + served("new", 2, answer)
    with pytest.raises(RunError, match=r"127.0.0.1:\d+ no longer gives images"):
        fill(tmp_path, images)
    assert remembered_failures(tmp_path) == 0
    assert sum(fill(tmp_path, images, max_failed=1).failures.values()) == 2


def test_a_source_that_has_broken_stops_a_night_of_retries(served, tmp_path):
    images = served("old", 30) + served("locked", 2, 403)
    for _ in range(2):
        assert fill(tmp_path, images).failures == {"refused": 2}
    served("old", 30, 403)
    with pytest.raises(RunError, match="refused: HTTP 403"):
        fill(tmp_path, images)


def test_a_source_that_breaks_late_in_a_first_run_stops_it(served, web, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    images = served("all", 64, lambda: picture(1) if web.requests.total() <= 48 else 404)
    with pytest.raises(RunError, match="no longer gives images"):
        fill(tmp_path, images)
    assert remembered_failures(tmp_path) == 0


def test_one_dead_host_among_others_is_only_dead_links(served, tmp_path):
    main = served("main", 40)
    fill(tmp_path, main + served("small", 2, host="localhost"))
    assert fill(tmp_path, main + served("small", 4, 404, "localhost")).failures == {"not_found": 2}


def test_a_new_source_that_gives_nothing_stops_the_job(served, tmp_path):
    fill(tmp_path, old := served("old", 40))
    with pytest.raises(RunError, match="25 of the first 25"):
        fill(tmp_path, old + served("new", 25, 404, "localhost"))


def test_a_source_with_no_good_image_stops_every_run(served, tmp_path):
    for _ in range(2):
        with pytest.raises(RunError, match=r"20 of the first 20 .* not_found, as in http"):
            fill(tmp_path, served("dead", 20, 404))
    assert remembered_failures(tmp_path) == 0


def test_many_small_hosts_that_give_nothing_stop_the_job(served, tmp_path):
    hosts = [f"127.0.0.{number}" for number in range(2, 24)]  # private, and so never contacted
    with pytest.raises(RunError, match="22 of the first 22 images from the web"):
        fill(tmp_path, [image for host in hosts for image in served("a", 1, host=host)])


def test_a_broken_source_is_not_read_to_its_end(served, web, tmp_path):
    with pytest.raises(RunError, match="looks broken"):
        fill(tmp_path, served("dead", 1000, 404))
    assert web.requests.total() < 250


@pytest.mark.parametrize(("good", "dead"), [(70, 30), (0, 19), (5, 25)])
def test_ordinary_failures_are_stored(served, web, tmp_path, good, dead):
    fill(tmp_path, served("dead", dead, 404) + served("good", good))
    assert remembered_failures(tmp_path) == dead
    assert {count for path, count in web.requests.items() if "dead" in path} == {1}


def test_a_long_job_merges_its_fragments_as_it_goes(served, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(writer, "_COMMITS_A_COMPACTION", 4)
    fill(tmp_path, served("good", 5 * 16))
    table = lance_table(tmp_path)
    assert (len(table.get_fragments()), table.count_rows()) == (2, 80)
