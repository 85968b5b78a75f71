"""Temporary folders that do not outlive a killed job for long: the next job removes them."""

import atexit
import errno
import os
import secrets
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from groupcap.errors import RunError

_DISK_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "max_temp_directory_size")
# Only this machine's folders are removed, since a shared disk may keep locks for each machine.
_PREFIX = f"groupcap-{zlib.crc32(socket.gethostname().encode()) % 2**16:04x}"


@contextmanager
def temporary_folder(parent: str | None = None) -> Iterator[Path]:
    """A new private folder in `parent`, or else in TMPDIR.

    A lock file beside it says that it is in use. The system frees the lock however this process
    ends, so a folder whose lock is free has been abandoned.
    """
    parent = parent or tempfile.gettempdir()
    _remove_abandoned(Path(parent))
    folder = Path(parent, _PREFIX + secrets.token_hex(4))
    with ExitStack() as held:
        try:
            held.enter_context(_lock(folder))
            held.callback(_remove, folder)
            folder.mkdir(mode=0o700)
        except OSError as error:
            raise RunError(f"cannot write in {parent}: {error.strerror}; set TMPDIR") from error
        try:
            yield folder
        except Exception as error:
            if _is_out_of_room(error, folder):
                advice = "free it, or point TMPDIR at a larger one"
                raise RunError(f"the disk of {parent} is full; {advice}") from error
            raise


def folder_until_exit() -> Path:
    """A path inside a folder that is removed when this process ends."""
    atexit.register((held := ExitStack()).close)
    return held.enter_context(temporary_folder()) / "captions"


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)


def _is_out_of_room(error: Exception, folder: Path) -> bool:
    """A RunError names the place that was full, which may be on another disk."""
    is_here = str(folder) in str(error) or not isinstance(error, RunError)
    return is_here and any(sign in str(error) for sign in _DISK_FULL)


def _remove_abandoned(parent: Path) -> None:
    for path in parent.glob(f"{_PREFIX}*.lock"):
        with suppress(OSError):  # it is in use, or another job has just removed it
            if path.lstat().st_uid == os.getuid() and path.with_suffix("").exists():
                with _lock(path):
                    _remove(path.with_suffix(""))


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():  # or else the lock file stays, so that the next job tries again
        folder.with_suffix(".lock").unlink(missing_ok=True)
