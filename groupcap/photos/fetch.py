"""Fetch images' bytes from disk, S3 and the web, with many requests in flight."""

import asyncio
import atexit
import re
import stat
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from groupcap import limits
from groupcap.errors import RunError
from groupcap.photos.address import FORBIDDEN, is_local, is_web
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.fetched import Fetched
from groupcap.photos.policy import ReadPolicy
from groupcap.redaction import has_hash
from groupcap.storage import aws, files, retries, s3

if TYPE_CHECKING:
    from groupcap.photos.web import WebClient

# ---- The address of an image inside an archive, which one request for a range of bytes can read.

_MEMBER = re.compile(r"(.+\.tar)/bytes=(\d{1,15})-(\d{1,15})/.+", re.DOTALL | re.IGNORECASE)


class Member(NamedTuple):
    archive: str
    start: int
    end: int  # just past its last byte

    def address(self, name: str) -> str:
        """It lies under the archive's own, so that `forget` takes the archive as a folder."""
        return f"{self.archive}/bytes={self.start}-{self.end}/{name.rpartition('/')[2]}"


def member_at(address: str) -> Member | None:
    found = _MEMBER.fullmatch(address)
    return Member(found[1], int(found[2]), int(found[3])) if found else None


# ---- Fetch images' bytes from disk, S3 and the web, with many requests in flight.

IN_FLIGHT = 64  # requests at once, in each process


def fetch_all(
    addresses: Sequence[str], policy: ReadPolicy
) -> Iterator[tuple[int, Fetched | ImageError]]:
    """Each address's position and its bytes or its failure, in order of arrival.

    At most IN_FLIGHT requests run ahead of the caller, or a quick network would fill the memory.
    """
    refused = {each for each in addresses if not (is_web(each) or policy.may_read(each))}
    unsent = (
        (_client().request(address, policy), position)
        for position, address in enumerate(addresses)
        if not is_local(address) and address not in refused
    )
    requests = dict(islice(unsent, IN_FLIGHT))
    for position, address in enumerate(addresses):
        if address in refused:
            yield position, ImageError(Reason.BLOCKED, "it is not under GROUPCAP_ALLOW_PATHS")
        elif is_local(address):
            yield position, _read_file(address)
    while requests:
        for request in wait(requests, return_when=FIRST_COMPLETED).done:
            requests.update(islice(unsent, 1))
            yield requests.pop(request), request.result()


def _read_file(address: str) -> Fetched | ImageError:
    member = member_at(address)
    path = Path(member.archive if member else address)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return ImageError(Reason.NOT_AN_IMAGE, "not a regular file")
        start, end = member[1:] if member else (0, status.st_size)
        if end - start > limits.FILE_BYTES:
            return _too_large()
        with path.open("rb") as file:
            file.seek(start)
            return Fetched(file.read(max(0, end - start)))
    except (FileNotFoundError, NotADirectoryError):
        return ImageError(Reason.NOT_FOUND, "no such file")
    except PermissionError:
        return ImageError(Reason.REFUSED, "permission denied")
    except OSError as error:
        return ImageError(Reason.UNREACHABLE, error.strerror or type(error).__name__)
    except ValueError as error:
        return ImageError(Reason.BAD_ADDRESS, str(error))


