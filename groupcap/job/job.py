"""What every stage needs: workers to run its tasks, and a folder for what it passes on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from groupcap import sizes
from groupcap.options import Resources
from groupcap.runtime.workers import Workers, is_cluster_given
from groupcap.storage.sorted_tables import WorkFolder, local_work_folder, shared_work_folder
from groupcap.store.table import FeatureStore


@dataclass(frozen=True)
class Job:
    workers: Workers
    work: WorkFolder
    is_on_cluster: bool = False  # its tasks may run on other machines


@contextmanager
def open_job(
    rows: int, store: FeatureStore, resources: Resources, output: str | None = None
) -> Iterator[Job]:
    """For an input of about that many rows. `output` is a folder that the caller has locked."""
    on_cluster = _is_for_cluster(rows)
    shared = {"the feature store": store.root} | ({"the output": output} if output else {})
    with (
        open_work_folder(rows, store, output) as work,
        Workers(resources, rows > sizes.SMALL_JOB_ROWS, shared if on_cluster else None) as workers,
    ):
        yield Job(workers, work, on_cluster)


@contextmanager
def open_small_job(resources: Resources = Resources()) -> Iterator[Job]:  # noqa: B008 (immutable)
    """Its stages run in this process. Only embedding uses Ray."""
    with local_work_folder() as work, Workers(resources, on_ray=False) as workers:
        yield Job(workers, work)


def open_work_folder(
    rows: int, store: FeatureStore, output: str | None = None
) -> AbstractContextManager[WorkFolder]:
    """On a cluster it lies beside the store, which every node can reach. Otherwise, in TMPDIR."""
    if _is_for_cluster(rows):
        return shared_work_folder(f"{store.root}/_work", output)
    return local_work_folder()


def _is_for_cluster(rows: int) -> bool:
    return rows > sizes.SMALL_JOB_ROWS and is_cluster_given()
