"""The refinements that a query could have, and each result's chance of fitting each."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.english import COLOURS, DETERMINERS, listed
from groupcap.captioners.lexicon.captioner import LexiconCaptioner
from groupcap.captioners.lexicon.entries import Noun
from groupcap.captioners.lexicon.topics import NONE, PEOPLE
from groupcap.captioners.wording import Phrase, content, extend
from groupcap.searches import attributes

Floats = NDArray[np.float64]

_SCALE = 110  # from a cosine to a logit
_SHOWN = 0.04  # the cosine that a query's noun must have with most results, to be what it means
_SHOPPING = ("shoes", "bag", "jewelry", "furniture", "clothing", "product")
LEADING = DETERMINERS | listed("""buy shop cheap best new used discount pair set of men mens women
    womens ladies kids childrens boys girls baby unisex""")
# A query with one of these is not English, whatever its last word: "rote sneaker".
_FOREIGN = listed("""de del la le les el los las para pour con avec und mit für der die das di da
    per voor damen herren kinder femme homme mujer hombre donna uomo dames heren rot rote roter
    rotes schwarz schwarze weiße weisse blaue grüne rouge noir noire blanc blanche bleu rojo roja
    negro negra blanco blanca azul rosso nero bianco zwarte witte""")


class Addition(NamedTuple):
    """Words before and after the query's, or a narrower noun in place of its last `replaces`."""

    before: str = ""
    after: str = ""
    noun: str = ""
    replaces: int = 0
    is_preferred: bool = False  # as a colour is, or a word of the catalogue

    def text(self, query: str) -> str:
        words = query.split()
        if self.noun:
            words[len(words) - self.replaces :] = [self.noun]
        lead = _leading(words)
        return " ".join(filter(None, [*words[:lead], self.before, *words[lead:], self.after]))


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

    def candidates(self, query: str, photos: Floats) -> list[tuple[Addition, Floats]] | None:
        """None unless the query is English for what the results show. "Hose" may be German."""
        if not query.isascii() or not _FOREIGN.isdisjoint(query.split()):
            return None
        shown = [(float(np.median(photos @ each.vector)), each) for each in self._meanings(query)]
        evidence, meaning = max(shown, key=lambda pair: pair[0], default=(0, None))
        if meaning is None or evidence < _SHOWN:
            return None
        return [pair for choice in meaning.choices for pair in choice.chances(photos)]

    def _meanings_of(self, query: str) -> list[_Meaning]:
        is_whole, query = query.endswith(core := _core(query)), core
        head = Phrase.split(query)._replace(after="").text
        named = self._tables.named_by(query)
        subject = None if named is None else self._tables.subjects[named]
        called, found = self._topics.called(query)[:3], []
        noun = attributes.noun_for(head.rpartition(" ")[2])
        may_be_narrowed = is_whole and head == query
        for number in called:
            topic = self._topics[number]
            own = topic.written or Noun(topic.text, topic.example, "usual", topic.kind.like)
            narrower = self._narrower(query, number) if may_be_narrowed else []
            found.append(self._meaning(query, noun, own, narrower))
        if subject and not any(self._topics[n].written for n in called):
            found.append(self._meaning(query, noun, subject, []))
        if noun:
            choices = found[0].choices if found else _attributes(query, noun)
            vectors = attributes.embeddings().unit(
                [noun, *(kinds := attributes.narrower_than(noun))]
            )
            if kinds and may_be_narrowed:
                names = [Addition(noun=kind, replaces=1, is_preferred=True) for kind in kinds]
                choices = [*_attributes(query, noun), Alternatives(names, vectors[1:])]
                found.clear()
            found.append(_Meaning(vectors[0], choices))
        return found

    def _meaning(
        self, query: str, noun: str | None, subject: Noun, narrower: list[Alternatives]
    ) -> _Meaning:
        noun = noun or next((kind for kind in _SHOPPING if kind in subject.like), None)
        added = _attributes(query, noun) if noun else self._modifiers(query, subject)
        return _Meaning(self._unit([subject.example])[0], [*added, *narrower])

    def _modifiers(self, query: str, subject: Noun) -> list[Alternatives]:
        """For what is not shopped for, the lexicon's own: "dog in snow"."""
        by_facet = defaultdict(list)
        for number in np.flatnonzero(self._tables.modifiers_of(subject)):
            if (modifier := self._tables.modifiers[number]).place != "instead":
                by_facet[modifier.facet, modifier.noun].append(modifier)
        choices = []
        for (_, noun), modifiers in by_facet.items():
            candidates = []
            for modifier in modifiers:
                text = modifier.text_for(subject)
                before, after = (text, "") if modifier.place == "before" else ("", text)
                is_new = extend(query, Phrase(before, query, after)) is not None
                candidates.append(Addition(before, after, is_preferred=True) if is_new else None)
            choices.append(
                Alternatives(candidates, self._unit([*(m.example for m in modifiers), noun]))
            )
        return choices

    def _narrower(self, query: str, top: int) -> list[Alternatives]:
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
            Addition(noun=(is_plural and topic.plural) or topic.text, replaces=length)
            for topic in map(self._topics.__getitem__, named)
        ]
        labels = [*named, top]
        members = np.array([np.isin(named, self._topics.lineage(n)) for n in labels], float)
        return [
            Alternatives(candidates, self._unit([self._topics[n].example for n in labels]), members)
        ]

    def _unit(self, texts: Sequence[str]) -> Floats:
        vectors = np.array([self._vector(text) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _core(query: str) -> str:
    """Without what is said before and after the thing: "pair of socks size 10" is "socks"."""
    words = re.sub(r" size \S+$", "", query).split()
    return " ".join(words[_leading(words) :])


def _leading(words: Sequence[str]) -> int:
    """How many words stay in front of an attribute, as in "cheap men's black shoes"."""
    plain = (re.sub(r"\W", "", word.lower()) for word in words[:-1])
    return len(list(takewhile(LEADING.__contains__, plain)))


def _attributes(query: str, noun: str) -> list[Alternatives]:
    """A facet that the query has settled is left out: "red dress" gets no second colour."""
    choices = []
    for facet in attributes.facets_by_noun()[noun]:
        is_colour = facet.name == "color"
        is_settled = any(content(value) <= content(query) for value in facet.values)
        if not is_settled and not (is_colour and COLOURS & {*query.split()}):
            candidates = [Addition(value, is_preferred=is_colour) for value in facet.values]
            choices.append(Alternatives(candidates, attributes.embeddings().unit(facet.texts)))
    return choices
