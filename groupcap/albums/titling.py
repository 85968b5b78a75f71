"""The album step: from what a captioner saw, and the photos' facts, to an owner's album titles.

    photos -> occasion, place, time -> title, summary, highlights

docs/titles.md explains each step.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groupcap.albums import covers, subjects
from groupcap.albums.moments import COVERED, SIGHT, Moment
from groupcap.albums.names import place_in, read_name
from groupcap.albums.occasions.recognition import Sighting, recogniser
from groupcap.albums.places.gazetteer import gazetteer, with_article
from groupcap.albums.places.home import Home
from groupcap.albums.places.locating import Place, around_home, places_of
from groupcap.albums.places.sight import country_by_sight, with_capitals, without_doubtful_landmarks
from groupcap.albums.times import Time, duration, time_of, time_of_years, within_years
from groupcap.albums.titles import Parts, count_in, summary, told_apart
from groupcap.albums.wording import in_a_sentence, title_case
from groupcap.captioners.barred import Barred
from groupcap.captioners.wording import content
from groupcap.groups import CONFIRMED

Floats = NDArray[np.float32]

_STILL_COVERED = 0.6  # of the photos, for a place or a time that a title already has
_LEAST_DATED = 1 / 3  # of the photos, for a time to be added to a subject


@dataclass(frozen=True)
class SeenAlbum:
    row: dict[str, Any]  # as the captioner described it
    name: str
    years: Sequence[int]  # that its owner has written in its name, or in those of its folders
    count: int | None  # of its photos, if some were not sampled
    span: Sequence[datetime]  # of an event
    moments: Sequence[Moment]  # of every sampled photo, read or not
    photos: Sequence[str]  # the names of those that were read
    features: Floats  # of those, at length one
    quality: Floats  # (3, photos): brightness, contrast and sharpness, or NaN
    kept: str | None  # a person's title
    earlier: Mapping[str, Any]  # the previous night's row, with nulls if there is none


@dataclass(frozen=True)
class Titler:
    barred: Barred
    knows_occasions: bool  # the features are SigLIP's
    with_places: bool

    def title(self, albums: Sequence[SeenAlbum], home: Home | None = None) -> list[dict[str, Any]]:
        """The album step's columns for one owner's albums. Give `home` if there are others."""
        home = home or (Home.of(album.moments for album in albums) if self.with_places else Home())
        drafts = [_Draft(self, album, home) for album in albums]
        titled = sorted((draft for draft in drafts if draft.has_title), key=_Draft.precedence)
        titles = told_apart(
            [draft.parts.choices() for draft in titled],
            [draft.album.kept or draft.standing_title() for draft in titled],
            [draft.identity for draft in titled],
        )
        for draft, title in zip(titled, titles, strict=True):
            draft.columns["suggested_title"] = title
        return [draft.columns for draft in drafts]


class _Draft:
    """One album, with all but its title settled."""

    def __init__(self, titler: Titler, album: SeenAlbum, home: Home) -> None:
        album = replace(album, row={**without_doubtful_landmarks(album.row, titler.with_places)})
        album = replace(album, moments=within_years(album.moments, album.years))
        self.album, self._titler, self._home = album, titler, home
        self._name = read_name(album.name)
        self._dates = [*(m.taken for m in album.moments if m.taken), *album.span]
        self._latitude = next((m.position.latitude for m in album.moments if m.position), None)
        self._sighting, highlights = self._look() if album.photos else (None, [])
        subject = None
        shows_something = not covers.is_blank(album.quality[1]).all()
        if shows_something:
            subject = subjects.best_subject(album.row, self._sighting, self._name)
        subject = None if subject and titler.barred.count(subject.text) else subject
        is_solemn = subjects.is_solemn(self._sighting, self._name)
        is_trip = (
            subjects.may_be_a_trip(subject, self._sighting) and shows_something and not is_solemn
        )
        places = self._places(is_trip) if titler.with_places else []
        if subject and not any(
            content(p.full_name or p.name) & content(album.name) for p in places
        ):
            subject = subjects.under_its_name(subject, self._name)
        time = time_of(self._dates, self._latitude)
        if subject == subjects.PEOPLE and (places or time.days or album.years):  # which say more
            subject = None
        if subject and len(self._dates) < _LEAST_DATED * len(album.moments):
            time = Time()
        themes = [] if is_solemn or not shows_something else subjects.main_themes(album.row)
        phrases = [theme["phrase"] for theme in themes]
        details = map(title_case, filter(None, [self._name.words, *phrases]))
        times = [time if time.days else time_of_years(album.years) or Time(year=self._name.year)]
        self.parts = Parts([subject], places, times, list(details))
        self.has_title = bool(album.photos or self._dates or album.kept)
        self.identity = (
            tuple(sorted(feature.tobytes() for feature in album.features)) or album.row["group_id"],
            frozenset(album.moments),
        )
        place = next((each for each in places if each.source), None)
        is_whole = bool(album.span) or (not album.count and len(self._dates) == len(album.moments))
        said = [in_a_sentence(with_capitals(phrase)) for phrase in phrases[:3]]
        self._count = album.count or len(album.photos) or len(album.moments)
        sentence = summary(self._count, duration(time, is_whole), place, said)
        self.columns: dict[str, Any] = {
            "suggested_summary": sentence if self.has_title else None,
            "place": place.full_name if place else None,
            "place_source": place.source if place else None,
            "highlights": highlights or None,
            "cover": highlights[0] if highlights else None,
            "taken_from": min(self._dates, default=None),
            "taken_to": max(self._dates, default=None),
        }

    def precedence(self) -> tuple[bool, int]:
        """Among copies of an album, the one with the plainest telling name gives the title."""
        return not self._name.occasion, len(self._name.words)

    def standing_title(self) -> str | None:
        """The previous title, if it is still true, or was when the album had most of its photos."""
        album, earlier = self.album, self.album.earlier
        if (title := earlier["suggested_title"]) is None or not album.photos:
            return None
        before = earlier[CONFIRMED.name] or count_in(earlier["suggested_summary"])
        if title.startswith("Photos") and (self._count >= 2 * before + 3 or not earlier["cover"]):
            return None  # it was made before the album's photos had arrived
        if self._is_true(title):
            return title
        highlights = earlier["highlights"] or ()
        has_only_grown = (self._count > before or earlier[CONFIRMED.name]) and (
            2 * len({*highlights} & {*album.photos}) > len(highlights)
        )
        if has_only_grown and COVERED * self._count <= before and self._may_say(title):
            self.columns[CONFIRMED.name] = before
            return title
        return None

    def _may_say(self, title: str) -> bool:
        """Not a barred word, a place that is now to be left out, or anything of a solemn album."""
        is_at_home = self._home.has_most(self.album.moments)
        hides_place = self.album.earlier["place"] and (is_at_home or not self._titler.with_places)
        is_solemn = subjects.is_solemn(self._sighting, self._name)
        return not (hides_place or is_solemn or self._titler.barred.count(title))

    def _is_true(self, title: str) -> bool:
        album = self.album
        if title == self.parts.choices()[0]:
            return True
        true = list(subjects.true_subjects(album.row, self._sighting, self._name))
        true += [subjects.under_its_name(each, self._name) for each in true if self._name.words]
        places = list(self.parts.places)
        if self._titler.with_places:
            places += places_of(album.moments, self._home, _STILL_COVERED)
            places += [place._replace(link="near") for place in places]
            places += (
                self._by_sight(leniently=True)
                if not places and re.search(" (in|of|from) ", title)
                else []
            )
        themes = [title_case(theme["phrase"]) for theme in album.row["themes"] or ()]
        is_solemn = subjects.is_solemn(self._sighting, self._name)
        lenient = replace(
            self.parts,
            subjects=[each for each in true if not self._titler.barred.count(each.text)],
            places=places,
            times=[*self.parts.times, time_of(self._dates, self._latitude, _STILL_COVERED)],
            details=[*self.parts.details, *([] if is_solemn else themes)],
        )
        return lenient.allow(title)

    def _look(self) -> tuple[Sighting | None, list[str]]:
        """What occasion the photos show, and the highlights."""
        album, sighting = self.album, None
        likeness = album.features @ album.features.T
        is_fit = ~covers.is_blank(album.quality[1])
        weights = covers.burst_weights(album.features, is_fit)
        merits = np.zeros(len(album.photos), np.float32)
        merits += 0.2 * np.equal(album.photos, album.row["cover"])
        if self._titler.knows_occasions:
            months = {date.month for date in self._dates}
            sighting = recogniser().sight(album.features, weights, months)
            is_document = sighting.of_documents >= 0.5
            is_fit &= is_document if weights @ is_document > 2 / 3 else ~is_document
        merits += np.equal(album.photos, album.earlier["cover"] or "")
        chosen = covers.highlights(likeness, weights, merits, covers.faults(*album.quality), is_fit)
        return sighting, [album.photos[number] for number in chosen]

    def _places(self, is_trip: bool) -> list[Place]:
        if (places := places_of(self.album.moments, self._home)) or not is_trip:
            return places
        is_located = any(moment.position or moment.place for moment in self.album.moments)
        if not is_located and (named := place_in(self._name)):
            return [Place(with_article(named), None, None)]
        return self._by_sight()

    def _by_sight(self, leniently: bool = False) -> list[Place]:
        """Not the home's country, and none that any photo's position contradicts."""
        moments = self.album.moments
        if not self._sighting or any(moment.place for moment in moments):
            return []
        if not (country := country_by_sight(self.album.features, leniently)):
            return []
        here = (gazetteer().whereabouts(m.position).inside for m in moments if m.position)
        if any(country not in areas for areas in here) or country in around_home(self._home):
            return []
        return [Place.of(country, SIGHT)]
