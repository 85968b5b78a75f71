"""From groups of image keys to rows of the captions table, with any captioner."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate, Captioner, GroupBatch, Theme
from groupcap.captioners.wording import Phrase, content, extend, is_appended
from groupcap.groups import QUERY, SIBLINGS, WEIGHTS, Status
from groupcap.photos.dates import best_date
from groupcap.store.table import Features

_IMAGES_A_BATCH = 4096  # padding included; this bounds a captioner's memory
_ALTERNATIVES = 4
_TWINS_REFERENCES = 15

ImageRow = Mapping[str, str]  # with at least `name` and `key`


class _Side(NamedTuple):
    """The images of one side of a group that have a feature."""

    names: list[str]
    rows: list[int]


def describe_groups(
    groups: Sequence[Mapping[str, Any]], features: Features, captioner: Captioner
) -> list[dict[str, Any]]:
    """A row for each group of `targets` and `references`, in the same order.

    A group may have a QUERY to extend, and SIBLINGS, which are next to it.
    """
    targets = [_side(group["targets"], features) for group in groups]
    references = [_side(group["references"], features) for group in groups]
    described = describe_rows(
        captioner,
        features.vectors,
        [side.rows for side in targets],
        [side.rows for side in references],
        [group.get(QUERY) for group in groups],
    )
    captioned = (number for number, candidates in enumerate(described) if candidates)
    for family, members in itertools.groupby(captioned, lambda n: groups[n].get(SIBLINGS)):
        if family is not None:
            originals = _originals(list(members), targets, features)
            numbers = sorted(set(originals.values()))
            albums = [targets[n].rows for n in numbers]
            contrast = partial(_against_each_other, captioner, features, albums)
            siblings = [described[n] for n in numbers]
            distinct = made_distinct(siblings, captioner.low_confidence, contrast)
            for number, candidates in zip(numbers, distinct, strict=True):
                described[number] = candidates
            for copy, original in originals.items():
                if copy != original:
                    described[copy] = described[original]
                    targets[copy] = _in_order_of(targets[original], targets[copy], features)
    return [
        _row(candidates, captioner, ours.names) | _sizes_and_dates(ours, theirs, features)
        for candidates, ours, theirs in zip(described, targets, references, strict=True)
    ]


def describe_rows(
    captioner: Captioner,
    vectors: Any,
    targets: Sequence[Any],
    references: Sequence[Any],
    queries: Sequence[str | None] | None = None,
) -> list[list[Candidate]]:
    """Candidates for groups of rows of `vectors`. A group with no target has none."""
    described: list[list[Candidate]] = [[] for _ in targets]
    sizes = {
        n: (len(targets[n]), len(references[n])) for n in range(len(targets)) if len(targets[n])
    }
    for numbers in _batches(sizes):
        batch = GroupBatch.gather(
            vectors, [targets[n] for n in numbers], [references[n] for n in numbers]
        )
        if queries is not None:
            batch = replace(batch, queries=[queries[n] for n in numbers])
        for number, query, found in zip(
            numbers, batch.queries, captioner.describe(batch), strict=True
        ):
            if query:
                found = as_suggestions(query, found, captioner.barred, captioner.subjects)
            described[number] = found
    return described


def _originals(albums: list[int], targets: list[_Side], features: Features) -> dict[int, int]:
    """For each album, the first that has the same pictures, whatever their files are called."""
    first: dict[tuple[bytes, ...], int] = {}
    return {n: first.setdefault(tuple(sorted(_pictures(targets[n], features))), n) for n in albums}


def _in_order_of(original: _Side, copy: _Side, features: Features) -> _Side:
    """The copy's images, each at the position that its picture has in the original."""
    ours, theirs = (
        np.argsort(_pictures(each, features), kind="stable") for each in (copy, original)
    )
    order = ours[theirs.argsort()]
    return _Side([copy.names[n] for n in order], [copy.rows[n] for n in order])


def _pictures(side: _Side, features: Features) -> list[bytes]:
    return [features.vectors[row].tobytes() for row in side.rows]


