"""An album that looks like one whose owner corrected its title is offered that title's subject.

It is the title only when that is safe: the two are much alike, and its words are ordinary ones,
among which is what this album's photos show. Otherwise it is the first alternative.
"""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from groupcap.albums.drafts import Draft, Example
from groupcap.albums.languages import Language
from groupcap.albums.name_dates import without_dates
from groupcap.albums.name_words import pattern, plain
from groupcap.albums.names import read_name
from groupcap.albums.places.gazetteer import gazetteer, kilometres
from groupcap.albums.subjects.tree import RITE, YEARLY, subjects
from groupcap.albums.titles import Source, Title

_ALIKE, _MUCH_ALIKE = 0.85, 0.88  # the cosine of two albums' mean features
_SAME_SPOT_KM = 3
_WELL_KNOWN = 50_000  # people, in a town that a title may mean with no "in" before it

# Of titles, beside the words of the tree.
_COMMON = """annual monthly weekly yearly weekend weekday morning afternoon evening overnight monday
    tuesday wednesday thursday friday saturday sunday spring summer autumn outing excursion visit
    vacation holiday break session practice training match tournament league championship cup final
    gathering reunion social general members society association crew gang folks mom mum dad grandma
    grandpa our my another next last big little great lovely happy fun quiet lazy sunny rainy snowy
    local progress update project build making season"""
_PART = re.compile(
    r"\s*(?:[,:(·/|\N{EN DASH}]| - |\b(?:in|at|to|near|on|bei|nach|à|en|em|no|na)\b)\s*",
    re.IGNORECASE,
)
_AGE = re.compile(
    r"\d|[一二三四五六七八九十][歳才岁周]|\b(?:turn(?:s|ed|ing)|old|wird|jahre|ans|años|anos|anni"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen(?:th)?|first|second"
    r"|third|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ieth)|(?:four|fif|six|seven|eigh|nin|ten)th)\b",
    re.IGNORECASE,
)


def offer_examples(drafts: Sequence[Draft]) -> None:
    """Sets the `example` of each of an owner's albums that has one."""
    seen = [each for each in drafts if each.findings and not each.is_solemn]
    decided = [each for each in seen if _is_corrected(each)]
    if not decided:
        return
    examples = np.stack([*map(_look, decided)])
    for draft in (each for each in seen if not each.album.kept):
        likeness = (examples @ _look(draft)).round(4)
        for number in np.argsort(-likeness, kind="stable")[: (likeness >= _ALIKE).sum()]:
            if example := _example(decided[number], draft, float(likeness[number])):
                draft.example = example
                break


def _is_corrected(draft: Draft) -> bool:
    """A title that its photos suggest anyway teaches nothing, and would oust a better one."""
    ours = draft.suggested[0]
    said = (draft.say(each._replace(when=None)) for each in (ours, ours._replace(place=None)))
    kept = draft.album.kept or ""
    return bool(kept) and kept != draft.say(ours) and without_dates(kept) not in said


def _look(draft: Draft) -> np.ndarray:
    mean: np.ndarray = draft.album.features.mean(0)
    return mean / np.linalg.norm(mean)


def _example(decided: Draft, draft: Draft, likeness: float) -> Example | None:
    """With this album's own date and place. An age or a rite is never carried over."""
    said = without_dates(decided.album.kept or "")
    words = said if _are_at_one_spot(decided, draft) else _without_names(said, decided)
    if not read_name(words).words or _AGE.search(words) or _has_a_rite(words, draft.language):
        return None
    place = None if draft.place and plain(draft.place.name) in plain(words) else draft.place
    title = Title(Source.EXAMPLE, words, place=place, when=draft.time.month or draft.time.year)
    shown = (draft.language.subjects[each.subject] for each in draft.suggested[:3] if each.subject)
    is_shown = not _stems(words).isdisjoint(_stems(" ".join(shown)))
    is_its_own = plain(draft.say(title)) != plain(decided.album.kept or "")  # or it would get "(2)"
    is_ordinary = not _unknown(words, draft.language)
    return Example(title, likeness >= _MUCH_ALIKE and is_shown and is_its_own and is_ordinary)


def _are_at_one_spot(*drafts: Draft) -> bool:
    first, second = ([m.position for m in each.moments if m.position] for each in drafts)
    if not (first and second):
        return False
    return all(kilometres(*each, *np.transpose(first)).min() <= _SAME_SPOT_KM for each in second)


def _without_names(text: str, decided: Draft) -> str:
    """Up to the first part that may name a place or a person.

    That is a well-known place, or a word with a capital that the tree does not have. If only the
    first word is unknown, it alone goes: "Whitsun scout camp" becomes "Scout camp".
    """
    first, _, rest = text.partition(" ")
    is_sentence = rest.islower() and rest[0].isalpha()
    if is_sentence and _unknown(text, decided.language) == plain(first).split():
        text = rest.capitalize()
    start, kept = 0, ""
    for joint in [*_PART.finditer(text), None]:
        part = text[start : joint.start() if joint else None]
        capitals = [word for word in part.split() if not word.islower()]
        words, own = plain(part).split(), decided.place and plain(decided.place.name)
        runs = {" ".join(words[a:b]) for b in range(len(words) + 1) for a in range(b)}
        if (
            (runs & _places()) - _ordinary_words(decided.language)
            or any(word.startswith(_countries()) for word in words)
            or (own and own in plain(part))
            or _unknown(" ".join(capitals), decided.language)
        ):
            break
        kept, start = text[: start + len(part)], joint.end() if joint else start
    return kept


def _unknown(text: str, language: Language) -> list[str]:
    words, known = pattern("links").sub(" ", plain(text)).split(), _ordinary_words(language)
    return [word for word in words if not {word, word.removesuffix("s"), f"{word}s"} & known]


def _stems(text: str) -> set[str]:
    return {word[:4] for word in pattern("links").sub(" ", plain(text)).split()}


def _has_a_rite(text: str, language: Language) -> bool:
    padded = f" {plain(text)} "
    rites = (each.name for each in subjects().values() if each.marks & {RITE, YEARLY})
    names = (said for name in rites for said in (name, language.subjects.get(name, name)))
    return any(f" {plain(name)}{end} " in padded for name in names for end in ("", "s"))


@cache
def _ordinary_words(language: Language) -> frozenset[str]:
    """Those of the tree, in English and in that language."""
    texts = [text for each in subjects().values() for text in (each.name, *each.shows)]
    return frozenset(plain(" ".join([_COMMON, *texts, *language.subjects.values()])).split())


@cache
def _countries() -> tuple[str, ...]:
    """The starts of their names, which their adjectives share: "australi"."""
    return tuple(plain(name)[:-1] for name in gazetteer().countries() if len(name) > 5)


@cache
def _places() -> frozenset[str]:
    return frozenset(map(plain, gazetteer().names(_WELL_KNOWN)))
