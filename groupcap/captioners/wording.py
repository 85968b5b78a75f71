"""The parts of a phrase, and how one is joined to a user's query."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, Self

from groupcap.captioners.english import COLOURS, LEADING, PREPOSITIONS, listed

_NOUNS_IN_ING = listed("""building ceiling clothing king ring earring string swing spring wing
    wedding evening morning painting drawing railing awning duckling dumpling pudding""")
_LEADING = LEADING | COLOURS
# A caption has at most one word from each of these sets.
_ONE_EACH = (COLOURS, listed("in on at by near under over"), listed("with without"))
_SINGULARS = {"men": "man", "women": "woman", "children": "child", "people": "person"}


class Phrase(NamedTuple):
    before: str  # "black"
    subject: str  # "dog"
    after: str = ""  # "in snow"

    @classmethod
    def split(cls, text: str) -> Self:
        """Split a text at its subject: the last word before the first preposition or verb."""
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
    """The words of `text` without case, plural endings or punctuation, for comparing them."""
    words = (_SINGULARS.get(word, word) for word in re.findall(r"\w+", text.lower()))
    return [re.sub(r"(?<=..)(ies|es|[esy])$", "", word) for word in words]


@lru_cache(4096)
def content(text: str) -> frozenset[str]:
    """The stems of the words in `text`, apart from its prepositions."""
    return frozenset(s for word in text.split() if word not in PREPOSITIONS for s in stems(word))


_PEOPLE = content("man woman person boy girl child kid guy lady toddler")


def extend(query: str, phrase: Phrase) -> str | None:
    """The query, as typed, with the words that the phrase adds. None if it adds nothing."""
    typed, query_stems = query.lower().split(), set(stems(query))
    if content(phrase.text) <= query_stems:
        return None
    if phrase.subject != query and (respelled := _in_query_spelling(query, phrase.text)):
        return respelled
    before, after = (
        _unless_in_query(part, typed, query_stems) for part in (phrase.before, phrase.after)
    )
    both_people = all(_PEOPLE & content(t) for t in (query, phrase.subject))
    if both_people or content(phrase.subject) <= query_stems:
        bare = (word.replace("'", "") for word in typed[:-1])
        lead = len(list(takewhile(_LEADING.__contains__, bare)))  # "my" in "my black dog"
        parts = [*query.split()[:lead], before, *query.split()[lead:], after]
    else:  # "acme" and "red shoes"
        subject = [word for word in phrase.subject.split() if not content(word) <= query_stems]
        parts = [query, before, *subject, after]
    extended = " ".join(filter(None, parts))
    return None if extended == query else extended


def is_appended(query: str, phrase: Phrase, extended: str) -> bool:
    """Whether the subject follows the query, as in "Acme red shoes"."""
    return extended.startswith(query) and bool(
        content(phrase.subject) & content(extended) - content(query)
    )


def _unless_in_query(modifier: str, typed: list[str], query_stems: set[str]) -> str:
    """The modifier, or "" if the query shares a word with it or has one of the same kind.

    The kinds are those of `_ONE_EACH`: a colour, a place, and "with" or "without".
    """
    words = modifier.split()
    conflicts = any(not kind.isdisjoint(words) and not kind.isdisjoint(typed) for kind in _ONE_EACH)
    return "" if conflicts or query_stems.intersection(stems(modifier)) else modifier


def _in_query_spelling(query: str, text: str) -> str | None:
    """`text` in the query's spelling, if it holds all of the query's words in their order."""
    typed = query.split()
    words = [typed.pop(0) if typed and stems(typed[0]) == stems(w) else w for w in text.split()]
    return None if typed else " ".join(words)