class _Client:
    """An event loop in a background thread, whose connections outlive any one batch."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        threading.Thread(target=self._loop.run_forever, name="fetch", daemon=True).start()
        self._web = asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        atexit.register(self._close)

    def request(self, address: str, policy: ReadPolicy) -> Future[Fetched | ImageError]:
        if files.is_s3(address):
            _find_bucket(s3.split(address)[0])
        return asyncio.run_coroutine_threadsafe(self._fetch(address, policy), self._loop)

    async def _open(self) -> "WebClient":
        from groupcap.photos.web import WebClient  # slow, and photos on disk need none

        return WebClient(self._slots)

    def _close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._web.close(), self._loop).result(timeout=5)

    async def _fetch(self, address: str, policy: ReadPolicy) -> Fetched | ImageError:
        if files.is_s3(address):
            async with self._slots:
                return await _get_object(address)
        if address.startswith(FORBIDDEN):
            return ImageError(Reason.BLOCKED, "a table in S3 names local files only under --images")
        if not is_web(address):
            return ImageError(Reason.BAD_ADDRESS, "not a path or an s3, http or https address")
        if has_hash(address):
            return ImageError(Reason.BLOCKED, "a part of its address was secret, and was not kept")
        try:
            return await self._web.get(address, policy)
        except ImageError as error:  # a copy, since its traceback holds what was downloaded
            return ImageError(error.reason, error.detail)


_client_lock = threading.Lock()


def _client() -> _Client:
    with _client_lock:
        return _one_client()


_one_client = cache(_Client)


@cache
def _find_bucket(name: str) -> None:
    """Look up a bucket's region in the caller's thread, where it blocks no other request."""
    if aws.is_bucket_name(name):
        with files.explained(f"s3://{name}"):
            aws.place(name)


async def _get_object(address: str) -> Fetched | ImageError:
    """Read an object from S3, with retries.

    An outage of S3 is not recorded as a failure of the image. If a key beside the object is
    unreachable too, a RunError fails the job.
    """
    member = member_at(address)
    bucket, key = s3.split(member.archive if member else address)
    if not (key and aws.is_bucket_name(bucket)):
        return ImageError(Reason.BAD_ADDRESS, "not a bucket and a key")
    for _ in range(2):
        result = await _get_with_retries(bucket, key, member)
        if not _is_unreachable(result):
            break
        # S3 slows requests down by prefix, so the object is compared with a key right beside it.
        beside = f"{key[:200].rpartition('/')[0]}/{uuid.uuid4().hex}".removeprefix("/")
        probe = await _get_with_retries(bucket, beside)
        if isinstance(probe, ImageError) and _is_unreachable(probe):
            raise RunError(f"s3://{bucket}: {probe.detail}")
    return result


def _is_unreachable(result: Fetched | ImageError) -> bool:
    return isinstance(result, ImageError) and result.reason == Reason.UNREACHABLE


async def _get_with_retries(
    bucket: str, key: str, member: Member | None = None
) -> Fetched | ImageError:
    failures: tuple[type[Exception], ...] = (FileNotFoundError, ValueError, *s3.errors())
    patience = retries.Patience()
    while True:
        try:
            if member:
                return await asyncio.to_thread(_read_member, bucket, key, *member[1:])
            if s3.is_odd(key):
                return await asyncio.to_thread(_read_odd_key, bucket, key)
            response = await s3.bucket(bucket).get_async(key)
            if response.meta["size"] > limits.FILE_BYTES:
                return _too_large()
            return Fetched(bytes(await response.bytes_async()))
        except failures as error:
            if (pause := patience.pause_after(error)) is None:
                return _failure(bucket, error)
        await asyncio.sleep(pause)


def _read_member(bucket: str, key: str, start: int, end: int) -> Fetched | ImageError:
    if end - start > limits.FILE_BYTES:
        return _too_large()
    return Fetched(s3.download_range(bucket, key, start, end))


def _read_odd_key(bucket: str, key: str) -> Fetched | ImageError:
    size, pieces = s3.download(bucket, key)
    return _too_large() if size > limits.FILE_BYTES else Fetched(b"".join(pieces))


def _failure(bucket: str, error: Exception) -> ImageError:
    """The image's failure for an S3 error. Expired credentials raise a RunError instead."""
    (status, code), detail = retries.answer(error), s3.explain(error)
    if code in retries.EXPIRED:
        raise RunError(f"s3://{bucket}: {detail}") from error
    if isinstance(error, FileNotFoundError):
        return ImageError(Reason.NOT_FOUND, detail)
    if isinstance(error, ValueError):
        return ImageError(Reason.BAD_ADDRESS, detail)
    if code == retries.ARCHIVED:
        return ImageError(Reason.ARCHIVED, detail)
    if code == "AccessDenied":
        return ImageError(Reason.REFUSED, f"{detail}; without s3:ListBucket, it may be missing")
    if status and not retries.is_outage(error):
        return ImageError(Reason.REFUSED, detail)
    aws.keys()  # raises if the request failed because they could not be renewed
    return ImageError(Reason.UNREACHABLE, detail)


def _too_large() -> ImageError:
    return ImageError(Reason.TOO_LARGE, f"more than {limits.FILE_BYTES:,} bytes")
