"""Place the reading and encoding of images: together on each CPU, or CPUs feeding GPUs."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import ray.data
from ray.data.exceptions import ExecutionTimeoutError

from groupcap.encoders.encoder import INT8, RESNET50, Encoder
from groupcap.options import Resources
from groupcap.progress import log
from groupcap.runtime import cluster, internals, placement, waiting
from groupcap.runtime.sharing import SharedFile, require_shared
from groupcap.runtime.threads import tapered
from groupcap.storage.scratch import batched
from groupcap.store import gpu_decoding
from groupcap.store.extract import Claim, Claims, ImagesToRead, LazyEngine, Reader

_BLOCKS_A_JOB = 20_000  # beyond which blocks grow, since the driver handles each one
_USUAL_BLOCK = 32
_RESNET_BLOCK = 96  # it is so quick that Ray's work for each 32 images would cost 3%
_LARGEST_BLOCK = 128  # nothing of a block is committed until all of it is done
_IMAGES_WORTH_A_CORE = 256  # a minute or two of work, which is what a new node takes to start
_CLAIM_SECONDS = 30
_GPU_BATCH = 512
_GPU_CALLS = 3  # one batch is computed, one is copied, and one is gathered

_WHOLE_BLOCKS: dict[str, Any] = {"batch_format": "pyarrow", "batch_size": None}


def extract(images: ImagesToRead, resources: Resources) -> Iterator[pa.Table]:
    """Rows for the store, in any order. The actors and their encoders last until all are done."""
    shared = require_shared(images.local_example, f"the image {images.local_example}")
    if images.encoder.variant == INT8:
        if resources.gpus:
            log.warning("int8 features are made on CPUs; for GPUs, give --speed exact")
    elif gpu_count := placement.count_usable_gpus() if resources.gpus is None else resources.gpus:
        return _on_gpus(images, gpu_count, resources, shared)
    return _on_cpus(images, resources, shared)


def _on_cpus(images: ImagesToRead, resources: Resources, shared: SharedFile) -> Iterator[pa.Table]:
    cores, count = placement.cores_an_actor(resources), len(images.table)
    calls = cores + (1 if shared.path else 2 * cores)  # the spare ones wait for bytes
    worthwhile = -(-count // _IMAGES_WORTH_A_CORE)
    actors = max(1, placement.cores_to_ask(resources, worthwhile) // cores)

    def stages(dataset: ray.data.Dataset, blocks: int) -> ray.data.Dataset:
        pool = placement.cpu_actors(resources, blocks, worthwhile, cores, calls)
        claim = _SharedClaims() if pool["compute"].max_size > 1 else None
        return dataset.map_batches(
            _CpuEncoder,
            fn_constructor_args=[images.reader, claim, cores, shared],
            **_WHOLE_BLOCKS,
            **pool,
        )

    usual = _RESNET_BLOCK if images.encoder.name == RESNET50.name else _USUAL_BLOCK
    rows = min(max(usual, count // _BLOCKS_A_JOB), _LARGEST_BLOCK)
    return stream(tapered(images.blocks(rows), count, 2 * calls * actors), stages)


class _SharedClaims:
    """The job's `Claims`, in an actor. If that is lost, a few copies are encoded needlessly."""

    def __init__(self) -> None:
        self._actor: Any = ray.remote(num_cpus=0, max_restarts=-1)(Claims).remote()

    def __call__(self, files: Sequence[tuple[bytes, int]]) -> list[bool]:
        try:
            return ray.get(self._actor.claim.remote(files), timeout=_CLAIM_SECONDS)
        except (ray.exceptions.RayActorError, ray.exceptions.GetTimeoutError):
            return [True] * len(files)


class _CpuEncoder:
    """Both steps in one process, which saves moving pixels. Some blocks encode as others load."""

    def __init__(self, reader: Reader, claim: Claim | None, cores: int, shared: SharedFile) -> None:
        self._read = partial(_read, read=reader.read, claim=claim or Claims().claim, shared=shared)
        self._engine = LazyEngine(reader.stored.store.encoder, cores)

    def __call__(self, images: pa.Table) -> pa.Table:
        return self._engine.encode(self._read(images))


