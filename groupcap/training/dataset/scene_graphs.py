"""Parse captions into scene graphs: things, their attributes, and the relations between them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, cast

from groupcap.captioners import english
from groupcap.training.parser import spacy_model
from groupcap.training.parser.attachment import POSSESSIVE, Relation, read_relations
from groupcap.training.parser.chunks import Attribute, Thing, read_chunks
from groupcap.training.parser.words import Dictionary, Kind, Token, Word, read_words, tokenize

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.pipeline import Lemmatizer

_BATCH_SIZE = 256


@dataclass(frozen=True)
class SceneGraph:
    """What one caption says. `terms` holds the normal forms of all its content words."""

    things: tuple[Thing, ...] = ()
    relations: tuple[Relation, ...] = ()
    terms: frozenset[str] = frozenset()

    @property
    def objects(self) -> frozenset[str]:
        """The normal forms of the head nouns."""
        return frozenset(thing.head.normal for thing in self.things if thing.head.kind is Kind.NOUN)

    @property
    def tuples(self) -> list[list[str]]:
        """Each distinct [object, attribute], then each distinct [subject, relation, object]."""
        pairs = [(thing.name, quality) for thing in self.things for quality in _qualities(thing)]
        triples = [_triple(relation) for relation in self.relations]
        return [list(each) for each in dict.fromkeys([*pairs, *triples])]


def parse_captions(captions: Iterable[str]) -> Iterator[SceneGraph]:
    """One graph a caption, in order. Only a caption's first 200 tokens are read."""
    from spacy.tokens import Doc

    nlp, dictionary = _tagger()
    docs = (Doc(nlp.vocab, words=tokenize(caption)) for caption in captions)
    unused = [name for name in nlp.pipe_names if name not in ("tok2vec", "tagger")]
    for doc in nlp.pipe(docs, batch_size=_BATCH_SIZE, disable=unused):
        yield _graph(read_words([Token(token.text, token.tag_) for token in doc], dictionary))


@cache
def _tagger() -> tuple[Language, Dictionary]:
    nlp = spacy_model.load()
    lookups = cast("Lemmatizer", nlp.get_pipe("lemmatizer")).lookups
    lemmas, irregular = lookups.get_table("lemma_index"), lookups.get_table("lemma_exc")
    return nlp, Dictionary(
        nouns=frozenset(lemmas["noun"]),
        verbs=frozenset(lemmas["verb"]),
        adjectives=frozenset(lemmas["adj"]),
        adverbs=frozenset(lemmas["adv"]),
        irregular_nouns=irregular["noun"],
        irregular_verbs=irregular["verb"],
    )


def _graph(words: Sequence[Word]) -> SceneGraph:
    chunks = read_chunks(words)
    things = tuple(chunk for chunk in chunks if isinstance(chunk, Thing) and not chunk.negated)
    terms = frozenset(word.normal for word in words if word.is_content)
    return SceneGraph(things, read_relations(chunks), terms)


def _qualities(thing: Thing) -> Iterator[str]:
    if thing.count not in (None, "1"):
        yield str(thing.count)
    for attribute in thing.attributes:
        yield from (part for part in separate_colours(attribute) if part != "other")


def separate_colours(attribute: Attribute) -> list[str]:
    """["dark red", "white"] for "dark red and white"; any other attribute as one string."""
    parts: list[str] = []
    for word in attribute:
        if parts and not _starts_colour(parts[-1].split()[-1], word.text):
            parts[-1] += f" {word.text}"
        else:
            parts.append(word.text)
    return parts


def _starts_colour(before: str, word: str) -> bool:
    return before in english.COLOURS - english.SHADES and word in english.COLOURS | english.SHADES


def _triple(relation: Relation) -> tuple[str, str, str]:
    subject, target = relation.subject, relation.object
    verb = relation.verb.normal if relation.verb else None
    link = " ".join(filter(None, [verb, relation.preposition]))
    if link == POSSESSIVE:
        link = "have"
    elif link == "of" and not subject.among(english.CONTAINERS):  # "the seat of the chair"
        subject, link, target = target, "have", subject
    elif link in ("in", "dress in") and subject.is_animate and target.among(english.CLOTHING):
        link = "wear"
    return subject.name, link, target.name
