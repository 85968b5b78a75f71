"""Fill a store as a job does, but in this process and with an encoder that costs nothing."""

from types import SimpleNamespace

import numpy as np
from PIL import Image
from support.samples import encoded

from groupcap.encoders.encoder import RESNET50
from groupcap.job.images import embed_mentions
from groupcap.job.job import open_small_job
from groupcap.photos.address import image_table
from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import Claims, encode_pixels
from groupcap.store.lookup import as_mentions
from groupcap.store.table import FeatureStore


def picture(number):
    """A plain PNG, whose feature is all zeros but for the one at `number`."""
    return encoded(Image.new("L", (8, 8), number), "PNG")


def fill(root, images, encoder=RESNET50, **policy):
    """`pictures` has the number of the picture whose feature each image got, or None."""
    store = FeatureStore(root, encoder)
    policy = ReadPolicy(**{"allow_hosts": ["127.0.0.1", "localhost"]} | policy)

    def engine(pixels):
        return np.arange(encoder.width) == pixels[:, 0, 0, :1]

    read = []

    def extract(images):
        claim = Claims().claim
        read.append(len(images.table))
        for block in images.blocks(16):
            yield encode_pixels(images.reader.read(block, claim), encoder, engine)

    with open_small_job() as job:
        job.workers.extract = extract
        stored = embed_mentions(job, [as_mentions(image_table(images))], store, policy)
        rows = stored.found.read().to_pydict()
        numbers = stored.snapshot.vectors(rows["row"]).argmax(axis=1).tolist()
    found, counts = dict(zip(rows["mention"], numbers, strict=True)), stored.counts()
    return SimpleNamespace(
        pictures=[found.get(number) for number in range(len(images))],
        read=sum(read),
        embedded=counts.embedded,
        failures=counts.failures,
    )
