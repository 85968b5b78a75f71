"""Images that the store lacks -> fetch -> decode -> encode -> feature store."""

from dataclasses import asdict

from groupcap.commands import takes
from groupcap.encoders.encoder import find_encoder
from groupcap.inputs.inputs import open_images
from groupcap.inputs.options import ReadOptions
from groupcap.job.images import Images
from groupcap.job.job import open_job
from groupcap.job.reading import read_mentions
from groupcap.options import EmbedOptions, Resources
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.runtime.workers import is_cluster_given
from groupcap.storage import files
from groupcap.store.speeds import store_for
from groupcap.summaries import EmbedSummary


@takes(EmbedOptions)
def embed(options: EmbedOptions) -> EmbedSummary:
    """Put the feature of every image under a folder, or named in a table, into the store."""
    clock = Stopwatch()
    policy = ReadPolicy.of(options)
    feature_store = store_for(find_encoder(options.encoder), options.speed, options.store)
    found = open_images(options.source, ReadOptions.of(options))
    # A local store need not be shared with a cluster, as long as only this process uses it.
    stays_here = not files.is_s3(feature_store.root) and is_cluster_given()
    with open_job(0 if stays_here else found.size, feature_store, Resources.of(options)) as job:
        stored = Images(job, read_mentions(job, found), feature_store, policy)
        stored.embed_missing()
        return EmbedSummary(
            **asdict(stored.counts()),
            store=feature_store.uri,
            failure_examples=stored.failure_examples(),
            seconds=clock.seconds(),
        )
