"""The guard on hosts is tested on the function that decides, and on this test's own server."""

import itertools
import threading
import time
import zlib
from email.utils import formatdate
from pathlib import Path

import pytest
from yarl import URL

from cluster.local.servers import free_port, wait_until
from groupcap import InputError, limits
from groupcap.photos import web as client
from groupcap.photos.fetch import IN_FLIGHT, fetch_all
from groupcap.photos.policy import AllowedHosts, ReadPolicy, is_public
from groupcap.redaction import without_secrets
from groupcap.storage import files


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0, 0))


def fetched(*addresses, allow=("127.0.0.1",), **policy):
    results = dict(fetch_all(addresses, ReadPolicy(allow_hosts=allow, **policy)))
    return [getattr(each, "reason", None) or each.content for _, each in sorted(results.items())]


def redirect(to):
    return 302, {"Location": to}, []


def test_files_are_read_by_their_literal_names(folder):
    names = ["a b.jpg", "a+b.jpg", "100%25.jpg", "#1?.jpg", "l'été.jpg"]
    for name in names:
        files.write(f"{folder}/{name}", name.encode())
    found = fetched(*(f"{folder}/{name}" for name in [*names, "absent.jpg"]))
    assert found == [*(name.encode() for name in names), "not_found"]


def test_a_local_shard_that_may_not_be_read_is_refused_and_so_tried_again(tmp_path, monkeypatch):
    def refuse(*arguments):  # since no mode keeps root out
        raise PermissionError(13, "Permission denied")

    (tmp_path / "a.tar").write_bytes(b"photo")
    assert fetched(photo := f"{tmp_path}/a.tar/bytes=1-3/a.jpg") == [b"ho"]
    monkeypatch.setattr(Path, "open", refuse)
    assert fetched(photo) == ["refused"]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("/a.jpg?crop=2669,1999,x0,y0", None),
        ("/a%2Cb+c'%7e.jpg?s=a%2Fb%3d+", None),
        ("/été 1%2C%7e.jpg?a=b c", "/%C3%A9t%C3%A9%201%2C%7e.jpg?a=b%20c"),
    ],
)
def test_a_web_address_is_sent_as_written(web, written, sent):
    web.routes.update({sent or written: b"photo", "/via": redirect(sent or written)})
    assert fetched(web.url + written, f"{web.url}/via") == [b"photo"] * 2


def test_fetching_runs_only_so_far_ahead_of_its_reader(web):
    web.routes["/photo"] = b"photo"
    arrivals = fetch_all([f"{web.url}/photo"] * 200, ReadPolicy(allow_hosts=["127.0.0.1"]))
    first = next(arrivals)
    wait_until(lambda: web.requests["/photo"] > IN_FLIGHT, "the first requests")
    time.sleep(0.2)
    assert web.requests["/photo"] == IN_FLIGHT + 1
    assert sorted(dict([first, *arrivals])) == list(range(200))


def test_each_answer_of_a_web_server_has_its_reason(web):
    web.routes.update({"/private": 403, "/down": 503, "/loop": redirect("/loop")})
    web.routes.update(
        {"/file": redirect("file:///a.jpg"), "/cut": (200, {"Content-Length": 9}, [])}
    )
    paths = [*web.routes, "/gone"]
    assert fetched(*(web.url + path for path in paths)) == [
        *("refused", "server_error", "bad_address", "bad_address", "unreachable", "not_found")
    ]
    assert [web.requests[path] for path in paths] == [1, 3, 6, 1, 3, 1]


def test_a_retry_waits_as_long_as_the_server_asks_within_reason(web):
    times, answers = [], iter([(429, {"Retry-After": 1}, []), b"photo"])
    web.routes["/soon"] = lambda: times.append(time.monotonic()) or next(answers)
    web.routes["/tomorrow"] = 503, {"Retry-After": formatdate(time.time() + 86400, usegmt=True)}, []
    assert fetched(f"{web.url}/soon", f"{web.url}/tomorrow") == [b"photo", "server_error"]
    assert (times[1] - times[0] >= 1, web.requests["/tomorrow"]) == (True, 1)


def test_an_allowed_host_has_many_requests_in_flight(web):
    everyone = threading.Barrier(32, timeout=20)
    web.routes["/a"] = lambda: b"photo" if everyone.wait() >= 0 else 500
    assert fetched(*[f"{web.url}/a"] * 32) == [b"photo"] * 32


