"""Tell the user what is going on, through the `groupcap` logger."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self, TypeVar

T = TypeVar("T")

log = logging.getLogger("groupcap")

_SECONDS_BETWEEN_LINES = 10


def counted(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"


class Stopwatch:
    """The seconds since it was made, and those spent in each stage."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._stages: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._stages[name] = self._stages.get(name, 0) + time.monotonic() - started

    def stages(self) -> dict[str, float]:
        return {name: round(seconds, 1) for name, seconds in self._stages.items()}

    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)


class Progress:
    """A bar on a terminal, a plain line now and then elsewhere, nothing if the logger is quiet.

    Work with no known total is announced only if it turns out to take a while.
    """

    def __init__(self, action: str, total: int | None, unit: str) -> None:
        self._action, self._total, self._unit = action, total, unit
        self._done = 0
        self._first: int | None = None
        self._started = self._last_line = time.monotonic()
        self._bar = None
        if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
            from tqdm import tqdm  # slow to import

            shape = "{l_bar}{bar}| {n:,} of {total:,}" if total else "{desc}: {n:,} {unit}"
            self._bar = tqdm(
                desc=action,
                total=total,
                unit=unit,
                bar_format=shape + "{postfix}",  # tqdm's own rate would count the start-up
                postfix="starting",
                leave=False,
                delay=0 if total else 2,
            )

    def __enter__(self) -> Self:
        if self._bar is None and self._total:
            log.info(f"{self._action} {counted(self._total, self._unit)}")
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int, news: str = "") -> None:
        """`news` always gets a line."""
        self._done += count
        now = time.monotonic()
        if self._first is None:  # the wait for it was mostly start-up, so rates begin here
            self._first = self._done
            self._started = self._last_line = now
        pace = self._pace(self._done - self._first, now)
        if self._bar is not None:
            self._bar.set_postfix_str(", ".join(pace), refresh=False)
            self._bar.update(count)
            if news:
                self._bar.write(f"  {news}", sys.stderr)
        elif news or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            log.info(f"  {', '.join([news or self._position(), *pace])}")

    def _position(self) -> str:
        if self._total is None:
            return f"{self._action} {counted(self._done, self._unit)}"
        return f"{self._done:,} of {self._total:,}"

    def _pace(self, done: int, now: float) -> Iterator[str]:
        if done and now > self._started:
            rate = done / (now - self._started)
            yield f"{rate:,.1f} a second" if rate >= 1 else f"{60 * rate:.1f} a minute"
            if self._total is not None:
                from tqdm import tqdm

                yield f"{tqdm.format_interval((self._total - self._done) / rate)} left"


@contextmanager
def silenced() -> Iterator[None]:
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


def tracked(items: Iterable[T], action: str, unit: str) -> Iterator[T]:
    """The same items, with progress."""
    with Progress(action, None, unit) as progress:
        for number, item in enumerate(items, 1):
            if number % 256 == 0:
                progress.advance(256)
            yield item
