"""Run a function on Ray for each of many arguments, and give the results in order.

Ray keeps its worker processes between tasks, so what one task has loaded serves the next.
"""

import gc
import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice
from logging.handlers import BufferingHandler
from typing import Any, TypeVar

import ray

from groupcap.errors import RunError
from groupcap.options import Resources
from groupcap.progress import log
from groupcap.runtime import placement, waiting
from groupcap.runtime.sharing import SharedFile

Result = TypeVar("Result")

_TASKS_WORTH_A_CORE = 8  # about a minute of work, which is what a new node takes to start
_MOST_MESSAGES = 100  # of one task
_OBJECTS_A_COLLECTION = 100_000  # tasks make many small objects, and no cycles among them


def run_tasks(
    task: Callable[..., Result],
    arguments: Iterable[tuple[Any, ...]],
    resources: Resources,
    checks: Sequence[SharedFile],
    most: int,
) -> Generator[Result, None, None]:
    """Tasks that wait for a core make an autoscaler add nodes, so only some are let wait."""
    if not (calls := list(arguments)):
        return
    stored, worthwhile = ray.put(task), len(calls) // _TASKS_WORTH_A_CORE
    waiting.announce(waiting.A_CPU)
    results = as_finished(
        (_remote.remote(stored, values, checks) for values in calls),
        at_once=lambda: min(most, placement.cores_to_ask(resources, worthwhile)),
        wait=lambda running: waiting.some_done(running, waiting.A_CPU),
    )
    finished: dict[int, Result] = {}
    with closing(results):
        for number in range(len(calls)):
            while number not in finished:
                place, (finished[place], messages) = next(results)
                for level, message in messages:
                    log.log(level, message)
            yield finished.pop(number)


def as_finished(
    unsent: Iterable[ray.ObjectRef],
    at_once: Callable[[], int],
    wait: Callable[[list[ray.ObjectRef]], list[ray.ObjectRef]],
) -> Generator[tuple[int, Any], None, None]:
    """Each task's position and result. `unsent` starts a task only when it is asked for one."""
    numbered = ((task, number) for number, task in enumerate(unsent))
    running: dict[ray.ObjectRef, int] = {}
    try:
        while True:
            running.update(islice(numbered, max(0, at_once() - len(running))))
            if not running:
                return
            for done in wait(list(running)):
                yield running.pop(done), ray.get(done)
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise RunError(f"a worker keeps dying, perhaps for want of memory: {error}") from error
    finally:
        for abandoned in running if ray.is_initialized() else ():
            ray.cancel(abandoned)


@ray.remote(max_retries=5)
def _remote(
    task: Callable[..., Any], values: tuple[Any, ...], checks: Sequence[SharedFile]
) -> tuple[Any, list[tuple[int, str]]]:
    """The result, and what the task had to tell the user."""
    for shared in checks:
        shared.check()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    log.setLevel(logging.INFO)
    log.addHandler(messages := BufferingHandler(_MOST_MESSAGES))
    try:
        return task(*values), [(record.levelno, record.getMessage()) for record in messages.buffer]
    finally:
        log.removeHandler(messages)
