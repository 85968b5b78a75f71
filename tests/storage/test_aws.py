"""S3 as on AWS: odd keys, regions, endpoints, expiring keys, archives, throttling, refusals."""

import io
import itertools
import pickle
import re
import socket
import tarfile
from collections import Counter
from datetime import timedelta

import lance
import obstore
import pyarrow as pa
import pytest
from pyarrow import fs
from support.aws import (  # noqa: F401 (fixtures)
    amazon,
    expiring_credentials,
    forget_settings,
    moto,
    with_each_request_refused,
)
from support.proxy import HANG_UP
from support.reading import GroupsIn

from groupcap import InputError, RunError
from groupcap.inputs.webdataset import find_shards, read_shards
from groupcap.photos.failures import PASSING
from groupcap.photos.fetch import fetch_all
from groupcap.photos.policy import ReadPolicy
from groupcap.storage import aws, files, retries, s3
from groupcap.storage.checkpoints import filesystem
from groupcap.storage.listing import walk_in_parallel
from groupcap.storage.staging import open_staging

# ruff: noqa: F811 (a test names the fixture that is imported)

ODD = ["a//b.jpg", "a/./b.jpg", "a/../b.jpg", "/b.jpg", "a\tb.jpg", "a\rb.jpg"]
PLAIN = ["a/b.jpg", "b.jpg", "ab.jpg", "a b+c%0D&<é>.jpg", "a/..b.jpg"]


def fetched(*addresses):
    results = dict(fetch_all(addresses, ReadPolicy()))
    return [getattr(each, "reason", None) or each.content for _, each in sorted(results.items())]


def make_table(uri):
    rows = pa.table({"n": range(6)})
    lance.write_dataset(rows, uri, max_rows_per_file=2, **s3.lance_arguments(uri))


def use_every_client(amazon, table, checkpoints):
    files.write(photo := f"{amazon.uri}/photos/a.jpg", b"photo")
    amazon.put("photos//a.jpg", b"odd")
    assert fetched(photo, f"{amazon.uri}/photos//a.jpg") == [b"photo", b"odd"]
    assert len(list(files.walk(f"{amazon.uri}/photos"))) == 2
    table.insert(pa.table({"n": [6]}))
    table.optimize.compact_files()
    assert set(table.to_table()["n"].to_pylist()) == set(range(7))
    with checkpoints.open_output_stream(f"{amazon.bucket}/checkpoint") as file:
        file.write(b"weights")
    assert checkpoints.open_input_stream(f"{amazon.bucket}/checkpoint").read() == b"weights"


@pytest.mark.parametrize("folder", ["", "/photos", "/photos//x"])
def test_odd_keys_are_listed_and_read_as_themselves(amazon, folder):
    root, names = amazon.uri + folder, ODD + PLAIN
    for name in names:
        amazon.put(s3.split(f"{root}/{name}")[1], name.encode())
    assert sorted(entry.path for entry in files.walk(root)) == sorted(names)
    addresses, contents = [f"{root}/{name}" for name in names], [name.encode() for name in names]
    assert fetched(*addresses) == contents
    assert [files.read(address) for address in addresses] == contents
    assert [files.size(address) for address in addresses] == [len(each) for each in contents]
    with files.local_copy(addresses[0]) as copy:
        assert copy.read_bytes() == contents[0]
    assert fetched(f"{root}//ab.jpg", f"{root}/ab.jpg/") == ["not_found"] * 2
    assert not files.exists(f"{root}//ab.jpg")


def test_a_listing_folder_by_folder_keeps_odd_folders_apart(amazon, monkeypatch):
    monkeypatch.setattr(s3, "PAGE", 2)
    for name in ODD + PLAIN:
        amazon.put(name, b"x")
    assert sorted(entry.path for entry in walk_in_parallel(amazon.uri)) == sorted(ODD + PLAIN)


def test_slashes_that_name_no_folder_make_no_album(amazon):
    for name in ("a/1.jpg", "a//2.jpg", "a/./3.jpg"):
        amazon.put(name, b"x")
    assert [(album.id, len(album.targets)) for album in GroupsIn(amazon.uri)] == [("a", 3)]


