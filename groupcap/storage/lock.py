"""One writer at a time for a folder. A holder that was killed does not keep the lock."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from groupcap.errors import RunError
from groupcap.progress import log
from groupcap.storage import files, s3
from groupcap.storage.retries import repeated

LOCK = ".groupcap.lock"
LEASE_SECONDS = 15.0
_RENEWALS_A_LEASE = 5

Confirm = Callable[[], None]  # raises unless the lock is still held


def locked(folder: str) -> AbstractContextManager[Confirm]:
    """Hold the lock for a block, or raise a RunError that names the run that has it."""
    return _in_s3(folder) if files.is_s3(folder) else _on_disk(folder)


@contextmanager
def _on_disk(folder: str) -> Iterator[Confirm]:
    path = Path(folder, LOCK)
    made = [parent for parent in path.parents if not parent.exists()]
    lock = FileLock(path, blocking=False, thread_local=False, on_acquired=_sign)
    with files.explained(folder):
        try:
            lock.acquire()
        except Timeout:
            raise _locked_error(folder, path.read_bytes) from None
    try:
        yield lambda: None
    finally:
        with suppress(OSError):
            path.unlink()
            for parent in made:  # unless something was written there
                parent.rmdir()
        lock.release()


def _sign(descriptor: int) -> None:
    os.ftruncate(descriptor, 0)
    os.write(descriptor, json.dumps(_this_run()).encode())


@contextmanager
def _in_s3(folder: str) -> Iterator[Confirm]:
    lease, ended = _Lease(folder), threading.Event()

    def keep() -> None:
        while not ended.wait(LEASE_SECONDS / _RENEWALS_A_LEASE):
            with suppress(BaseError, OSError, RunError):  # the job finds out when it confirms
                lease.renew(patient=False)

    def confirm() -> None:
        with files.explained(folder):
            lease.renew(patient=True)

    with files.explained(folder):
        lease.take()
    keeper = threading.Thread(target=keep, name="lease", daemon=True)
    keeper.start()
    try:
        yield confirm
    finally:
        ended.set()
        keeper.join()
        with suppress(BaseError, OSError, RunError):  # if this fails, the lease expires
            lease.release()


class _Lease:
    """A lock in S3: an object that its holder keeps rewriting, always by conditional PUT.

    Another run takes it over after seeing no change for LEASE_SECONDS, so no two clocks are
    compared.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._bucket, self._key = s3.split_for_writing(f"{folder}/{LOCK}")
        self._holder = _this_run()
        self._e_tag: str | None = None
        self._renewing = threading.Lock()

    def take(self) -> None:
        if self._write_if_unchanged(patient=True):
            return
        log.info(f"{self._folder} is locked; checking that its holder is alive")
        self._e_tag, holder = self._read(patient=True)
        deadline = time.monotonic() + LEASE_SECONDS
        while self._e_tag and self._read(patient=True)[0] == self._e_tag:
            if time.monotonic() > deadline and self._write_if_unchanged(patient=True):
                return
            time.sleep(LEASE_SECONDS / 30)
        raise _locked_error(self._folder, lambda: holder)

    def renew(self, patient: bool) -> None:
        with self._renewing:
            if not self._write_if_unchanged(patient):
                raise RunError(
                    f"{self._folder}: another run took over while this one was stalled or cut "
                    "off; this one publishes nothing"
                )

    def release(self) -> None:
        self.renew(patient=False)
        client = s3.bucket(self._bucket, patient=False)
        repeated(lambda: client.delete(self._key), retry_outages=False)

    def _write_if_unchanged(self, patient: bool) -> bool:
        """Write the object if it is as this process last saw it. Return whether that succeeded."""
        content = json.dumps(self._holder | {"renewal": uuid.uuid4().hex}).encode()
        client = s3.bucket(self._bucket, patient)
        mode: Any = {"e_tag": self._e_tag} if self._e_tag else "create"
        try:
            answer = repeated(lambda: client.put(self._key, content, mode=mode), patient)
            self._e_tag = answer["e_tag"]
        except (AlreadyExistsError, PreconditionError, FileNotFoundError):
            e_tag, found = self._read(patient)
            if self._holder["id"].encode() not in found:
                return False
            self._e_tag = e_tag  # an earlier write of ours got through, though its answer did not
            return self._write_if_unchanged(patient)
        return True

    def _read(self, patient: bool) -> tuple[str | None, bytes]:
        try:
            answer = repeated(lambda: s3.bucket(self._bucket, patient).get(self._key), patient)
        except FileNotFoundError:
            return None, b""
        return answer.meta["e_tag"], bytes(answer.bytes())


def _this_run() -> dict[str, str]:
    since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return {
        "id": uuid.uuid4().hex,
        "holder": f"process {os.getpid()} on {socket.gethostname()}, since {since}",
    }


def _locked_error(folder: str, read: Callable[[], bytes]) -> RunError:
    holder = ""
    with suppress(OSError, ValueError, KeyError, TypeError):
        holder = f" ({json.loads(read())['holder']})"
    return RunError(f"another run is writing {folder}{holder}; this one publishes nothing")
