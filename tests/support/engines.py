"""The real encoders, but each is loaded once in this process and encodes a picture once."""

import hashlib
from functools import cache

import numpy as np

from groupcap.encoders.engines import load_engine


@cache
def remembering_engine(encoder, *, cuda):
    """Tests use each picture many times, under other names and tags and in other stores."""
    engine, features = load_engine(encoder, cuda=cuda), {}

    def feature(picture):
        if (key := hashlib.sha256(picture.tobytes()).digest()) not in features:
            features[key] = engine(picture[None])[0]
        return features[key]

    return lambda pixels: np.stack([feature(picture) for picture in pixels])
