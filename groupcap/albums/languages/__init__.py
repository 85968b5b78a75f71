"""The last step: a title's parts become text. Each language is one file here; see `en.toml`."""

import re
import tomllib
from collections.abc import Sequence
from datetime import date
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from babel import Locale
from babel.dates import format_date, format_interval, format_skeleton
from babel.lists import format_list
from babel.numbers import format_decimal
from babel.units import format_unit

from groupcap.albums.places.locating import Place
from groupcap.albums.subjects.tree import YEARLY, subjects
from groupcap.albums.times import Time, When
from groupcap.albums.titles import Title
from groupcap.albums.wording import title_case
from groupcap.errors import InputError
from groupcap.inputs.language_codes import language_code

ENGLISH = "en"  # the tree's own
PHOTOS = "{photos}"  # in a summary, until they are counted

_SKELETONS = {1: "y", 2: "yMMMM", 3: "yMMMMd"}
_DAYS_COUNTED = 10  # a longer album's summary gives its dates
_THIN_SPACE = "\N{THIN SPACE}"  # CLDR's, round a dash. Nobody could type it to search for a title


@cache
def codes() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.toml"))


def find_language(name: str) -> "Language":
    """By its code or its name: de, de-AT, German."""
    if (code := language_code(str(name))) not in codes():
        raise InputError(f"--language must be one of {', '.join(codes())}, not {name!r}")
    return _read(code)


@cache
def _read(code: str) -> "Language":
    return Language(
        code, tomllib.loads(Path(__file__).with_name(f"{code}.toml").read_text("utf-8"))
    )


class Language:
    def __init__(self, code: str, words: dict[str, Any]) -> None:
        self.code, self._locale, self._words = code, Locale.parse(code), words
        is_english = code == ENGLISH
        self.subjects: dict[str, str] = (
            {n: n for n in subjects()} if is_english else words["subjects"]
        )
        self.date = lru_cache(4096)(self._date)

    def title(self, title: Title) -> str:
        patterns = self._words["title"]
        if text := title.words or self._subject(title.subject):
            if title.within:
                text = patterns["detail"].format(title=title.within, detail=text)
            if title.detail:
                text = patterns["detail"].format(title=text, detail=self._later(title.detail))
            if title.place:
                text = patterns[title.place.link].format(title=text, place=title.place.name)
            if title.when:
                is_holiday = title.subject and YEARLY in subjects()[title.subject].marks
                is_one_year = title.when == When.at(title.when.first[0])
                pattern = "year" if is_holiday and is_one_year and not title.place else "date"
                text = patterns[pattern].format(title=text, date=self.date(title.when))
        else:
            text = self._with_no_subject(title.place, title.when)
        return patterns["number"].format(title=text, number=title.number) if title.number else text

    def summary(self, time: Time, is_whole: bool, place: Place | None, shown: Sequence[str]) -> str:
        """Unless all dates are known, and so it `is_whole`, an album may have lasted longer."""
        patterns, text = self._words["summary"], PHOTOS
        if 1 < time.days <= _DAYS_COUNTED:
            days = format_unit(time.days, "duration-day", locale=self._locale)
            days = re.sub(r"(?<=\d) (?=[\u3000-\u9fff])", "", days)
            text = patterns["days" if is_whole else "least_days"].format(summary=text, days=days)
        elif time.days:
            when = (time.days == 1 and is_whole and time.day) or time.month or time.year
            text = patterns["date"].format(summary=text, date=self.date(when, in_a_title=False))
        if place:
            text = patterns[place.link].format(summary=text, place=place.name)
        if shown:
            things = format_list([self.subjects[name] for name in shown], locale=self._locale)
            text = patterns["subjects"].format(summary=text, subjects=things)
        return str(patterns["end"].format(summary=text))

    def counted(self, summary: str, photos: int) -> str:
        """An album can grow with no change to its sample, and then only this is done again."""
        forms = self._words["summary"]["photos"]
        pattern = forms.get(self._locale.plural_form(photos), forms["other"])
        count = format_decimal(photos, locale=self._locale)
        return summary.replace(PHOTOS, pattern.format(count=count), 1)

    def _subject(self, name: str) -> str:
        text = self._later(name) if name else ""
        return text[:1].upper() + text[1:]

    def _later(self, name: str) -> str:
        """A subject that does not begin the title."""
        is_capital = self._words["capitals"] == "every word"
        return title_case(self.subjects[name]) if is_capital else self.subjects[name]

    def _with_no_subject(self, place: Place | None, when: When | None) -> str:
        patterns = self._words["no_subject"]
        if place and when:
            text = (
                patterns["near_place"].format(place=place.name)
                if place.link == "near"
                else place.name
            )
            text = self._words["title"]["date"].format(title=text, date=self.date(when))
        elif place:
            text = patterns["near" if place.link == "near" else "in"].format(place=place.name)
        else:
            text = patterns["date"].format(date=self.date(when)) if when else patterns["photos"]
        return str(text[:1].upper() + text[1:])

    def _date(self, when: When, in_a_title: bool = True) -> str:
        if when.season is not None:
            (year,), (next_year,) = when.first, when.last
            years = f"{year}\N{EN DASH}{next_year % 100:02}" if next_year > year else year
            text: str = self._words["seasons"][when.season].format(year=years)
            is_capital = in_a_title and self._words["capitals"] == "every word"
            return text.capitalize() if is_capital else text
        first, last = (date(*(*end, 1, 1)[:3]) for end in (when.first, when.last))
        skeleton = _SKELETONS[len(when.first)]
        if first != last:
            span = format_interval(first, last, skeleton, locale=self._locale)
            return re.sub(f"[ {_THIN_SPACE}]([\N{EN DASH}])[ {_THIN_SPACE}]", r"\1", span)
        if len(when.first) == 3:
            return format_date(first, "long", self._locale)
        return format_skeleton(skeleton, first, locale=self._locale)
