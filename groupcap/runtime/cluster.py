"""Join a Ray cluster or start a private one."""

import logging
import os
import secrets
import signal
import site
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray

from groupcap.encoders.engines import usable_cores
from groupcap.errors import GroupcapError, RunError
from groupcap.privacy import REAL_HOME
from groupcap.progress import log
from groupcap.runtime import internals
from groupcap.storage.temporary import temporary_folder

_LONGEST_TMPDIR = 16  # Ray's sockets lie 87 bytes below it, and a socket's path may have 103
_OF_NO_USE_ALONE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0"}
_is_private = False


@contextmanager
def connected() -> Iterator[None]:
    """Use the Ray that this process already has, or the one at RAY_ADDRESS, or a private one.

    Blocks may nest. An error that a worker raises on purpose leaves the block as it was raised.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(_joined() if os.environ.get("RAY_ADDRESS") else _private())
        try:
            yield
        except Exception as error:
            if cause := _deliberate_cause(error):
                raise cause from None
            raise


def may_grow() -> bool:
    """Whether nodes can still join. They can in any cluster but the one that groupcap started."""
    return not _is_private


@contextmanager
def _joined() -> Iterator[None]:
    address = os.environ["RAY_ADDRESS"]
    try:
        # One attempt, where Ray would make twenty and take a quarter of an hour.
        with _environment(RAY_gcs_server_port_wait_time_s="1"):
            _init(address=address)
    except (ValueError, ray.exceptions.AuthenticationError) as error:
        # Without a token Ray does not even call, so whether a head is there is not known.
        raise RunError(
            f"cannot join Ray at {address}. Check that a head runs there, or unset RAY_ADDRESS to "
            f"run on this machine alone. Ray says: {error}"
        ) from error
    except ConnectionError as error:
        raise RunError(
            f"cannot join Ray at {address}: no head answers there. "
            "Check RAY_ADDRESS, or unset it to run on this machine alone"
        ) from error
    try:
        yield
    finally:
        _disconnect()


@contextmanager
def _private() -> Iterator[None]:
    """A single node that makes no outside calls and leaves nothing in the user's home.

    Ray's head asks the cloud metadata addresses where it is unless its home has a bootstrap file.
    So the daemons get a home of their own. A worker takes the real one back, with the credentials
    and model caches in it, when it imports groupcap; a runtime_env would cost it a second start.
    """
    global _is_private
    log.info("starting Ray")
    real_home, cores = str(Path.home()), usable_cores()
    with temporary_folder() as home, temporary_folder(_short_tmpdir()) as sockets_and_logs:
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        daemons = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase(), REAL_HOME: real_home}
        with _environment(RAY_AUTH_TOKEN=secrets.token_hex(32), **_OF_NO_USE_ALONE):
            internals.forget_token()
            try:
                with _environment(**daemons), internals.without_idle_daemons(_verbose()):
                    _init(
                        address="local",
                        # Ray reads container limits, but not what `taskset` or Slurm allows.
                        num_cpus=cores if cores < (os.cpu_count() or 0) else None,
                        include_dashboard=False,
                        object_spilling_directory=str(home),
                        **internals.logs_and_sockets_in(sockets_and_logs),
                    )
                _is_private = True
                yield
            finally:
                _is_private = False
                _disconnect()
                internals.forget_token()


def _short_tmpdir() -> str:
    """A batch scheduler's TMPDIR is often too long to hold sockets."""
    places = [os.environ.get("RAY_TMPDIR", ""), tempfile.gettempdir(), "/tmp", "/dev/shm"]
    usable = (p for p in places if len(os.fsencode(p)) <= _LONGEST_TMPDIR and os.access(p, os.W_OK))
    return next(usable, "/tmp")


def _init(**options: Any) -> None:
    quieten()
    warnings.filterwarnings("ignore", "lance is not fork-safe")  # Ray forks only to exec
    on_sigterm = signal.getsignal(signal.SIGTERM)
    if _verbose():
        ray.init(**options)
    else:
        # Ray's core writes straight to stderr, even to say that it was told to be quiet.
        with _environment(RAY_BACKEND_LOG_LEVEL="fatal"), _stderr_closed():
            ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
    if callable(on_sigterm) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own prints what looks like a crash


def _disconnect() -> None:
    internals.stop_datasets()
    ray.shutdown()


def _verbose() -> bool:
    return log.isEnabledFor(logging.DEBUG)


def quieten() -> None:
    """Keep Ray's libraries off the console. Their log files still get everything."""
    if _verbose():
        return
    internals.hide_worker_logs()
    for name in ("ray.data", "ray.train"):
        for handler in logging.getLogger(name).handlers:
            if handler.name == "console":  # not those that the caller has added
                handler.setLevel(logging.CRITICAL)


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def _stderr_closed() -> Iterator[None]:
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


def _deliberate_cause(error: BaseException | None) -> GroupcapError | None:
    """The GroupcapError inside Ray's wrappers, if there is one."""
    while error is not None:
        if isinstance(error, ray.exceptions.RayTaskError):
            error = error.cause
        elif isinstance(error, GroupcapError):
            return error
        else:
            failed_workers = getattr(error, "worker_failures", None)  # Ray Train's
            error = next(iter(failed_workers.values())) if failed_workers else error.__cause__
    return None