def _read(
    images: pa.Table, read: Callable[..., pa.Table], claim: Claim, shared: SharedFile
) -> pa.Table:
    shared.check()
    return read(images, claim=claim)


def _on_gpus(
    images: ImagesToRead, count: int, resources: Resources, shared: SharedFile
) -> Iterator[pa.Table]:
    """Reading is most of the work, so it runs as tasks on any node, with or without a GPU."""
    encoder, reader, decodes = images.encoder, images.reader, resources.gpu_decode
    read = partial(gpu_decoding.read, reader=reader) if decodes else reader.read

    def stages(dataset: ray.data.Dataset, blocks: int) -> ray.data.Dataset:
        on_cpus: dict[str, Any] = _WHOLE_BLOCKS | {
            "compute": ray.data.TaskPoolStrategy(size=resources.workers),
            "num_cpus": 0.5,  # a task waits for the network about half of the time
        }
        dataset = dataset.map_batches(
            partial(_read, read=read, claim=_SharedClaims(), shared=shared), **on_cpus
        ).map_batches(
            _GpuEncoder,
            fn_constructor_args=[encoder, decodes],
            batch_format="pyarrow",
            batch_size=_GPU_BATCH,
            **placement.gpu_actors(count, _GPU_CALLS),
        )
        measure = partial(gpu_decoding.measure, side=encoder.side)
        return dataset.map_batches(measure, **on_cpus) if decodes else dataset

    warned: set[str] = set()
    for rows in stream(images.blocks(_LARGEST_BLOCK), stages, waiting.A_CPU | waiting.A_GPU):
        node, problem = rows["node"][0].as_py(), rows["gpu_problem"][0].as_py()
        if problem and node not in warned:
            warned.add(node)
            placement.warn_of_unusable_gpu(node, problem)
        yield rows.drop_columns(["node", "gpu_problem"])


class _GpuEncoder:
    """If its GPU turns out to be unusable, it encodes on the CPU and tells the driver why."""

    def __init__(self, encoder: Encoder, decodes: bool) -> None:
        self._side, self._decodes = encoder.side, decodes
        self._on_gpu = LazyEngine(encoder, _GPU_CALLS, cuda=True)
        self._on_cpu = LazyEngine(encoder, _GPU_CALLS)

    def __call__(self, read: pa.Table) -> pa.Table:
        problem = placement.why_gpu_unusable()
        if self._decodes:
            read = gpu_decoding.decode(read, self._side, None if problem else self._squares)
        rows = (self._on_cpu if problem else self._on_gpu).encode(read)
        rows = rows.append_column("node", pa.repeat(ray.util.get_node_ip_address(), len(rows)))
        return rows.append_column("gpu_problem", pa.repeat(problem or "", len(rows)))

    def _squares(self, files: Sequence[bytes]) -> Iterator[Any]:
        from groupcap.encoders.jpegs import squares

        return squares(files, self._side, "cuda")


# ---- Send tables from the driver through Ray Data and back, without hanging.

_BLOCKS_A_PUT = 4096  # the driver holds these at once; Ray's object store holds or spills the rest

Stages = Callable[[ray.data.Dataset, int], ray.data.Dataset]  # given the number of blocks


def stream(
    tables: Iterable[pa.Table], stages: Stages, needs: waiting.Needs = waiting.A_CPU
) -> Iterator[pa.Table]:
    """Make each table a block, and hand over each block of the result as soon as it is done."""
    waiting.announce(needs)
    # Unlike `from_arrow`, `from_blocks` runs no task, which could wait for a CPU unwatched.
    parts = [(ray.data.from_blocks(some), len(some)) for some in batched(tables, _BLOCKS_A_PUT)]
    first, *others = (part for part, _ in parts)
    dataset = first.union(*others) if others else first
    context = dataset.context
    context.enable_progress_bars = context.print_on_execution_start = log.isEnabledFor(
        logging.DEBUG
    )
    context.raise_original_map_exception = True
    # By default a pool grows only once its actors have queues, and ours may have none.
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 0.9
    context.execution_no_progress_timeout_s = waiting.limit()
    cluster.quieten()
    try:
        yield from filter(len, internals.finished_blocks(stages(dataset, sum(n for _, n in parts))))
    except ExecutionTimeoutError as error:
        raise waiting.gave_up(needs) from error
