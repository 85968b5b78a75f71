"""Images that the store lacks -> fetch -> decode -> encode -> feature store."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from groupcap.encoders.encoder import find_encoder
from groupcap.inputs.inputs import open_images
from groupcap.inputs.options import ReadOptions
from groupcap.job.images import Images
from groupcap.job.job import open_job
from groupcap.job.reading import read_mentions
from groupcap.photos.policy import MAX_FAILED, ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.runtime.resources import Resources
from groupcap.runtime.workers import is_cluster_given
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.store.speeds import Speed
from groupcap.summaries import EmbedSummary


def embed(
    source: Location,
    *,
    encoder: str = "resnet50",
    exclude: Sequence[str] = (),
    follow_links: bool = False,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    images: Location | None = None,
    speed: str | None = None,
    precision: str | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
    allow_hosts: Sequence[str] = (),
    workers: int | None = None,
    gpus: int | None = None,
) -> EmbedSummary:
    """Put the feature of every image under a folder, or named in a table, into the store."""
    clock = Stopwatch()
    policy = ReadPolicy(max_failed, retry_failed, allow_hosts)
    resources = Resources(workers, gpus, precision)
    feature_store = Speed(speed, precision).store(store, find_encoder(encoder))
    reading = ReadOptions.checked(images, columns, encoding, exclude, follow_links)
    found = open_images(source, reading)
    # A local store need not be shared with a cluster, as long as only this process uses it.
    stays_here = not files.is_s3(feature_store.root) and is_cluster_given()
    with open_job(0 if stays_here else found.size, feature_store, resources) as job:
        stored = Images(job, read_mentions(job, found), feature_store, policy)
        stored.embed_missing()
        return EmbedSummary(
            **asdict(stored.counts()),
            store=feature_store.uri,
            failure_examples=stored.failure_examples(),
            seconds=clock.seconds(),
        )