def test_nothing_is_written_under_an_odd_key(amazon):
    for write in (files.destination, files.delete, lambda uri: files.write(uri, b"")):
        with pytest.raises(InputError, match="cannot write under a key with //"):
            write(f"{amazon.uri}//out")


def test_a_version_is_the_size_and_the_etag_as_obstore_gives_it(prefix):
    """Stored features were keyed by that, quotes included."""
    for name in [*PLAIN, "a\tb.jpg", "a\rb.jpg"]:
        key = s3.split(f"{prefix}/{'odd' if s3.is_odd(name) else 'plain'}/{name}")[1]
        aws.client("tests").put_object(Bucket="tests", Key=key, Body=name.encode())
    listed = s3.bucket("tests").list(s3.split(f"{prefix}/plain")[1]).collect()
    assert {(f"{prefix}/plain/{e.path}", e.version) for e in files.walk(f"{prefix}/plain")} == {
        (f"s3://tests/{item['path']}", f"{item['size']}-{item['e_tag']}") for item in listed
    }
    odd = sorted(f"{prefix}/odd/{entry.path}" for entry in files.walk(f"{prefix}/odd"))
    assert fetched(*odd) == [b"a\tb.jpg", b"a\rb.jpg"]  # from a server that checks signatures


def test_a_listing_goes_on_after_a_refused_page(amazon):
    for name in PLAIN:
        amazon.put(name, b"x")
    events = aws.client(amazon.bucket).meta.events
    events.register("provide-client-params", lambda params, **_: params.update(MaxKeys=2))

    def list_all():
        assert [entry.path for entry in files.walk(amazon.uri)] == sorted(PLAIN)

    with_each_request_refused(amazon, list_all)
    assert amazon.requests["LIST"] == 3 * 4 + 3


def test_every_client_finds_a_bucket_in_another_region(amazon):
    amazon.region = "eu-north-1"
    make_table(uri := f"{amazon.uri}/table.lance")
    use_every_client(amazon, s3.open_lance(uri), filesystem())


def test_the_region_is_found_without_permission_to_list(amazon):
    amazon.put("a.jpg", b"photo")
    amazon.region = "eu-north-1"
    amazon.fault = lambda method, path: None if path.endswith("/a.jpg") else 403
    assert fetched(f"{amazon.uri}/a.jpg", f"{amazon.uri}/absent.jpg") == [b"photo", "refused"]
    with pytest.raises(RunError, match="listing needs s3:ListBucket"):
        files.is_folder(amazon.uri)


VPC = "https://bucket.vpce-1a2b-3c4d.s3.us-east-1.vpce.amazonaws.com"
FIPS = "https://s3-fips.us-east-1.amazonaws.com"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "https://s3.us-east-1.amazonaws.com/photos"),
        ({"AWS_REGION": "eu-west-3"}, "https://s3.eu-west-3.amazonaws.com/photos"),
        ({"AWS_REGION": "cn-north-1"}, "https://s3.cn-north-1.amazonaws.com.cn/photos"),
        ({"AWS_ENDPOINT_URL": VPC}, f"{VPC}/photos"),
        ({"AWS_USE_FIPS_ENDPOINT": "true"}, "https://photos.s3-fips.us-east-1.amazonaws.com"),
        ({"AWS_ENDPOINT_URL_S3": FIPS}, "https://photos.s3-fips.us-east-1.amazonaws.com"),
    ],
)
def test_each_client_is_given_the_endpoint(amazon, monkeypatch, variables, expected):
    """Addresses are only worked out here. Nothing is sent."""
    monkeypatch.setattr(aws, "_region_of", lambda bucket: aws._session().region_name)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    signed = obstore.sign(s3.bucket("photos"), "GET", "a.jpg", timedelta(minutes=1))
    assert signed.partition("?")[0] == f"{expected}/a.jpg"
    signed = aws.client("photos").generate_presigned_url("head_bucket", {"Bucket": "photos"})
    assert signed.partition("?")[0].rstrip("/") == expected
    options = s3.lance_arguments("s3://photos/table")["storage_options"]
    in_path = "" if options["aws_virtual_hosted_style_request"] == "true" else "/photos"
    assert options["aws_endpoint"] + in_path == expected


