"""Put a group's themes into words: a name with its modifiers, two names, or a written phrase."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from groupcap.captioners.english import COLOURS
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.lexicon.entries import Noun
from groupcap.captioners.lexicon.naming import Naming
from groupcap.captioners.lexicon.pairs import Offer
from groupcap.captioners.lexicon.scoring import Scores
from groupcap.captioners.lexicon.themes import Findings, Found
from groupcap.captioners.lexicon.topics import PEOPLE, Topics
from groupcap.captioners.lexicon.written import Sides, WrittenCaptioner
from groupcap.captioners.wording import Phrase, content

_ALL = slice(None)


class Part(NamedTuple):
    """One subject of a caption."""

    text: str
    topic: int
    example: str  # what is embedded for it
    shots: slice | np.ndarray  # those that it is said of
    is_person: bool = False
    is_name: bool = False


class Claim(NamedTuple):
    """A possible caption."""

    phrase: Phrase
    subjects: Sequence[Part]
    modifiers: Sequence[int]  # their numbers in the tables
    vector: Scores  # a photo's product with it says how well the photo shows the caption


@dataclass
class Phraser:
    written: WrittenCaptioner
    topics: Topics
    embeddings: Embeddings
    naming: Naming

    def core(self, findings: Findings, query: str | None) -> slice | np.ndarray:
        """The shots to make a phrase from: those that show the subject, without the strays."""
        if query or not findings.subjects:
            return _ALL
        found = findings.subjects[0]
        is_stray = found.chances < self.naming.stray
        if len(findings.subjects) == 1 and is_stray.sum() < self.naming.least_strays:
            return _ALL
        return ~is_stray

    def claims(
        self, findings: Findings, sides: Sides, references: Scores, query: str | None
    ) -> Iterator[Claim]:
        """The possible captions, the best first."""
        seen = set()
        for claim in self._claims(findings, sides, references, query):
            if (text := claim.phrase.text) not in seen:
                seen.add(text)
                yield claim

    def name(self, found: Found) -> str:
        topic = self.topics[found.topic]
        return topic.plural if topic.plural and found.shown.sum() > 1 else topic.text

    def vector(self, example: str) -> Scores:
        row = self.embeddings.rows[example].astype(np.float64)
        return row * (100 / np.sqrt(row @ row))

    def _claims(
        self, findings: Findings, sides: Sides, references: Scores, query: str | None
    ) -> Iterator[Claim]:
        core = self.core(findings, query)
        lead = self._lead(findings, sides, references)
        if lead <= self.written.scoring.news:  # the references are alike, so the people stay
            sides = self.written.seen_at(sides, self.topics[findings.subjects[0].topic].text)
        offers = self.written.offers(sides, query)
        first = next(offers)
        if findings.may_be_people and not query:
            offers = filter(self._is_harmless, chain([first], offers))
            first = next(offers, first)
        offers = chain([first], offers)
        written = (self._written(offer, core) for offer in offers)
        is_written_query = query and self.written.tables.named_by(query) is not None
        if not findings.subjects or first.subject.tier == "own" or is_written_query:
            yield from written
            return
        if len(findings.subjects) == 2 and not query and (both := self._both(*findings.subjects)):
            yield both
        found = findings.subjects[0]
        if query and (asked := self._asked_for(query, found)):
            yield from self._named(asked, sides, 0, core)
            return
        if self._needs_name(found, first, lead):
            named = self._named(found, sides, lead, core)
            yield next(named)
            yield from self._general(found, core)
            yield from named
        yield from written

    def _lead(self, findings: Findings, sides: Sides, references: Scores) -> float:
        """The targets' evidence for what was found, minus the references'."""
        if not findings.subjects or not len(references):
            return np.inf
        vector = self.vector(self.topics[findings.subjects[0].topic].example)
        return float((sides.targets.mean(0) - references.mean(0)) @ vector)

    def _asked_for(self, query: str, found: Found) -> Found | None:
        """The query's own name for what was found, so that "hound" is not "hound beagles"."""
        root = self.topics.lineage(found.topic)[-1]
        for number in self.topics.called(query):
            asked = found._replace(topic=number)
            is_barred = self.written.barred.count(self.name(asked))
            if self.topics.lineage(number)[-1] == root and not is_barred:
                return asked
        return None

    def _is_harmless(self, offer: Offer) -> bool:
        topic = self.topics[self.topics.of_subject[offer.subject.text]]
        return offer.subject.tier == "own" or not topic.kind.never_of_people

    def _needs_name(self, found: Found, offer: Offer, lead: float) -> bool:
        """Whether the topic's own name is a better subject than the best written phrase has."""
        topic, theirs = self.topics[found.topic], self.topics.of_subject[offer.subject.text]
        if found.topic == PEOPLE or found.topic in self.topics.lineage(theirs):
            return False  # the phrase is about this topic already
        is_said = content(topic.text) <= content(offer.phrase.text)
        if is_said and offer.phrase.subject == offer.subject.text:
            return False  # "boy on trampoline"
        if lead >= self.naming.telling_lead:
            return True
        is_rival = theirs not in (PEOPLE, *self.topics.lineage(found.topic))
        return is_rival and found.share >= self.naming.sure_share

    def _named(
        self, found: Found, sides: Sides, lead: float, core: slice | np.ndarray
    ) -> Iterator[Claim]:
        topic, text = self.topics[found.topic], self.name(found)
        like = (*topic.written.like, topic.text) if topic.written else topic.kind.like
        subject = Noun(text, topic.example, "name", like, plural=text == topic.plural)
        part = Part(text, found.topic, topic.example, core, is_name=True)
        has_colour = not COLOURS.isdisjoint(text.replace("-", " ").split())
        vector, cost = self.vector(topic.example), self.naming.modifier_cost
        for offer in self.written.offers_for(sides, subject, vector, lead, cost):
            if not (has_colour and offer.phrase.before):
                yield Claim(offer.phrase, [part], offer.modifiers, offer.vector)

    def _general(self, found: Found, core: slice | np.ndarray) -> Iterator[Claim]:
        """The topic above this one, as an alternative."""
        for above in self.topics.lineage(found.topic)[1:2]:
            example, text = self.topics[above].example, self.name(found._replace(topic=above))
            part = Part(text, above, example, core, is_name=True)
            yield Claim(Phrase("", text), [part], [], self.vector(example))

    def _both(self, *subjects: Found) -> Claim | None:
        parts = [
            Part(self.name(it), it.topic, self.topics[it.topic].example, it.shown, is_name=True)
            for it in subjects
        ]
        phrase = Phrase("", " and ".join(part.text for part in parts))
        if self.written.barred.count(phrase.text):
            return None
        return Claim(phrase, parts, [], self.vector(parts[0].example))

    def _written(self, offer: Offer, core: slice | np.ndarray) -> Claim:
        subject = offer.subject
        part = Part(
            subject.text,
            self.topics.of_subject[subject.text],
            subject.example,
            core,
            self.topics.is_person(subject),
        )
        return Claim(offer.phrase, [part], offer.modifiers, offer.vector)
