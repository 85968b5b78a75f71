"""The parts of a phrase, and how one is joined to a user's query."""

import re
from typing import NamedTuple, Self

from groupcap.dataset.parser.english import COLOURS, PREPOSITIONS, listed

_NOUNS_IN_ING = listed("""building ceiling clothing king ring earring string swing spring wing
    wedding evening morning painting drawing railing awning duckling dumpling pudding""")
_SINGULARS = {"men": "man", "women": "woman", "children": "child", "people": "person"}


class Phrase(NamedTuple):
    before: str  # "black"
    subject: str  # "dog"
    after: str = ""  # "in snow"

    @classmethod
    def split(cls, text: str) -> Self:
        """By rule: the subject is the last word before the first preposition or verb."""
        words = text.split()
        end = next((n for n in range(1, len(words)) if is_link(words[n])), len(words))
        return cls(
            " ".join(words[: end - 1]), " ".join(words[end - 1 : end]), " ".join(words[end:])
        )

    @property
    def text(self) -> str:
        return " ".join(filter(None, self))


def is_link(word: str) -> bool:
    """Whether it joins two nouns, as "in" and "riding" do."""
    return word in PREPOSITIONS or (word.endswith("ing") and word not in _NOUNS_IN_ING)


def stems(text: str) -> list[str]:
    """The words of `text`, so that case, number and punctuation do not tell two apart."""
    words = (_SINGULARS.get(word, word) for word in re.findall(r"\w+", text.lower()))
    return [re.sub(r"(?<=..)(ies|es|[esy])$", "", word) for word in words]


def content(text: str) -> set[str]:
    return {stem for word in text.split() if word not in PREPOSITIONS for stem in stems(word)}


def extend(query: str, phrase: Phrase) -> str | None:
    """The query's words, as typed and in order, with what the phrase adds; or None if nothing."""
    said = set(stems(query))
    if content(phrase.text) <= said:
        return None
    if woven := _woven(query, phrase.text):
        return woven
    clashes = not COLOURS.isdisjoint(query.lower().split()) and not COLOURS.isdisjoint(
        phrase.before.split()
    )
    before = "" if clashes or content(phrase.before) & said else phrase.before
    # "dog in snow" cannot also be "in grass".
    after = "" if set(stems(phrase.after)) & said else phrase.after
    if content(phrase.subject) <= said:
        parts = [before, query, after]
    elif phrase.after:  # the query has another name for the subject
        parts = [query, after]
    else:  # "nike" and "red shoes"
        parts = [query, before, *(w for w in phrase.subject.split() if not content(w) <= said)]
    extended = " ".join(filter(None, parts))
    return None if extended == query else extended


def _woven(query: str, text: str) -> str | None:
    """`text` in the query's spelling, if it holds all of the query's words in their order."""
    typed = query.split()
    words = [typed.pop(0) if typed and stems(typed[0]) == stems(w) else w for w in text.split()]
    return None if typed else " ".join(words)
