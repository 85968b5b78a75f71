"""All that groupcap uses of Ray beyond its public API. A test of each fails if Ray changes it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import worker
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]


@contextmanager
def without_idle_daemons(keep_logs: bool) -> Iterator[None]:
    """Around `ray.init`. A private Ray has no use for these, which take half of its start."""
    idle = ["start_api_server", "start_monitor", *([] if keep_logs else ["start_log_monitor"])]
    originals = {name: getattr(Node, name) for name in idle}
    try:
        for name in idle:
            setattr(Node, name, lambda *arguments, **options: None)
        yield
    finally:
        for name, method in originals.items():
            setattr(Node, name, method)


def without_cleaner(trainer: Any) -> None:
    """Its cleaner asks the API server, which a private Ray lacks, and the end waits for it."""
    usual = trainer._create_default_callbacks
    callbacks = [each for each in usual() if "PlacementGroupCleaner" not in type(each).__name__]
    trainer._create_default_callbacks = lambda: callbacks


def logs_and_sockets_in(folder: Path) -> dict[str, Any]:
    """Arguments for `ray.init`."""
    return {"_temp_dir": str(folder)}


def forget_token() -> None:
    """Make Ray read RAY_AUTH_TOKEN again. It would otherwise keep the first that it saw."""
    AuthenticationTokenLoader.instance().reset_cache()


def hide_worker_logs() -> None:
    """Even with `log_to_driver=False`, the raylet's notices would go to stdout."""
    worker._worker_logs_enabled = False


def finished_blocks(dataset: "ray.data.Dataset") -> Iterator[Any]:
    """Run a Dataset. `iter_batches` has threads that would go on calling Ray if we gave up."""
    for bundle in dataset.iter_internal_ref_bundles():
        yield from ray.get(list(bundle.block_refs))


def stop_datasets() -> None:
    """Stop those that an error has left running, before Ray shuts down.

    A thread that calls Ray after its shutdown ends the process at once, without a word.
    """
    for thread in threading.enumerate():
        if type(thread).__name__ == "StreamingExecutor":  # importing it would take seconds
            thread.shutdown(force=True)  # type: ignore[attr-defined]
            thread.join(timeout=10)