def test_every_client_outlives_its_credentials(amazon, tmp_path, monkeypatch):
    expire = expiring_credentials(amazon, tmp_path, monkeypatch)
    make_table(uri := f"{amazon.uri}/table.lance")
    table, checkpoints = s3.open_lance(uri), pickle.loads(pickle.dumps(filesystem()))
    for _ in range(2):
        expire()
        use_every_client(amazon, table, checkpoints)


def test_credentials_that_cannot_be_renewed_fail_the_job(amazon, tmp_path, monkeypatch):
    expire = expiring_credentials(amazon, tmp_path, monkeypatch)
    files.write(photo := f"{amazon.uri}/a.jpg", b"photo")
    expire(renewable=False)
    for use in (fetched, files.read, files.is_folder, s3.open_lance):
        with pytest.raises(RunError, match="cannot get or renew the AWS credentials"):
            use(photo)


def test_fixed_keys_that_expire_fail_the_job(amazon):
    files.write(photo := f"{amazon.uri}/a.jpg", b"photo")
    amazon.has_expired = lambda key: True
    for use in (fetched, files.read, files.is_folder):
        with pytest.raises(RunError, match="credentials have expired"):
            use(photo)


def test_an_archived_object_is_asked_for_once_and_not_again_the_next_night(amazon):
    for key in ("a.jpg", "a//b.jpg"):
        amazon.put(key, b"photo", StorageClass="GLACIER")
    assert fetched(f"{amazon.uri}/a.jpg", f"{amazon.uri}/a//b.jpg") == ["archived"] * 2
    assert (amazon.requests["GET"], "archived" in PASSING) == (2, False)
    with pytest.raises(RunError, match="archived; restore it"):
        files.read(f"{amazon.uri}/a.jpg")


def test_slow_down_is_waited_out_for_longer_than_an_outage(amazon, monkeypatch):
    monkeypatch.setattr(retries, "OUTAGE_SECONDS", 0)
    make_table(uri := f"{amazon.uri}/table.lance")
    numbers = itertools.count()
    amazon.fault = lambda method, path: 503 if "lance" not in path and next(numbers) % 3 else None
    use_every_client(amazon, s3.open_lance(uri), filesystem())


@pytest.mark.parametrize("name", ["a.jpg", "/a.jpg"])
def test_a_prefix_that_stays_slowed_down_fails_the_job_and_not_its_images(
    amazon, monkeypatch, name
):
    monkeypatch.setattr(retries, "OUTAGE_SECONDS", 0)
    monkeypatch.setattr(retries, "SLOW_DOWN_SECONDS", 0.2)
    amazon.fault = lambda method, path: 503 if "/busy/" in path else None
    with pytest.raises(RunError, match="SlowDown"):
        fetched(f"{amazon.uri}/busy/{name}")


@pytest.mark.parametrize("fault", [500, HANG_UP])
def test_each_try_is_one_request(amazon, monkeypatch, fault):
    files.write(photo := f"{amazon.uri}/a.jpg", b"photo")
    tries = iter([0, 0, None])
    monkeypatch.setattr(retries.Patience, "pause_after", lambda *_: next(tries))
    amazon.fault = lambda method, path: fault
    with pytest.raises(RunError):
        files.read(photo)
    assert amazon.requests["GET"] == 3


def test_a_download_that_breaks_off_starts_again(amazon, monkeypatch):
    files.write(photo := f"{amazon.uri}/a.jpg", b"photo")
    sendall, answers = socket.socket.sendall, itertools.count()

    def break_every_other(connection, content):
        if content == b"photo" and next(answers) % 2 == 0:
            sendall(connection, b"ph")
            return connection.shutdown(socket.SHUT_RDWR)
        return sendall(connection, content)

    monkeypatch.setattr(socket.socket, "sendall", break_every_other)
    with files.local_copy(photo) as copy:
        assert [copy.read_bytes(), files.read(photo), *fetched(photo)] == [b"photo"] * 3
    assert amazon.requests["GET"] == 6


