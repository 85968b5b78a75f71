"""Choose among a captioner's candidates: refinements of a query, and distinct titles for albums."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate
from groupcap.captioners.wording import Phrase, content, extend

_NEARLY_AS_SURE = 0.5  # of the best candidate's confidence

Candidates = list[Candidate]


def as_suggestions(query: str, candidates: Sequence[Candidate], barred: Barred) -> list[Candidate]:
    """The candidates that add to the query. If none does, the query itself, with no confidence."""
    suggestions: dict[str, Candidate] = {}
    typed = barred.count(query)  # barred words that the user typed are allowed to stay
    for candidate in candidates:
        text = extend(query, candidate.phrase)
        if text is not None and barred.count(text) <= typed:
            suggestions.setdefault(text, replace(candidate, phrase=Phrase("", text)))
    return [*suggestions.values()] or [
        replace(candidates[0], phrase=Phrase("", query), confidence=0.0)
    ]


def made_distinct(
    siblings: Sequence[Candidates], least: float, contrast: Callable[[list[int]], list[Candidates]]
) -> list[Candidates]:
    """Reorder each album's candidates so that sibling albums get different titles where possible.

    Albums with the same best candidate are described again by `contrast`, with each other's photos
    as references. If some still share a title, the most confident keeps it and the others take
    their next candidate. No album whose confidence reaches `least` gets a title that falls below
    it.
    """
    chosen = list(siblings)
    albums_by_title = defaultdict(list)
    for number, candidates in enumerate(siblings):
        albums_by_title[candidates[0].text].append(number)
    for same_title in (numbers for numbers in albums_by_title.values() if len(numbers) > 1):
        for number, candidates in zip(same_title, contrast(same_title), strict=True):
            if _may_replace(offer := candidates[0], chosen[number][0], least):
                chosen[number] = [offer, *(c for c in chosen[number] if c.text != offer.text)]

    order = sorted(range(len(chosen)), key=lambda n: -chosen[n][0].confidence)
    wanted = {candidates[0].text for candidates in chosen}
    options = (
        [
            best.text,
            *(e.text for e in rest if e.text not in wanted and _may_replace(e, best, least)),
        ]
        for best, *rest in map(chosen.__getitem__, order)
    )
    for number, text in zip(order, first_free(options), strict=True):
        chosen[number] = sorted(chosen[number], key=lambda each: each.text != text)
    return chosen


def first_free(options: Iterable[Iterable[str]], taken: Iterable[str] = ()) -> Iterator[str]:
    """Tell siblings apart: each in turn takes its first free option, or else shares its first."""
    used = set(taken)
    for own in map(iter, options):
        first = next(own)
        used.add(text := next((t for t in chain([first], own) if t not in used), first))
        yield text


def _may_replace(offer: Candidate, best: Candidate, least: float) -> bool:
    """It has the same subject and nearly the confidence, and reaches `least` if the best does."""
    floor = max(_NEARLY_AS_SURE * best.confidence, least if best.confidence >= least else 0)
    same_subject = content(best.phrase.subject) & content(offer.phrase.subject)
    return bool(same_subject) and offer.confidence >= floor