def _against_each_other(
    captioner: Captioner, features: Features, albums: list[list[int]], chosen: list[int]
) -> list[list[Candidate]]:
    """Describe the chosen albums with only each other's photos as references."""
    targets = [albums[number] for number in chosen]
    pool = [row for rows in itertools.zip_longest(*targets) for row in rows if row is not None]
    references = [
        list(itertools.islice((row for row in pool if row not in own), _TWINS_REFERENCES))
        for own in map(set, targets)
    ]
    return describe_rows(captioner, features.vectors, targets, references)


def _side(images: Sequence[ImageRow], features: Features) -> _Side:
    """Sorted, so that even a tie for the cover is settled the same way in any order."""
    found = sorted(
        (i["name"], features.row_of[i["key"]]) for i in images if i["key"] in features.row_of
    )
    return _Side([name for name, _ in found], [row for _, row in found])


def _batches(sizes: dict[int, tuple[int, int]]) -> Iterator[list[int]]:
    """Groups of like size go together, to waste little on padding."""
    batch: list[int] = []
    most_references = 0
    for number in sorted(sizes, key=sizes.__getitem__):
        n_targets, n_references = sizes[number]
        most_references = max(most_references, n_references)
        if batch and (len(batch) + 1) * (n_targets + most_references) > _IMAGES_A_BATCH:
            yield batch
            batch, most_references = [], n_references
        batch.append(number)
    if batch:
        yield batch


def _row(candidates: list[Candidate], captioner: Captioner, targets: list[str]) -> dict[str, Any]:
    if not candidates:
        return {
            "caption": None,
            "confidence": 0.0,
            "alternatives": [],
            "status": Status.NO_IMAGES.value,
            "cover": None,
            "themes": None,
            WEIGHTS.name: {},
        }
    best, *others = candidates
    confidence = round(best.confidence, 4)
    is_sure = confidence >= captioner.low_confidence and confidence > 0
    return {
        "caption": best.text,
        "confidence": confidence,
        "alternatives": [other.text for other in others[:_ALTERNATIVES]],
        "status": (Status.OK if is_sure else Status.LOW_CONFIDENCE).value,
        "cover": targets[best.cover],
        "themes": _themes(best.themes, targets),
        WEIGHTS.name: dict(zip(targets, _shares(best.support), strict=False)),
    }


def _themes(themes: Sequence[Theme], targets: list[str]) -> list[dict[str, Any]] | None:
    return [
        {"phrase": phrase, "share": round(share, 3), "cover": targets[cover]}
        for phrase, share, cover in themes
    ] or None


def _shares(logs: Sequence[float]) -> list[float]:
    top = max(logs, default=0)
    total = sum(odds := [math.exp(value - top) for value in logs])
    return [round(value / total, 3) for value in odds]


def _sizes_and_dates(targets: _Side, references: _Side, features: Features) -> dict[str, Any]:
    stored = (features.taken[row] for row in targets.rows)
    dates = list(filter(None, map(best_date, stored, targets.names)))
    return {
        "n_targets": len(targets.rows),
        "n_references": len(references.rows),
        "taken_from": min(dates, default=None),
        "taken_to": max(dates, default=None),
    }


# ---- Choose among a captioner's candidates: refinements of a query, and distinct titles for
# albums.

_NEARLY_AS_SURE = 0.5  # of the best candidate's confidence

Candidates = list[Candidate]


def as_suggestions(
    query: str, candidates: Sequence[Candidate], barred: Barred, subjects: Sequence[str] = ()
) -> list[Candidate]:
    """The candidates that add to the query. If none does, the query itself, with no confidence.

    A query that is none of the known `subjects` may be another word for the one that follows it.
    """
    is_known = query.lower().rpartition(" ")[2] in subjects
    suggestions: dict[str, Candidate] = {}
    typed = barred.count(query)  # barred words that the user typed are allowed to stay
    for candidate in candidates:
        text = extend(query, candidate.phrase)
        if text is not None and barred.count(text) <= typed:
            may_repeat = not is_known and is_appended(query, candidate.phrase, text)
            confidence = 0.0 if may_repeat else candidate.confidence
            suggestion = replace(candidate, phrase=Phrase("", text), confidence=confidence)
            suggestions.setdefault(text, suggestion)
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
