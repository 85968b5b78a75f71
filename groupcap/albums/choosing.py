"""Which of an album's sampled photos to encode: a few over its time, and more while in doubt.

The choice follows from the photos alone, and not from what the store happens to hold.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from groupcap.albums import covers, subjects
from groupcap.albums.names import Name
from groupcap.albums.occasions.recognition import recogniser
from groupcap.encoders.encoder import BALANCED, FASTEST
from groupcap.groups import Status

# How many photos each look has. An album that is still in doubt after the last gets no more.
LOOKS = {BALANCED: tuple(6 * 2**n for n in range(11)), FASTEST: (4, 8)}

# The mean difference of two glimpses, out of 255. Photos of one outing differ by 20 or more.
_SAME_VIEW, _SAME_BURST = 6, 18
_BURST_PAUSE = timedelta(seconds=5)
_FLAWED = 0.75
_SURE_OCCASION, _SURE_THEME = 0.7, 0.8  # a score, and a share
_FEWEST_PICTURES = 2 / 3  # of the photos looked at must differ, or they say too little


class Photo(NamedTuple):
    mention: int
    name: str
    taken: datetime | None
    glimpse: np.ndarray
    flaw: float
    content_hash: bytes


class Verdict(NamedTuple):
    subject: subjects.Subject | None
    is_sure: bool


def looks(photos: Sequence[Photo], counts: Sequence[int]) -> list[list[Photo]]:
    """Ever larger sets of them, each holding the last. None has two frames of a burst."""
    shots, found, chosen = _one_of_each_burst(photos), list[list[Photo]](), list[Photo]()
    for count in counts:
        spare = 0 if count == counts[-1] else count // 4  # so few are not worth another look
        if len(shots) <= count + spare:
            return [*found, shots]
        for part in np.array_split(range(len(shots)), count):
            if len(chosen) < count and not _any_chosen(shots, part, chosen):
                chosen.append(min((shots[number] for number in part), key=_preference))
        found.append([*chosen])
    return found


def verdict(row: Mapping[str, Any], features: np.ndarray, name: Name) -> Verdict:
    """On some photos, given as unit `features`. `row` is what the captioner said of them."""
    weights = covers.burst_weights(features @ features.T, np.ones(len(features), bool))
    sighting = recogniser().sight(features, weights, ())
    subject = subjects.best_subject(row, sighting, name)
    if subject is None or 1 / (weights**2).sum() < _FEWEST_PICTURES * len(features):
        return Verdict(subject, False)
    for found in sighting.findings:
        if found.occasion.title == subject.text:  # more photos may name a mere view better
            return Verdict(subject, found.score >= _SURE_OCCASION and not subjects.is_view(found))
    shares = [theme["share"] for theme in subjects.main_themes(row)]
    return Verdict(subject, row["status"] == Status.OK and max(shares, default=0) >= _SURE_THEME)


def is_settled(verdicts: Sequence[Verdict]) -> bool:
    """After these looks: the last is sure, or twice the photos have changed nothing."""
    *earlier, last = verdicts
    return last.is_sure or (bool(earlier) and earlier[-1].subject == last.subject)


def _one_of_each_burst(photos: Sequence[Photo]) -> list[Photo]:
    """In order of time, which for photos with no date is that of their names."""
    bursts: list[list[Photo]] = []
    for photo in sorted(photos, key=lambda each: (each.taken or datetime.max, each.name)):
        burst = next((each for each in reversed(bursts) if _continues(each, photo)), None)
        if burst is None:
            bursts.append(burst := [])
        burst.append(photo)
    return [min(burst, key=lambda p: (round(p.flaw, 2), p.content_hash)) for burst in bursts]


def _continues(burst: list[Photo], photo: Photo) -> bool:
    last = burst[-1]
    is_soon = bool(photo.taken and last.taken and photo.taken - last.taken <= _BURST_PAUSE)
    difference = min(abs(each.glimpse - photo.glimpse).mean() for each in (burst[0], last))
    return bool(difference < (_SAME_BURST if is_soon else _SAME_VIEW))


def _any_chosen(shots: list[Photo], numbers: np.ndarray, chosen: list[Photo]) -> bool:
    return not {each.mention for each in chosen}.isdisjoint(shots[n].mention for n in numbers)


def _preference(photo: Photo) -> tuple[bool, bytes]:
    """By content, so that a new photo seldom displaces one, and an album's copy has the same."""
    return photo.flaw >= _FLAWED, photo.content_hash
