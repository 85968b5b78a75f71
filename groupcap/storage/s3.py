"""S3 clients. obstore moves the bytes; boto3 lists, and reads the keys that obstore cannot name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from groupcap.errors import InputError
from groupcap.storage import aws, retries
from groupcap.storage.retries import explain as explain

if TYPE_CHECKING:
    from lance import LanceDataset
    from obstore.store import S3Credential, S3Store

PAGE = 1000  # keys in the answer to one listing

# An empty part, `.` or `..` between slashes, or a control character. obstore refuses some of these
# keys, and takes others for a different key.
_ODD_KEY = re.compile(r"(?:\A|/)\.{0,2}(?:/|\Z)|[\x00-\x1f\x7f]")


class Page(NamedTuple):
    objects: list[tuple[str, int, str]]  # key, size and ETag
    prefixes: list[str]


def split(uri: str) -> tuple[str, str]:
    """The bucket and the key, which is taken literally: `#`, `?` and `%` are part of it."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


def is_odd(key: str) -> bool:
    """Whether obstore would refuse or misread this key, so that boto3 has to read it."""
    return _ODD_KEY.search(key) is not None


def split_for_writing(uri: str) -> tuple[str, str]:
    bucket, key = split(uri)
    if key and is_odd(key):
        raise InputError(
            f"{uri!r}: cannot write under a key with //, /./, /../ or a control character in it"
        )
    return bucket, key


@cache
def errors() -> tuple[type[Exception], ...]:
    """What the clients raise, besides FileNotFoundError."""
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.exceptions import BaseError

    return BaseError, BotoCoreError, ClientError


@cache
def bucket(name: str, patient: bool = True) -> S3Store:
    """An obstore client, which leaves it to `retries` to repeat a request.

    Unless `patient`, it has a short timeout. That suits the clean-up of a failing job.
    """
    from obstore.store import S3Store

    place = aws.place(name)
    return S3Store(
        name,
        region=place.region,
        endpoint=place.endpoint,
        aws_endpoint_url_s3=place.endpoint,  # or the variable of that name would outrank it
        virtual_hosted_style_request=place.name_in_host,
        credential_provider=_KeysForObstore(),
        client_options={
            "allow_http": True,
            "timeout": timedelta(hours=1) if patient else timedelta(seconds=3),
            "read_timeout": timedelta(seconds=60),
        },
        retry_config={"max_retries": 0},
    )


class _KeysForObstore:
    refresh_threshold = timedelta(0)

    def __call__(self) -> S3Credential:
        keys = aws.keys()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + timedelta(seconds=aws.KEYS_SECONDS),
        }


def size(name: str, key: str) -> int:
    if not is_odd(key):
        return bucket(name).head(key)["size"]
    with _missing_as_file_not_found():
        return int(aws.client(name).head_object(Bucket=name, Key=key)["ContentLength"])


def download(name: str, key: str) -> tuple[int, Iterable[bytes]]:
    """An object's size, and its content in pieces that are fetched as they are asked for."""
    if not is_odd(key):
        found = bucket(name).get(key)
        return found.meta["size"], found.stream()
    with _missing_as_file_not_found():
        answer = aws.client(name).get_object(Bucket=name, Key=key)
    return answer["ContentLength"], answer["Body"].iter_chunks(2**20)


def download_range(name: str, key: str, start: int, end: int) -> bytes:
    if end <= start:
        return b""
    try:
        if not is_odd(key):
            return bytes(bucket(name).get_range(key, start=start, end=end))
        span = f"bytes={start}-{end - 1}"
        with _missing_as_file_not_found():
            return bytes(
                aws.client(name).get_object(Bucket=name, Key=key, Range=span)["Body"].read()
            )
    except errors() as error:
        if retries.answer(error).status == 416:  # the object ends before the range starts
            return b""
        raise