def test_no_single_403_fails_reading(amazon):
    amazon.region = "eu-north-1"
    amazon.put("a.jpg", b"photo")
    amazon.put("/a.jpg", b"odd")

    def read():
        forget_settings()
        addresses = [f"{amazon.uri}/{entry.path}" for entry in files.walk(amazon.uri)]
        assert fetched(*addresses) == [b"odd", b"photo"]
        assert [files.size(address) for address in addresses] == [3, 5]
        assert files.read(addresses[1]) == b"photo"

    with_each_request_refused(amazon, read)


def test_no_single_403_fails_publishing(amazon):
    def publish():
        with open_staging(f"{amazon.uri}/out", re.compile("part")) as staging:
            staging.add("part", b"rows")
            staging.publish()
        left = amazon.client.list_objects_v2(Bucket=amazon.bucket)["Contents"]
        assert [each["Key"] for each in left] == ["out/_SUCCESS", "out/part"]

    with_each_request_refused(amazon, publish)


def test_no_single_403_fails_a_checkpoint(amazon, tmp_path):
    (saved := tmp_path / "saved" / "inner").mkdir(parents=True)
    (saved / "weights").write_bytes(b"weights")
    checkpoints, path = filesystem(), f"{amazon.bucket}/run/checkpoint"
    restored = (tmp_path / f"restored-{n}" for n in itertools.count())

    def save_restore_and_delete():
        fs.copy_files(saved.parent, path, destination_filesystem=checkpoints)
        (folder := next(restored)).mkdir()
        fs.copy_files(path, folder, source_filesystem=checkpoints)
        assert (folder / "inner" / "weights").read_bytes() == b"weights"
        checkpoints.delete_dir(path)
        assert checkpoints.get_file_info(path).type == fs.FileType.NotFound

    with_each_request_refused(amazon, save_restore_and_delete)


def test_a_lack_of_permission_fails_after_three_requests(amazon):
    amazon.fault = lambda method, path: 403
    with pytest.raises(RunError, match="AccessDenied; check the AWS credentials"):
        files.write(f"{amazon.uri}/out", b"")
    assert fetched(f"{amazon.uri}/a.jpg") == ["refused"]
    assert amazon.requests == {"HEAD": 3, "PUT": 3, "GET": 3}


def test_an_address_that_s3_cannot_have_costs_one_image(amazon):
    found = fetched(amazon.uri, "s3:///a.jpg", "s3://no such/a.jpg", "s3://absent/a.jpg")
    assert found == ["bad_address"] * 3 + ["not_found"]


@pytest.mark.parametrize("key", ["a.tar", "a//b.tar"])
def test_a_photo_in_a_shard_fails_as_any_object_does(amazon, monkeypatch, key):
    shard = f"{amazon.uri}/{key}"
    photo = f"{shard}/bytes=1-3/a.jpg"
    assert fetched(photo) == ["not_found"]
    amazon.put(key, b"")
    assert files.read_range(shard, 0, 10) == b""
    amazon.put(key, b"photo", StorageClass="GLACIER")
    assert fetched(photo) == ["archived"]
    amazon.put(key, b"photo")
    assert fetched(photo) == [b"ho"]
    amazon.fault = lambda method, path: 403
    assert fetched(photo) == ["refused"]
    monkeypatch.setattr(retries, "OUTAGE_SECONDS", 0)
    monkeypatch.setattr(retries, "SLOW_DOWN_SECONDS", 0)
    forget_settings()
    amazon.fault = lambda method, path: 503 if method == "GET" else None
    with pytest.raises(RunError):
        fetched(photo)


def test_an_archived_shard_of_a_corpus_is_counted_and_left_out(amazon):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name in ("1.jpg", "1.txt"):
            (member := tarfile.TarInfo(name)).size = 3
            archive.addfile(member, io.BytesIO(b"dog"))
    amazon.put("shards/0.tar", content.getvalue(), StorageClass="GLACIER")
    with pytest.raises(RunError, match="archived"):
        find_shards(f"{amazon.uri}/shards")
    amazon.put("shards/1.tar", content.getvalue())
    rows = list(read_shards(find_shards(f"{amazon.uri}/shards"), None, skipped := Counter()))
    assert [image.name for image, _ in rows] == ["1.tar/1.jpg"]
    assert skipped == {"shards are archived; restore them in S3": 1}
