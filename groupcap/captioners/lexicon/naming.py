"""The constants by which subjects are named, and bursts counted once."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.lexicon.scoring import Scores

# ---- Count a burst once: photos that are nearly the same picture become one shot.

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


# ---- The constants that decide what a group is called. docs/lexicon.md says how they were fitted.
#
# Costs, margins and leads are in evidence, which is a cosine times 100. Shares are of the shots.


@dataclass(frozen=True)
class Naming:
    same_picture: float = SAME_PICTURE
    same_photo: float = 0.98  # and at which a reference is a copy of a target

    # Recognising a shot
    label_cost: dict[str, float] = field(
        default_factory=lambda: {
            **{"own": -1.0, "common": -1.0, "usual": -0.5, "rare": 0.0},  # written subjects
            **{"everyday": 0.0, "uncommon": 1.5, "obscure": 2.8},  # names
            **{"phrase": 1.2, "blank": 0.0},
        }
    )
    person_margin: float = 1.0  # by which a creature, plant or food must beat every person

    # Finding a group's themes
    alone: float = 0.05  # the support that a topic has when no other shot shows it
    truth: float = 5.0  # what any true topic is worth, besides how much it tells
    most_told: float = 7.8  # a topic tells the logarithm of its rarity, up to this,
    step: float = 1.0  # or up to this much more than its parent
    least_share: float = 0.4  # for a topic to be the subject
    least_half: float = 0.25  # for it to be one of two
    least_pair: float = 0.75  # for the two together
    pair_cost: float = 1.0
    same_thing: float = 0.9  # two topics are one thing if their shots' means have this cosine

    # Wording
    stray: float = 0.1  # a shot with less chance of the subject is a stray
    least_strays: int = 2  # a lone one stays, since it is often the subject misread
    telling_lead: float = 2.0  # of the targets over the references, for a name to be news
    sure_share: float = 0.6  # for a name that is no news to displace a rival subject
    modifier_cost: float = 1.0  # what a modifier costs more when it goes with a name

    low_confidence: float = 0.65
