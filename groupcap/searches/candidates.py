"""What photos can add to a query, and each result's chance of fitting each addition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from groupcap.captioners.english import listed
from groupcap.captioners.lexicon.captioner import LexiconCaptioner
from groupcap.captioners.lexicon.entries import Noun
from groupcap.captioners.lexicon.topics import NONE, PEOPLE
from groupcap.captioners.wording import Phrase, extend
from groupcap.searches import attributes
from groupcap.searches.additions import Addition, Query
from groupcap.searches.intents import Floats

_SCALE = 110  # from a cosine to a logit
_SHOWN = 0.04  # the cosine that a query's noun must have with most results, to be what it means
_BY_SIGHT = 0.5  # the cost of what a photo may be misread to show
_SHOPPING = ("shoes", "bag", "jewelry", "furniture", "clothing", "product")
# A query with one of these is not English, whatever its last word: "rote sneaker".
_FOREIGN = listed("""de del la le les el los las para pour con avec und mit für der die das di da
    per voor damen herren kinder femme homme mujer hombre donna uomo dames heren rot rote roter
    rotes schwarz schwarze weiße weisse blaue grüne rouge noir noire blanc blanche bleu rojo roja
    negro negra blanco blanca azul rosso nero bianco zwarte witte""")


class Alternatives(NamedTuple):
    """Candidates that exclude each other, such as the colours."""

    candidates: Sequence[Addition | None]
    vectors: Floats  # (labels, width)
    members: Floats | None = None  # (labels, candidates), unless each label is one candidate's

    def chances(self, photos: Floats) -> Iterator[tuple[Addition, Floats]]:
        logits = _SCALE * photos @ self.vectors.T
        odds = np.exp(logits - logits.max(1, keepdims=True))
        chances = odds / odds.sum(1, keepdims=True)
        chances = chances if self.members is None else chances @ self.members
        for column in np.flatnonzero(chances.max(0) >= 0.5).tolist():
            if column < len(self.candidates) and (candidate := self.candidates[column]):
                yield candidate, chances[:, column]


@dataclass(frozen=True)
class _Meaning:
    """One thing that a query's noun may mean."""

    vector: Floats
    choices: Sequence[Alternatives]


class Vocabulary:
    """The lexicon's words and the shopping attributes. All of them are English."""

    def __init__(self, lexicon: LexiconCaptioner) -> None:
        self._topics, self._tables = lexicon.phraser.topics, lexicon.phraser.written.tables
        self._vector = lexicon.phraser.vector
        self._tiers = {label.topic: label.tier for label in reversed(self._topics.labels)}
        self._children = defaultdict(list)
        for number, topic in enumerate(self._topics.topics):
            self._children[topic.parent].append(number)
        self._meanings = lru_cache(256)(self._meanings_of)
        self._narrower = lru_cache(256)(self._narrower_than)

    def candidates(self, query: str, photos: Floats) -> list[tuple[Addition, Floats]] | None:
        """None unless the query is English for what the results show. "Hose" may be German."""
        if not query.isascii() or not _FOREIGN.isdisjoint(query.split()):
            return None
        if not len(photos):
            return [] if self._meanings(query) else None
        shown = [(float(np.median(photos @ each.vector)), each) for each in self._meanings(query)]
        evidence, meaning = max(shown, key=lambda pair: pair[0], default=(0, None))
        if meaning is None or evidence < _SHOWN:
            return None
        return [pair for choice in meaning.choices for pair in choice.chances(photos)]

    def _meanings_of(self, query: str) -> list[_Meaning]:
        _, thing, rest = Query.of(query)
        query, whole = " ".join(thing), " ".join([*thing, *rest])
        named = self._tables.named_by(query)
        subject = None if named is None else self._tables.subjects[named]
        called, found = self._topics.called(query)[:3], []
        noun = attributes.noun_for(thing[-1])
        for number in called:
            topic = self._topics[number]
            own = topic.written or Noun(topic.text, topic.example, "usual", topic.kind.like)
            found.append(self._meaning(whole, noun, own, self._narrower(query, number)))
        if subject and not any(self._topics[n].written for n in called):
            found.append(self._meaning(whole, noun, subject, []))
        if noun:
            choices = found[0].choices if found else _attributes(noun)
            vectors = attributes.embeddings().unit(
                [noun, *(kinds := attributes.narrower_than(noun))]
            )
            if kinds:
                names = [_seen("noun", kind, noun=kind) for kind in kinds]
                choices = [*_attributes(noun), Alternatives(names, vectors[1:])]
                found.clear()
            found.append(_Meaning(vectors[0], choices))
        return found

    def _meaning(
        self, query: str, noun: str | None, subject: Noun, narrower: list[Alternatives]
    ) -> _Meaning:
        noun = noun or next((kind for kind in _SHOPPING if kind in subject.like), None)
        added = _attributes(noun) if noun else self._modifiers(query, subject)
        return _Meaning(self._unit([subject.example])[0], [*added, *narrower])

    def _modifiers(self, query: str, subject: Noun) -> list[Alternatives]:
        """For what is not shopped for, the lexicon's own: "dog in snow"."""
        by_facet = defaultdict(list)
        for number in np.flatnonzero(self._tables.modifiers_of(subject)):
            if (modifier := self._tables.modifiers[number]).place != "instead":
                by_facet[modifier.facet, modifier.noun].append(modifier)
        choices = []
        for (kind, noun), modifiers in by_facet.items():
            candidates = []
            for modifier in modifiers:
                text = modifier.text_for(subject)
                before, after = (text, "") if modifier.place == "before" else ("", text)
                is_new = extend(query, Phrase(before, query, after)) is not None
                own = attributes.kind_of(text) or kind
                candidates.append(_seen(own, text, before=before, after=after) if is_new else None)
            choices.append(
                Alternatives(candidates, self._unit([*(m.example for m in modifiers), noun]))
            )
        return choices

    def _narrower_than(self, query: str, top: int) -> list[Alternatives]:
        """The everyday names below the query's: "beagle" for "dog". Never another name for it."""
        below, waiting = [], list(self._children[top])
        while waiting and top not in (PEOPLE, NONE):
            below.append(waiting.pop())
            waiting += self._children[below[-1]]
        named = [n for n in below if self._tiers.get(n) in ("everyday", "common", "usual", "own")]
        if not named:
            return []
        length = min(len(self._topics[top].text.split()), len(query.split()))
        is_plural = query.endswith("s") and not self._topics[top].text.endswith("s")
        candidates = [
            _seen("noun", each.text, noun=(is_plural and each.plural) or each.text, replaces=length)
            for each in map(self._topics.__getitem__, named)
        ]
        labels = [*named, top]
        members = np.array([np.isin(named, self._topics.lineage(n)) for n in labels], float)
        return [
            Alternatives(candidates, self._unit([self._topics[n].example for n in labels]), members)
        ]

    def _unit(self, texts: Sequence[str]) -> Floats:
        vectors = np.array([self._vector(text) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@cache
def _attributes(noun: str) -> list[Alternatives]:
    return [
        Alternatives(
            [_seen(facet.name, value, before=value) for value in facet.values],
            attributes.embeddings().unit(facet.texts),
        )
        for facet in attributes.facets_by_noun()[noun]
    ]


def _seen(kind: str, value: str, **words: Any) -> Addition:
    """Photos show colours best."""
    facet = "category" if kind == "noun" else kind, value
    return Addition(kind, facet, **words, cost=0 if kind == "colour" else _BY_SIGHT)
