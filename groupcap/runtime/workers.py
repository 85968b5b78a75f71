"""Where a job's tasks run: on Ray, or in this process if the job is small.

Ray is imported and started when it is first needed, and then lasts until the job ends.
"""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from groupcap import sizes
from groupcap.encoders.conversion import converted
from groupcap.encoders.engines import may_have_gpu, usable_cores
from groupcap.options import Resources
from groupcap.runtime.threads import extract_here
from groupcap.store.extract import ImagesToRead, LazyEngine

if TYPE_CHECKING:
    from groupcap.runtime.sharing import SharedFile

Result = TypeVar("Result")


def is_cluster_given() -> bool:
    """Whether jobs would use a Ray that is already running, and may be on other machines."""
    ray = sys.modules.get("ray")  # which takes a second to import
    return bool(os.environ.get("RAY_ADDRESS") or (ray and ray.is_initialized()))


class Workers(ExitStack):
    def __init__(
        self, resources: Resources, on_ray: bool, shared: Mapping[str, str] | None = None
    ) -> None:
        """Tasks use the `shared` folders. Each is under what the user would call it."""
        super().__init__()
        self.resources, self.on_ray = resources, on_ray
        self._shared = shared or {}
        self._checks: list[SharedFile] | None = None
        self._is_this_machine = not is_cluster_given()
        self._engine: LazyEngine | None = None

    def connect(self) -> "list[SharedFile]":
        """Refuse a job that this Ray cannot do. Return what each task must check on its node."""
        from groupcap.runtime import cluster, placement, sharing

        if self._checks is None:
            self.enter_context(cluster.connected())
            placement.check(self.resources)
            self._checks = [
                self.enter_context(sharing.shared_folder(folder, what))
                for what, folder in self._shared.items()
            ]
        return self._checks

    def map(
        self,
        task: Callable[..., Result],
        *arguments: Iterable[Any],
        here: bool = False,
        most: int = sys.maxsize,
    ) -> Generator[Result, None, None]:
        """Like the built-in `map`, with at `most` so many at once. `here` is in this process."""
        if here or not self.on_ray:
            return (each for each in map(task, *arguments))
        from groupcap.runtime.tasks import run_tasks

        return run_tasks(task, zip(*arguments, strict=True), self.resources, self.connect(), most)

    def extract(self, images: ImagesToRead) -> Iterator[pa.Table]:
        """Fetch, decode and encode."""
        if self._is_this_machine:
            converted(images.encoder)  # here, where the user can see its progress
        if not (is_cluster_given() or self._needs_ray(images)):
            if self._engine is None or self._engine.encoder != images.encoder:
                self._engine = LazyEngine(images.encoder, usable_cores())
            return extract_here(images, self._engine)
        from groupcap.runtime.extraction import extract

        self.connect()
        return extract(images, self.resources)

    def _needs_ray(self, images: ImagesToRead) -> bool:
        workers, gpus = self.resources.workers, self.resources.gpus
        may_use_gpu = may_have_gpu() if gpus is None else gpus > 0
        return bool(workers) or may_use_gpu or len(images.table) > sizes.SMALL_JOB_IMAGES
