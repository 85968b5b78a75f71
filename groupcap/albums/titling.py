"""The album step: from an owner's albums to their titles, summaries and highlights.

    name, photos, dates, positions -> subject, place, time -> titles that differ -> text

docs/titles.md explains each step.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from groupcap.albums import covers
from groupcap.albums.drafts import Draft, SeenAlbum, Style
from groupcap.albums.examples import offer_examples
from groupcap.albums.languages import find_language
from groupcap.albums.places.home import Home
from groupcap.albums.subjects.findings import SURE
from groupcap.albums.titles import Title, told_apart
from groupcap.groups import TITLE_PARTS, Status

_ALTERNATIVES = 5


def draft_albums(albums: Sequence[SeenAlbum], style: Style, home: Home | None) -> list[Draft]:
    """Of one owner's albums. Give `home` if there are others."""
    home = home or (Home.of(album.moments for album in albums) if style.with_places else Home())
    offer_examples(drafts := [Draft(album, style, home) for album in albums])
    return drafts


def title_columns(drafts: Sequence[Draft]) -> list[dict[str, Any]]:
    titled = [each for each in drafts if each.album.photos or each.dates or each.usual.words]
    titles = dict(zip(titled, told_apart(titled), strict=True))
    return [_columns(draft, titles.get(draft)) for draft in drafts]


def recounted(parts: str, photos: int) -> str:
    """The summary of an album that now has so many photos. `parts` is its TITLE_PARTS."""
    stored = json.loads(parts)
    return find_language(stored["language"]).counted(stored["summary"], photos)


def _columns(draft: Draft, title: Title | None) -> dict[str, Any]:
    highlights = _highlights(draft, title or draft.usual) if draft.album.photos else None
    if chosen := draft.album.cover:
        others = [each for each in highlights or () if each != chosen]
        highlights = [chosen, *others[: covers.MOST - 1]]
    return {
        "place": draft.place and draft.place.full_name,
        "place_source": draft.place and draft.place.source,
        "highlights": highlights,
        "cover": highlights and highlights[0],
        "taken_from": min(draft.dates, default=None),
        "taken_to": max(draft.dates, default=None),
        **(_of_the_title(draft, title) if title else {}),
    }


def _of_the_title(draft: Draft, title: Title) -> dict[str, Any]:
    album, language, confidence = draft.album, draft.language, draft.chance(title)
    is_whole = bool(album.span) or (not album.count and len(draft.dates) == len(draft.moments))
    shown = draft.findings.shown() if draft.findings and not draft.is_solemn else []
    summary = language.summary(draft.time, is_whole, draft.place, shown)
    count = album.count or len(album.photos) or len(draft.moments)
    parts = title.stored() | {"language": language.code, "summary": summary}
    return {
        "suggested_title": draft.say(title),
        "suggested_summary": language.counted(summary, count),
        "title_source": title.source,
        "title_confidence": confidence,
        "title_status": Status.OK if confidence >= SURE else Status.LOW_CONFIDENCE,
        "title_alternatives": _alternatives(draft, title),
        TITLE_PARTS.name: json.dumps(parts, ensure_ascii=False),
    }


def _alternatives(draft: Draft, title: Title) -> list[str]:
    """After the best that the photos suggest come bolder ones, since a person will choose."""
    bolder = draft.findings.promising() if draft.findings and not draft.is_solemn else []
    others = [
        draft.named,
        draft.example and draft.example.title,
        draft.suggested[0],
        *map(draft.title_of, bolder),
    ]
    if draft.place or not bolder:
        others.insert(_ALTERNATIVES, draft.title_of(None))
    different = (each for each in others if each and each[1:4] != title[1:4] and any(each[1:]))
    return [*dict.fromkeys(map(draft.say, [title, *different]))][1 : 1 + _ALTERNATIVES]


def _highlights(draft: Draft, title: Title) -> list[str]:
    """The cover shows the title's subject, or else the one that the photos suggest."""
    album, is_fit = draft.album, ~covers.is_blank(draft.album.quality[1])
    weights = covers.burst_weights(album.features, is_fit)
    merits = np.equal(album.photos, album.earlier["cover"] or "").astype(np.float32)
    if draft.findings:
        about = title if title.subject else draft.suggested[0]
        merits += draft.findings.merits(about.detail or about.subject)
        is_document = draft.findings.are_documents
        is_fit &= is_document if weights @ is_document > 2 / 3 else ~is_document
    likeness, faults = album.features @ album.features.T, covers.faults(*album.quality)
    return [album.photos[n] for n in covers.highlights(likeness, weights, merits, faults, is_fit)]
