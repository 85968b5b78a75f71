"""Images that the store lacks -> fetch -> decode -> encode -> feature store."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import ray.data

from groupcap.features.census import Census
from groupcap.features.encoders import Encoder, find_encoder
from groupcap.features.engines import Engine, load_engine
from groupcap.features.extract import encode_pixels, read_pixels
from groupcap.features.store import FeatureStore
from groupcap.features.writer import MAX_FAILED, FailurePolicy, StoreWriter
from groupcap.images.address import image_table
from groupcap.pipelines import cluster
from groupcap.progress import Progress
from groupcap.sources.inputs import read_images
from groupcap.storage.files import Location
from groupcap.storage.scratch import Scratch, batched, open_scratch
from groupcap.summaries import EmbedSummary, ImageCounts

_CPU_BATCH = 32  # about a second and a half of work, so that actors finish together
_GPU_BATCH = 512
_MOST_BLOCKS = 20_000  # the driver tracks each one; larger jobs get larger blocks


def embed(
    source: Location,
    *,
    encoder: str = "resnet50",
    images: Location | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
) -> EmbedSummary:
    """Put the feature of every image under a folder, or named in a table, into the store."""
    started = time.monotonic()
    policy = FailurePolicy(max_failed, retry_failed)
    feature_store = FeatureStore(store, find_encoder(encoder))
    tables = map(image_table, batched(read_images(source, images)))
    with open_scratch() as scratch:
        counts, census = embed_missing(tables, feature_store, scratch, policy)
        examples = next(batched(census.failures(), 5), [])
    return EmbedSummary(
        **asdict(counts),
        store=feature_store.uri,
        failure_examples=examples,
        seconds=round(time.monotonic() - started, 1),
    )


def embed_missing(
    images: Iterable[pa.Table], store: FeatureStore, scratch: Scratch, policy: FailurePolicy
) -> tuple[ImageCounts, Census]:
    """The first step of every job. With nothing to embed, it needs neither Ray nor the encoder."""
    census = Census(images, store, scratch, policy.retry_failed)
    cached = census.count_stored()
    if due := census.count_due():
        writer = StoreWriter(store, policy.max_failed)
        with cluster.connected(), Progress("embedding", due, "images") as progress:
            local = census.local_example()
            cluster.require_shared(local, f"the image {local}")
            for rows in _extract(census, due, store.encoder):
                writer.add(rows)
                progress.advance(len(rows))
        writer.finish()
        store.tidy()
        census.refresh()
    stored = census.count_stored()
    counts = ImageCounts(
        images=census.images,
        embedded=stored - cached,
        cached=cached,
        failed=census.images - stored,
        failures=census.failures_by_reason(),
    )
    return counts, census


def _extract(census: Census, count: int, encoder: Encoder) -> Iterator[pa.Table]:
    rows = max(_CPU_BATCH, math.ceil(count / _MOST_BLOCKS))
    dataset = cluster.from_tables(census.due(rows))
    arrow: dict[str, Any] = {"batch_format": "pyarrow", "batch_size": _CPU_BATCH}
    if gpus := cluster.gpus():
        # Reading is most of the work, so it runs as tasks on every core of the cluster.
        dataset = dataset.map_batches(partial(read_pixels, encoder=encoder), num_cpus=0.75, **arrow)
        dataset = dataset.map_batches(
            _GpuEncoder,
            fn_constructor_args=[encoder],
            batch_format="pyarrow",
            batch_size=_GPU_BATCH,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=gpus),
            num_gpus=1,
            num_cpus=0,
        )
    else:
        calls = 2 if census.local_example() else 4  # the others wait for the network
        pool = cluster.cpu_actors(
            math.ceil(count / rows),
            max_concurrent_calls_per_actor=calls,
            max_tasks_in_flight_per_actor=calls,
            enable_true_multi_threading=True,
        )
        dataset = dataset.map_batches(_CpuEncoder, fn_constructor_args=[encoder], **arrow, **pool)
    return cluster.stream(dataset)


@dataclass
class _GpuEncoder:
    encoder: Encoder

    @cached_property  # on first use: an error in a constructor would only restart the actor
    def engine(self) -> Engine:
        return load_engine(self.encoder, cuda=True)

    def __call__(self, read: pa.Table) -> pa.Table:
        return encode_pixels(read, self.encoder, self.engine)


class _CpuEncoder:
    """Both steps in one process, which saves moving pixels. One batch encodes while others load."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._turn = threading.Lock()

    @cached_property
    def engine(self) -> Engine:
        return load_engine(self.encoder, cuda=False)

    def __call__(self, images: pa.Table) -> pa.Table:
        read = read_pixels(images, self.encoder)
        with self._turn:
            return encode_pixels(read, self.encoder, lambda pixels: self.engine(pixels))
