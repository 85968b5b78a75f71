"""What is true of one album, and the titles that it could have."""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap.albums import covers
from groupcap.albums.languages import ENGLISH, codes, find_language
from groupcap.albums.moments import COVERED, Moment
from groupcap.albums.names import Name, read_name
from groupcap.albums.places.home import Home
from groupcap.albums.places.locating import Place, places_of
from groupcap.albums.subjects.findings import Finding, Findings, sayable
from groupcap.albums.subjects.tree import PLAIN, UNDATED, YEARLY, Subject, subjects
from groupcap.albums.times import Time, When, time_of
from groupcap.albums.titles import Source, Title, restored
from groupcap.albums.wording import title_case, with_articles
from groupcap.albums.years import within_years
from groupcap.captioners.barred import Barred
from groupcap.groups import TITLE_PARTS, Status

Floats = NDArray[np.float32]

_STILL_COVERED = 0.6  # of the photos, for a place or a time that a title already has
_SURE_ENOUGH = 2 / 3  # of a more particular subject, for it to be better than a number
_TO_OUTRANK_A_SUBJECT = 0.5  # a caption's confidence; a weak network calls far less `ok`
_LEAST_DATED = 1 / 3  # of the photos, for their time to be the album's


@dataclass(frozen=True)
class SeenAlbum:
    row: dict[str, Any]  # as the captioner described it
    name: str
    folders: Sequence[
        str
    ]  # the names of those that it is in, the nearest first, but for its owner's
    language: str | None  # its owner's, if the input says
    years: Sequence[int]  # that its owner has written in its name, or in those of its folders
    count: int | None  # of its photos, if some were not sampled
    span: Sequence[datetime]  # of an event
    moments: Sequence[Moment]  # of every sampled photo, read or not
    photos: Sequence[str]  # the names of those that were read
    addresses: Sequence[str]  # of those
    contents: Sequence[str]  # the hashes of their bytes
    features: Floats  # at length one
    quality: Floats  # (3, photos): brightness, contrast and sharpness, or NaN
    kept: str | None  # a person's title
    cover: str | None  # a person's choice, which may be outside the sample
    earlier: Mapping[str, Any]  # the previous run's `cover` and TITLE_PARTS, or nulls


@dataclass(frozen=True)
class Style:
    """What a job's options say of titles."""

    barred: Barred
    language: str
    with_places: bool
    knows_subjects: bool  # the features are SigLIP's
    trained: Sequence[str] = ()  # the names of the models that the user trained
    phrases: Sequence[str] = ()  # that the user added to the lexicon


class Example(NamedTuple):
    title: Title
    is_safe: bool  # as the title, and not only as an alternative


