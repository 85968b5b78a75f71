"""From a captioner's candidates to a group's caption: as a query, and apart from its siblings'."""

from collections.abc import Sequence
from dataclasses import replace

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate
from groupcap.captioners.wording import Phrase, extend

_NEARLY_AS_SURE = 0.5  # of the best candidate's confidence


def as_suggestions(query: str, candidates: Sequence[Candidate], barred: Barred) -> list[Candidate]:
    """The candidates that add to the query. If none does, the query itself, with no confidence."""
    suggestions: dict[str, Candidate] = {}
    typed = barred.count(query)  # the user's own words stand, barred or not
    for candidate in candidates:
        text = extend(query, candidate.phrase)
        if text is not None and barred.count(text) <= typed:
            suggestions.setdefault(text, replace(candidate, phrase=Phrase("", text)))
    return [*suggestions.values()] or [Candidate(Phrase("", query), 0.0, candidates[0].cover)]


def made_distinct(siblings: Sequence[list[Candidate]], least: float) -> list[list[Candidate]]:
    """Each album's candidates, with one in front that no sibling has, where the photos allow it.

    Of albums that want one title, the surest keeps it. Another yields only for a candidate that is
    nearly as sure, and not if that would take it below the confidence `least`.
    """
    chosen = list(siblings)
    taken: set[str] = set()
    wanted = {candidates[0].text for candidates in siblings}
    for number in sorted(range(len(siblings)), key=lambda n: -siblings[n][0].confidence):
        best, *others = siblings[number]
        if best.text in taken:
            floor = max(_NEARLY_AS_SURE * best.confidence, least if best.confidence >= least else 0)
            free = (c for c in others if c.text not in taken and c.text not in wanted)
            if other := next((c for c in free if c.confidence >= floor), None):
                chosen[number] = [other, *(c for c in siblings[number] if c is not other)]
        taken.add(chosen[number][0].text)
    return chosen
