"""Decode in helper processes, so that a file that crashes or hangs a decoder cannot stop the job.

A helper is this module, run as a program. It serves one thread at a time over a socket, is kept for
the next image, and ends when the socket closes, as it does when its parent dies.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedRWPair
from queue import Empty, LifoQueue
from typing import Any

from groupcap import limits
from groupcap.errors import RunError
from groupcap.photos.decode import Photo, decode
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.formats import load_decoders

_READY, _LARGE, _GO = "ready", "this one is large", "go on"
_CONNECTION_LOST = (EOFError, ConnectionError, pickle.UnpicklingError)


def decode_in_helper(data: bytes, side: int, *, keep_shape: bool = False) -> Photo:
    """Run `decode` in a helper process.

    A helper can die for reasons other than the file, so the file fails only if a second helper dies
    on it too.
    """
    for take in (_helpers.idle_or_new, _Helper):
        with _helpers.one_for_each_core:
            helper = take()
            try:
                answer = helper.decode(data, side, keep_shape)
            except _CONNECTION_LOST:
                status = helper.end()
                continue
            except BaseException:  # such as Ctrl-C, which leaves it in the middle of an image
                helper.kill()
                raise
            _helpers.idle.put(helper)
        if isinstance(answer, ImageError):
            raise answer
        return answer
    if status == -signal.SIGALRM:
        raise ImageError(Reason.TIMEOUT, f"decoding took over {limits.DECODE_SECONDS:g} seconds")
    if status == -signal.SIGKILL:
        raise ImageError(Reason.TOO_LARGE, "its decoder was killed, probably for lack of memory")
    raise ImageError(Reason.CORRUPT, f"it crashes the decoder (exit status {status})")


class _Helper:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.settimeout(None)  # whatever default the program has set
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for its parent
            )
            self._stream = ours.makefile("rwb")
        try:
            pickle.load(self._stream)
        except _CONNECTION_LOST as error:  # no image is to blame for this
            status = self.end()
            raise RunError(f"the image decoder could not start (exit status {status})") from error

    def decode(self, data: bytes, side: int, keep_shape: bool) -> Photo | ImageError:
        _send(self._stream, (data, side, keep_shape, limits.DECODE_SECONDS))
        if (answer := pickle.load(self._stream)) != _LARGE:
            return answer
        with _helpers.one_large_picture:
            _send(self._stream, _GO)
            return pickle.load(self._stream)

    def end(self) -> int:
        """Close the socket and wait. Return the exit status, or minus the signal that ended it."""
        with suppress(ConnectionError):
            self._stream.close()
        return self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self.end()


class _Helpers:
    """This process's helpers: one for each thread that decodes, but no more than the cores."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.idle: LifoQueue[_Helper] = LifoQueue()
        self.one_for_each_core = threading.Semaphore(os.cpu_count() or 1)
        self.one_large_picture = threading.Lock()  # among all of them, to bound their memory

    def idle_or_new(self) -> _Helper:
        with suppress(Empty):
            return self.idle.get_nowait()
        return _Helper()

    def end(self) -> None:
        with suppress(Empty):
            while True:
                self.idle.get_nowait().kill()


_helpers = _Helpers()
atexit.register(_helpers.end)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.forget)  # or two processes would share a socket


def _send(stream: BufferedRWPair, message: Any) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _serve() -> None:
    """The helper's main loop: decode each image that the parent sends."""
    import resource  # Windows has none

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold a user's photo
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # which ends the process, even in native code
    load_decoders()
    parent = socket.socket(fileno=sys.stdin.fileno())
    parent.settimeout(None)
    stream = parent.makefile("rwb")
    with suppress(*_CONNECTION_LOST):
        _send(stream, _READY)
        while True:
            _send(stream, _answer(stream, *pickle.load(stream)))


def _answer(
    stream: BufferedRWPair, data: bytes, side: int, keep_shape: bool, seconds: float
) -> Photo | ImageError:
    @contextmanager
    def wait_for_turn() -> Iterator[None]:
        signal.setitimer(signal.ITIMER_REAL, 0)
        _send(stream, _LARGE)
        pickle.load(stream)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield

    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return decode(data, side, keep_shape=keep_shape, if_large=wait_for_turn)
    except ImageError as error:
        return error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    _serve()
