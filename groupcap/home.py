"""Where groupcap keeps things on this machine when the user names no other place."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from groupcap.errors import RunError


def data_dir() -> Path:
    """The folder for what is costly to make again: features, checkpoints, MLflow's database."""
    folder = _folder("GROUPCAP_HOME", platformdirs.user_data_path("groupcap"))
    with suppress(OSError):  # whatever writes there says what is wrong
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / "features").chmod(0o700)  # the default store, which holds exact positions
    return folder


def cache_dir() -> Path:
    """The folder for what any node can make again: converted encoders and the spaCy model."""
    return _folder("GROUPCAP_CACHE", platformdirs.user_cache_path("groupcap"))


@contextmanager
def filling(entry: Path) -> Iterator[None]:
    """Lock an entry of the cache for the block, so that only one process writes it."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{entry}.lock"):
            yield
    except OSError as error:
        cause = error.strerror or error
        raise RunError(f"cannot write {entry}: {cause}; GROUPCAP_CACHE moves the cache") from error


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
