"""A lexicon's entries as arrays. Shapes: S subjects, M modifiers, W the width of a feature."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.english import paired
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.captioners.lexicon.entries import Entries, Noun
from groupcap.captioners.lexicon.scoring import Scoring
from groupcap.captioners.wording import Phrase, content, stems
from groupcap.errors import InputError

_PEOPLE = frozenset({"person", "baby"})
_ANIMALS = frozenset({"animal", "bird", "cat", "dog", "fish", "insect"})
_AS_SHOPPERS_TYPE = paired("""cap:hat top:blouse tee:t-shirt heels:high_heels trainers:sneakers
    trousers:pants jumper:sweater purse:handbag flats:ballet_flats""")


class Tables:
    def __init__(
        self, entries: Entries, embeddings: Embeddings, scoring: Scoring, barred: Barred
    ) -> None:
        self.subjects = [each for each in entries.subjects if not barred.count(each.text)]
        self.modifiers = entries.modifiers
        if all(subject.is_like(_ANIMALS) for subject in self.subjects):
            raise InputError("the barred words leave the lexicon nothing to say")
        self.subject_vectors = 100 * embeddings.unit([each.example for each in self.subjects])
        self.subject_costs = np.array(
            [scoring.subject_cost[s.tier] + scoring.plural_cost * s.plural for s in self.subjects]
        )
        self.is_animal = np.array([subject.is_like(_ANIMALS) for subject in self.subjects])
        # Barred or not: a person must be recognised so as not to be called something else.
        people = [each.example for each in entries.subjects if each.is_like(_PEOPLE)]
        self.people_vectors = 100 * embeddings.unit(people)

        examples, nouns = zip(*((each.example, each.noun) for each in self.modifiers), strict=True)
        self.example_vectors = 100 * embeddings.unit(examples)
        differences = self.example_vectors - 100 * embeddings.unit(nouns)
        lengths = np.linalg.norm(differences, axis=1, keepdims=True)
        # A longer vector would score higher by chance alone, so all get the same length.
        self.modifier_directions = differences * (lengths.mean() / lengths)
        self.is_after = np.array([each.place == "after" for each in self.modifiers])
        costs = np.array([scoring.modifier_cost[each.tier] for each in self.modifiers])
        self.modifier_costs = costs - scoring.before_bonus * ~self.is_after

        self.is_variety = np.array([each.place == "instead" for each in self.modifiers])
        self._for_noun, self._with_word = defaultdict(list), defaultdict(list)
        for number, modifier in enumerate(self.modifiers):
            self._for_noun[modifier.noun].append(number)
            for word in content(modifier.text):
                self._with_word[word].append(number)
        self.allowed = np.stack([self.modifiers_of(each) for each in self.subjects])  # (S, M)
        self._subject_of = {tuple(stems(s.text)): n for n, s in enumerate(self.subjects)}
        self._subject_of |= {tuple(s.text.split()): n for n, s in enumerate(self.subjects)}
        for typed, text in _AS_SHOPPERS_TYPE.items():
            if (meant := self._subject_of.get(tuple(text.split()))) is not None:
                self._subject_of.setdefault(tuple(stems(typed)), meant)

    def named_by(self, query: str) -> int | None:
        """The subject that a query ends in, before any preposition: "car" in "red car at night"."""
        head = Phrase.split(query.lower())._replace(after="").text
        forms = head.split(), stems(head)
        endings = (tuple(words[start:]) for start in range(len(forms[0])) for words in forms)
        return next((self._subject_of[each] for each in endings if each in self._subject_of), None)

    def modifiers_of(self, subject: Noun) -> NDArray[np.bool_]:
        """Which modifiers a subject may take, as (M,).

        It takes those of its own noun and of the nouns that it is like, except any that repeat it:
        "fries with fries".
        """
        allowed = np.zeros(len(self.modifiers), bool)
        for noun in subject.like:
            allowed[self._for_noun[noun]] = True
        own = np.array(self._for_noun[subject.text], np.intp)
        allowed[own] = True
        allowed[[n for word in content(subject.text) for n in self._with_word[word]]] = False
        allowed[self.is_variety] = False
        allowed[own[self.is_variety[own]]] = True
        return allowed