class Draft:
    def __init__(self, album: SeenAlbum, style: Style, home: Home) -> None:
        self.album, self.style, self.home = album, style, home
        own = album.language if album.language in codes() else None
        self.language = find_language(own or style.language)
        self.name, self.folders = _names(album, self.language.code)
        self.moments = within_years(album.moments, album.years)
        self.dates = [*(each.taken for each in self.moments if each.taken), *album.span]
        self.place = next(iter(self._places(COVERED)), None)
        self.time = self._time(COVERED)
        self.example: Example | None = None
        self.written: tuple[Title, float] | None = None  # a writer's title, and its chance

    # ---- What is true of it.

    def _places(self, covered: float) -> list[Place]:
        """Those that its language can name, the most exact first."""
        found = places_of(self.moments, self.home, covered) if self.style.with_places else []
        return list(filter(None, (place.said_in(self.language.code) for place in found)))

    def _time(self, covered: float) -> Time:
        """By its photos, unless they have no dates or its name gives another."""
        years = self.album.years
        said = self.name.date if years else ()
        if any(date.timetuple()[: len(said[:2])] == said[:2] for date in self.dates):
            latitudes = (each.position.latitude for each in self.moments if each.position)
            return time_of(self.dates, next(latitudes, None), covered)
        day, month = (When.at(*said[:n]) if len(said) >= n else None for n in (3, 2))
        return Time(day, month, When((years[0],), (years[-1],))) if years else Time()

    @cached_property
    def findings(self) -> Findings | None:
        is_shown = ~covers.is_blank(self.album.quality[1])
        if not (self.style.knows_subjects and is_shown.any()):
            return None
        weights = covers.burst_weights(self.album.features, is_shown)
        words = sayable(self.language, self.style.barred)
        return Findings(self.album.features, weights, {date.month for date in self.dates}, words)

    @property
    def is_solemn(self) -> bool:
        is_named_so = any(each.is_solemn for each in (self.name, *self.folders))
        return is_named_so or bool(self.findings and self.findings.is_solemn)

    @cached_property
    def identity(self) -> Hashable:
        """Copies of an album have the same, unless they were named differently."""
        photos = tuple(sorted(feature.tobytes() for feature in self.album.features))
        return photos or self.album.row["group_id"], frozenset(self.moments), self.usual

    # ---- The titles that it could have.

    @property
    def usual(self) -> Title:
        kept = Title(Source.OWNER, self.album.kept) if self.album.kept else None
        learnt = self.example.title if self.example and self.example.is_safe else None
        return kept or self.named or learnt or (self.written or self.suggested)[0]

    @property
    def named(self) -> Title | None:
        """Nothing is added to a name, but the date that was taken out of it."""
        when = When.at(*self.name.date) if self.name.date else None
        return Title(Source.NAME, self.name.words, when=when) if self.name.words else None

    @cached_property
    def suggested(self) -> list[Title]:
        """The likely titles for its photos, the best first. One has no subject."""
        found = self.findings.likely() if self.findings and not self.is_solemn else []
        return [*filter(None, [self._captioned()]), *map(self.title_of, [*found, None])]

    def title_of(self, finding: Finding | None) -> Title:
        """A poor subject gives way to a place, and a collection needs a reason to be dated."""
        place, time, when = self.place, self.time, self.time.month or self.time.year
        if finding is None or (place and PLAIN in finding.subject.marks):
            day = time.day if time.days < 2 and not place else None
            return Title(Source.DATE, place=place, when=day or when)
        subject, made = finding
        is_barely_dated = time.days and len(self.dates) < _LEAST_DATED * len(self.moments)
        is_of_a_time = place or self.album.span or self.name.date
        if is_barely_dated or (UNDATED in subject.marks and not is_of_a_time):
            when = None
        elif YEARLY in subject.marks:
            when = _year_of(subject, time)
        return Title(Source.PHOTOS, "", subject.name, made.name if made else "", place, when)

    def _captioned(self) -> Title | None:
        """A caption is a title only in words that the user has taught the model."""
        row, style = self.album.row, self.style
        if row["status"] != Status.OK or self.language.code != ENGLISH or self.is_solemn:
            return None
        if self.findings and row["confidence"] < _TO_OUTRANK_A_SUBJECT:
            return None
        has_phrase = any(f" {phrase} " in f" {row['caption']} " for phrase in style.phrases)
        if not (has_phrase or row["model"] in style.trained):
            return None
        words, when = title_case(with_articles(row["caption"])), self.time.month or self.time.year
        return Title(Source.PHOTOS, words, place=self.place, when=when)

    def choices(self) -> list[Title]:
        """Its usual title, and then those with a more exact date or a more particular subject."""
        usual = self.usual
        grain = len(usual.when.first) if usual.when else 0
        whens = [when for when in self.time.whens if len(when.first) > grain]
        is_dated = read_name(usual.words).is_dated or (usual.source == Source.NAME and usual.when)
        dated = [] if is_dated else [usual._replace(when=when) for when in whens]
        kinds = (each for each in self.suggested if _is_a_kind(each.subject, usual.subject))
        finer = [each for each in kinds if self.chance(each) >= _SURE_ENOUGH]
        if usual.source == Source.NAME:
            outer = [each.words for each in self.folders if each.words][:1]
            return [usual, *(usual._replace(within=words) for words in outer), *dated]
        return [usual, *dated, *finer] if usual.when else [usual, *finer, *dated]

    def settled(self) -> Title | None:
        """A person's title. Or the previous run's, while it is true and nearly as good as any."""
        usual = self.usual
        if usual.source == Source.OWNER:
            return usual
        places = [*self._places(COVERED), *self._places(_STILL_COVERED)]
        places += [place._replace(link="near") for place in places]
        title = restored(json.loads(self.album.earlier[TITLE_PARTS.name] or "{}"), places)
        whens = [usual.when, *self.time.whens, *self._time(_STILL_COVERED).whens]
        if not title or title.words != usual.words or title.when not in whens:
            return None
        if title.within not in ("", *(each.words for each in self.folders)):
            return None
        if title[:4] == usual[:4]:  # but for the place, the date and the number
            return title
        may_stay = not (title.words or self.is_solemn) and self.findings
        return title if may_stay and may_stay.is_nearly_best(title.subject, title.detail) else None

    def chance(self, title: Title) -> float:
        """That it says nothing false. A person's words, a place and a date are taken to be true."""
        if title.source == Source.EXAMPLE:  # whose photos suggest the same
            return self.chance(self.suggested[0])
        if title.source == Source.WRITER and self.written:
            return self.written[1]
        if title.source != Source.PHOTOS:
            return 1.0
        if title.subject and self.findings:
            return round(self.findings.chance(title.subject, title.detail), 3)
        return float(self.album.row["confidence"])

    def say(self, title: Title) -> str:
        return self.language.title(title)


def _names(album: SeenAlbum, language: str) -> tuple[Name, list[Name]]:
    """Its own, and its folders'. A machine's, such as JPG, gives way to its folder's."""
    own, *outer = (read_name(each, language) for each in (album.name, *album.folders))
    if not (own.words or own.date) and re.search(r"[^\W\d]{3}", album.name):
        for number, name in enumerate(outer[:2]):
            if name.words:
                return name, outer[number + 1 :]
    return own, outer


def _is_a_kind(name: str, of: str) -> bool:
    return bool(name) and any(each.name == of for each in [*subjects()[name].lineage()][1:])


def _year_of(holiday: Subject, time: Time) -> When | None:
    """A Christmas that is kept in January is that of the year before."""
    if not (holiday.months and time.month and time.month.season is None):
        return time.year
    year, month = time.month.first
    return When.at(year + round((month - holiday.months[0]) / 12))
