"""Find what a group's photos show together, as specifically as the evidence allows.

A topic is worth its share of the photos times how much it tells, which is more for "beagle" than
for "dog". So a general topic wins when the photos are divided among the particular ones below it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.lexicon.naming import Naming
from groupcap.captioners.lexicon.scoring import Scores
from groupcap.captioners.lexicon.topics import BLANK, NONE, PEOPLE, Topics

# ---- What each photo shows, as chances over all the labels. Shapes: P photos, L labels, K kept.

_KEPT = 24  # labels for each photo; the rest have too little chance to matter
_AT_A_TIME = 256  # photos; this bounds the memory
# Features are rounded to whole numbers at this length. Their products with the embeddings' bytes
# then stay under 2**24, where single precision is exact, so no result depends on its batch.
_LENGTH = 4096


class Sightings(NamedTuple):
    topics: NDArray[np.intp]  # (P, K): of each photo's likeliest labels
    chances: Scores  # (P, K); a row adds up to one
    best: Scores  # (P,): the evidence for the likeliest

    def of(self, photos: slice | np.ndarray) -> "Sightings":
        return Sightings(self.topics[photos], self.chances[photos], self.best[photos])


class Recogniser:
    def __init__(self, topics: Topics, embeddings: Embeddings, naming: Naming) -> None:
        cheapest = sorted(topics.labels, key=lambda label: -naming.label_cost[label.tier])
        by_example = {label.example: label for label in cheapest}  # a text counts once
        labels = sorted(by_example.values(), key=lambda label: not label.is_person)
        self._people = sum(label.is_person for label in labels)  # these come first
        self._rows = np.stack([embeddings.rows[each.example] for each in labels]).astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", self._rows, self._rows))
        self._scales = (100 / _LENGTH) / lengths
        self._costs = np.array([naming.label_cost[each.tier] for each in labels], np.float32)
        self._topics = np.array([each.topic for each in labels])
        self._insults = np.array([topics[each.topic].kind.never_of_people for each in labels])
        self._naming = naming
        # Each topic's chance before any photo is seen, apart from those of the topics below it.
        weights = np.exp(-self._costs.astype(np.float64))
        self.priors = np.bincount(self._topics, weights, len(topics.topics)) / weights.sum()

    def recognise(self, photos: Scores) -> Sightings:
        starts = range(0, len(photos), _AT_A_TIME)
        parts = [self._recognise(photos[start : start + _AT_A_TIME]) for start in starts]
        return Sightings(*map(np.concatenate, zip(*parts, strict=True)))

    def _recognise(self, photos: Scores) -> Sightings:
        scores = np.rint(_LENGTH * photos).astype(np.float32) @ self._rows.T  # (P, L)
        scores *= self._scales
        person = scores[:, : self._people].argmax(1)[:, None]
        as_person = np.take_along_axis(scores, person, 1)
        scores -= self._costs
        best = np.argpartition(scores, -_KEPT, axis=1)[:, -_KEPT:]
        best = np.hstack([best, person])  # so that something is left when all else is ruled out
        kept = np.take_along_axis(scores, best, 1).astype(np.float64)
        kept[(best[:, :-1] == person).any(1), -1] = -np.inf
        # A photo gets the name of a creature, plant or food only if it is clearly no person.
        is_doubtful = kept + self._costs[best] < as_person + self._naming.person_margin
        kept[self._insults[best] & is_doubtful] = -np.inf
        top = kept.max(1)
        odds = np.exp(kept - top[:, None])
        return Sightings(self._topics[best], odds / odds.sum(1, keepdims=True), top)


# ---- Find what a group's photos show together, as specifically as the evidence allows.

_MOST = 5
_LEAST_PHOTOS = 1.5  # for one of two subjects
_SHOWN = 0.5  # the chance from which a photo counts as showing a topic


class Found(NamedTuple):
    topic: int
    chances: Scores  # that each photo shows it, given the other photos too
    share: float  # their mean
    shown: NDArray[np.bool_]  # the photos that count as showing it; at least one


class Findings(NamedTuple):
    subjects: list[Found]  # one; two if the group is of two things; none if it is of nothing
    others: list[Found]  # further things that some photos show
    may_be_people: bool  # whether most photos could be of a person and no creature, plant or food


class ThemeFinder:
    def __init__(self, topics: Topics, priors: Scores, naming: Naming, barred: Barred) -> None:
        self._naming = naming
        parents = np.array([topic.parent for topic in topics.topics] + [NONE])
        columns = [np.arange(len(topics.topics))]
        while (above := parents[columns[-1]]).max() != NONE:
            columns.append(above)
        self._lineages = np.stack(columns, 1)  # each topic and its ancestors, padded with NONE
        totals = np.zeros(len(parents))
        np.add.at(totals, self._lineages, priors[:, None])
        told = rarity = -np.log(totals.clip(min=1e-9))
        for _ in columns:  # rare names tell alike, except that each tells more than its parent
            above = np.where(parents == NONE, 0, told[parents] + naming.step)
            told = np.minimum(rarity, np.maximum(naming.most_told, above))
        self._worth = naming.truth + told
        # What lies under a barred name is barred too: no "macaque" where there is no "monkey".
        is_barred = np.array(
            [bool(barred.count(it.text) or barred.count(it.plural)) for it in topics.topics]
            + [False]
        )
        self._worth[:-1][is_barred[self._lineages].any(1)] = 0
        self._worth[[BLANK, NONE]] = 0
        self._pastimes = np.array([topic.is_pastime for topic in topics.topics])
        self._insults = np.array([topic.kind.never_of_people for topic in topics.topics])

    def read(self, shots: Scores, sightings: Sightings) -> Findings:
        topics, chances = self._chances(sightings)
        shares, worth, naming = chances.mean(0), self._worth[topics], self._naming
        values = (shares * worth).round(9)
        apart = self._unrelated(topics)

        def found(column: int) -> Found:
            own = chances[:, column]
            shown = own >= min(_SHOWN, own.max())
            return Found(int(topics[column]), own, float(shares[column]), shown)

        alone = np.where(shares >= naming.least_share, values, 0)
        chosen = [int(alone.argmax())] if alone.max(initial=0) > 0 else []
        is_half = (shares >= naming.least_half) & (chances.sum(0) >= _LEAST_PHOTOS) & (worth > 0)
        is_half &= topics != PEOPLE  # not "people and bouldering"
        # Two names for the same photos are a doubt, not two things.
        is_other = chances.T @ chances < 0.1 * len(chances) * np.minimum.outer(shares, shares)
        pairs = np.add.outer(values, values) * (apart & is_other & np.outer(is_half, is_half))
        pairs[np.add.outer(shares, shares) < naming.least_pair] = 0
        if pairs.max(initial=0) > alone.max(initial=0) + naming.pair_cost:
            both = divmod(int(pairs.argmax()), len(topics))
            one, other = chances[:, both].T @ shots
            if one @ other < naming.same_thing * np.sqrt((one @ one) * (other @ other)):
                chosen = sorted(both, key=lambda column: -shares[column].round(9))
        subjects, others = list(map(found, chosen)), list[Found]()
        is_free = apart[chosen].all(0) & (chances.max(0, initial=0) >= _SHOWN) & (worth > 0)
        while is_free.any() and len(subjects) + len(others) < _MOST:
            others.append(found(column := int(np.where(is_free, values, 0).argmax())))
            is_free &= apart[column]
        shows_other = (sightings.chances * self._insults[sightings.topics]).any(1)
        return Findings(subjects, others, 2 * shows_other.sum() < len(shows_other))

    def chances_of(self, topic: int, sightings: Sightings) -> Scores:
        """Each photo's own chance of showing the topic, or one below it. A sport shows people."""
        shows = (self._lineages[sightings.topics] == topic).any(2)
        if topic == PEOPLE:
            shows |= self._pastimes[sightings.topics]
        return (sightings.chances * shows).sum(1)

    def _chances(self, sightings: Sightings) -> tuple[NDArray[np.intp], Scores]:
        """The topics in question, and each photo's chance of each, given the other photos.

        A photo's chance of a topic includes that of all the topics below it.
        """
        seen, columns = np.unique(sightings.topics, return_inverse=True)
        chances = sightings.chances
        for _ in range(2):  # a photo in doubt leans to what the other photos show
            own = _added_up(chances, columns, len(seen))
            of_others = np.take_along_axis(own.sum(0) - own, columns, 1)
            chances = sightings.chances * (self._naming.alone + of_others)
            chances /= chances.sum(1, keepdims=True)
        topics, above = np.unique(self._lineages[seen], return_inverse=True)
        chances = _added_up(chances.repeat(above.shape[1], 1), above[columns], len(topics))
        matters = (topics != NONE) & (chances.max(0) >= self._naming.least_half)
        return topics[matters], chances[:, matters]

    def _unrelated(self, topics: NDArray[np.intp]) -> NDArray[np.bool_]:
        """For each two topics, whether neither is the other or lies under it."""
        is_under = (self._lineages[topics][:, :, None] == topics).any(1)
        return ~(is_under | is_under.T)


def _added_up(values: Scores, columns: NDArray[np.intp], width: int) -> Scores:
    """A table of `width` columns, in each row of which that row's values are added up by column."""
    cells = columns.reshape(values.shape) + width * np.arange(len(values))[:, None]
    sums = np.bincount(cells.ravel(), values.ravel(), len(values) * width)
    return sums.astype(np.float64, copy=False).reshape(-1, width)
