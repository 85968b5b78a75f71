"""The folder for what a job's stages pass to each other. It goes when the job ends."""

import hashlib
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from groupcap.errors import GroupcapError
from groupcap.storage import files
from groupcap.storage.sorted_tables import WorkFolder
from groupcap.storage.temporary import temporary_folder

_ABANDONED_SECONDS = 2 * 86400  # no job runs for longer
_NAME = re.compile(r"(?P<started>\d+)-(?P<output>[0-9a-f]*)-[0-9a-f]{32}")


@contextmanager
def local_work_folder() -> Iterator[WorkFolder]:
    with temporary_folder() as folder:
        yield WorkFolder(str(folder))


@contextmanager
def shared_work_folder(parent: str, locked_output: str | None = None) -> Iterator[WorkFolder]:
    """A new folder under `parent`, which several jobs may use at once.

    It first removes those that killed jobs left: any that is two days old, and any for the output
    whose lock this job holds.
    """
    output = hashlib.sha256(locked_output.encode()).hexdigest()[:16] if locked_output else ""
    for name in filter(None, map(_NAME.fullmatch, files.children(parent)[1])):
        is_old = int(name["started"]) < time.time() - _ABANDONED_SECONDS
        if is_old or (output and name["output"] == output):
            _remove(f"{parent}/{name[0]}")
    folder = f"{parent}/{time.time():.0f}-{output}-{uuid.uuid4().hex}"
    files.make_private(folder)
    try:
        yield WorkFolder(folder)
    finally:
        _remove(folder)


def _remove(folder: str) -> None:
    with suppress(GroupcapError):  # then a later job does it
        files.delete_folder(folder)