@contextmanager
def _missing_as_file_not_found() -> Iterator[None]:
    """Make boto3 report a missing object as obstore does."""
    try:
        yield
    except errors() as error:
        if retries.answer(error).status == 404:
            raise FileNotFoundError(explain(error)) from error
        raise


def pages(name: str, prefix: str, by_folder: bool = False) -> Iterator[Page]:
    """The objects whose keys start with `prefix`; `by_folder` stops at the next slash."""
    client = aws.client(name)
    # The `*` puts it before boto3's own check for errors, which would parse the whole page.
    client.meta.events.register("before-parse.*.ListObjectsV2", _take_objects, "objects")
    query = {"Bucket": name, "Prefix": prefix} | ({"Delimiter": "/"} if by_folder else {})
    while True:
        answer = retries.repeated(lambda: client.list_objects_v2(**query))
        prefixes = [item["Prefix"] for item in answer.get("CommonPrefixes", [])]
        yield Page(answer["Objects"], prefixes)
        if not (token := answer.get("NextContinuationToken")):
            return
        query["ContinuationToken"] = token


def _take_objects(
    response_dict: dict[str, Any],
    customized_response_dict: dict[str, Any],
    **_: Any,
) -> None:
    """Take the objects out of a listing, since boto3 needs 57 ms for a page where this needs 5.

    boto3 has asked for the keys URL-encoded, since XML cannot carry every character.
    """
    objects = customized_response_dict["Objects"] = []
    with suppress(ElementTree.ParseError):  # boto3 says what is wrong with it
        root = ElementTree.fromstring(response_dict["body"])
        space = root.tag[: root.tag.find("}") + 1]
        decoded = unquote_plus if root.findtext(f"{space}EncodingType") == "url" else str
        for item in root.findall(f"{space}Contents"):
            key, size, e_tag = (str(item.findtext(space + tag)) for tag in ("Key", "Size", "ETag"))
            objects.append((decoded(key), int(size), e_tag))
        root[:] = [each for each in root if each.tag != f"{space}Contents"]
        response_dict["body"] = ElementTree.tostring(root)


def open_lance(uri: str, **options: Any) -> LanceDataset:
    """Open a Lance table that keeps asking for fresh keys, however long it is used."""
    import lance

    renewal: dict[str, Any] = {"namespace_client": _KeysForLance(uri), "table_id": [uri]}
    return lance.LanceDataset(uri, **lance_arguments(uri), **renewal, **options)


def lance_arguments(uri: str) -> dict[str, Any]:
    """Lance's options for one brief call, such as making a table.

    They hold a copy of the credentials, which is not renewed.
    """
    place, keys = aws.place(split_for_writing(uri)[0]), aws.keys()
    expiry = datetime.now(UTC) + timedelta(seconds=aws.KEYS_SECONDS)
    options = {
        "aws_access_key_id": keys.access_key,
        "aws_secret_access_key": keys.secret_key,
        "aws_session_token": keys.token,
        "expires_at_millis": f"{expiry.timestamp() * 1000:.0f}",
        "refresh_offset_millis": "0",
        "aws_region": place.region,
        "aws_endpoint": place.endpoint,
        "aws_endpoint_url_s3": place.endpoint,
        "aws_virtual_hosted_style_request": str(place.name_in_host).lower(),
        "allow_http": "true",
        "client_max_retries": "100",  # only Lance can repeat one request of a scan or a commit
        "client_retry_timeout": f"{retries.OUTAGE_SECONDS:.0f}",
    }
    return {"storage_options": {name: value for name, value in options.items() if value}}


class _KeysForLance:
    """A catalogue of one table, since Lance renews its credentials only by asking a catalogue."""

    def __init__(self, uri: str) -> None:
        self._uri = uri

    def namespace_id(self) -> str:
        return self._uri

    def describe_table(self, request: object) -> object:
        from lance.namespace import DescribeTableResponse

        return DescribeTableResponse(location=self._uri, **lance_arguments(self._uri))
