"""Count a burst once: photos that are nearly the same picture become one shot."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.lexicon.scoring import Scores

_MOST_PHOTOS = 128  # of a group; comparing more costs much, and changes little
LEFT_OUT = -1
SAME_PICTURE = 0.96  # the cosine at which two photos count as one shot


class Shots(NamedTuple):
    features: Scores  # (shots, width): the mean of each shot's photos, at length one
    of_photo: NDArray[np.intp]  # (photos,): the shot that each photo is part of, or LEFT_OUT


def shots_of(photos: Scores, same_picture: float = SAME_PICTURE) -> Shots:
    """Join photos whose cosine reaches `same_picture`, and chains of them, in any order."""
    if len(photos) <= _MOST_PHOTOS:
        return _joined(photos, same_picture)
    # The low digits of a feature are as good as random, and the same wherever the photo is listed.
    sample = np.argsort(photos.sum(1) * 1e4 % 1)[:_MOST_PHOTOS]
    of_photo = np.full(len(photos), LEFT_OUT)
    features, of_photo[sample] = _joined(photos[sample], same_picture)
    return Shots(features, of_photo)


def _joined(photos: Scores, same_picture: float) -> Shots:
    linked = (photos @ photos.T >= same_picture) | np.eye(len(photos), dtype=bool)
    first = np.arange(len(photos))  # of the photos that each is known to be joined to
    while ((joined := np.where(linked, first, len(photos)).min(1)) != first).any():
        first = joined
    firsts, of_photo = np.unique(first, return_inverse=True)
    if len(firsts) == len(photos):
        return Shots(photos, of_photo)
    sums = (firsts[:, None] == first) @ photos
    return Shots(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9), of_photo)