def test_any_other_host_has_a_few(web, monkeypatch):
    monkeypatch.setattr(client, "is_public", lambda ip: ip == "127.0.0.1")
    release, seen = threading.Event(), []
    web.routes["/a"] = lambda: release.wait() and b"photo"

    def watch():
        wait_until(lambda: web.requests["/a"] >= client.CONNECTIONS_A_HOST, "the first requests")
        time.sleep(0.3)
        seen.append(web.requests["/a"])
        release.set()

    threading.Thread(target=watch).start()
    assert fetched(*[f"{web.url}/a"] * 20, allow=[]) == [b"photo"] * 20
    assert seen == [client.CONNECTIONS_A_HOST]


def test_a_server_that_drips_or_never_stops_costs_one_image(web, monkeypatch):
    monkeypatch.setattr(limits, "WEB_SECONDS", 2)
    monkeypatch.setattr(limits, "WEB_BYTES", 100_000)
    web.routes.update(
        {
            "/drip": (200, {}, (time.sleep(0.1) or b"x" for _ in itertools.count())),
            "/endless": (200, {}, itertools.repeat(bytes(4096))),
            "/announced": (200, {"Content-Length": 10**12}, []),
            "/bomb": (200, {"Content-Encoding": "deflate"}, [zlib.compress(bytes(10**7))]),
            "/a": b"photo",
        }
    )
    found = fetched(*(web.url + path for path in web.routes))
    assert found == ["timeout", *["too_large"] * 3, b"photo"]


def test_addresses_that_lead_nowhere(tmp_path):
    closed = f"http://127.0.0.1:{free_port()}/a.jpg"
    found = fetched(closed, "ftp://127.0.0.1/a.jpg", "http://", "/a\0b", str(tmp_path))
    assert found == ["unreachable", "bad_address", "bad_address", "bad_address", "not_an_image"]


def test_loopback_is_refused_unless_its_host_is_allowed_also_after_a_redirect(web):
    by_name = web.url.replace("127.0.0.1", "localhost")
    web.routes.update({"/a": b"photo", "/away": redirect(f"{by_name}/a")})
    assert fetched(f"{web.url}/a", f"{by_name}/a", allow=[]) == ["blocked"] * 2
    assert fetched(f"{web.url}/away") == ["blocked"]
    assert web.requests == {"/away": 1}
    assert fetched(f"{web.url}/away", allow=["127.0.0.1", "LocalHost"]) == [b"photo"]
    assert fetched(f"{by_name}/a", allow=[]) == ["blocked"]  # whatever was allowed before


def test_only_global_addresses_are_public():
    special = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
        192.0.0.100 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1
        ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001::1"""
    assert [ip for ip in special.split() if is_public(ip)] == []
    assert all(map(is_public, ["11.0.0.1", "172.32.0.1", "2600::1", "64:ff9b::11.0.0.1"]))


def test_an_allowed_host_is_matched_whole_and_by_port_if_it_has_one():
    allowed = AllowedHosts(["CDN.test", "img.test:8080", "::1"])
    yes = ["https://cdn.test:1/a", "http://img.test:8080/", "http://[::1]/"]
    no = ["http://cdn.test.evil.test/", "http://cdn.test@evil.test/", "http://img.test/"]
    assert [URL(url) in allowed for url in yes + no] == [True] * 3 + [False] * 3
    for wrong in ("https://cdn.test", "*.cdn.test", "", "a.test,b.test"):
        with pytest.raises(InputError, match="--allow-host takes one HOST"):
            AllowedHosts([wrong])


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("NoAI", True),
        ("nofollow, noimageindex", True),
        ("groupcap: noimageai", True),
        ("max-image-preview: large, noindex", True),
        ("unavailable_after: 25 Jun 2030 15:00:00 PST, noai", True),
        ("otherbot: noindex, noai", False),
        ("max-image-preview: none", False),
        ("all", False),
    ],
)
def test_an_opt_out_stops_only_training(web, tag, expected):
    web.routes["/a"] = 200, {"X-Robots-Tag": tag}, [b"photo"]
    assert fetched(f"{web.url}/a", for_training=True) == ["opted_out" if expected else b"photo"]
    assert fetched(f"{web.url}/a") == [b"photo"]


def test_an_address_whose_secret_chose_the_picture_is_not_requested_without_it(web):
    assert fetched(without_secrets(f"{web.url}/get?key=s3cret")) == ["blocked"]
    assert not web.requests
