"""Put a subject, a place and a time into a title that no sibling has, and into a summary."""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from groupcap.albums.occasions.catalogue import COLLECTION, HOLIDAY
from groupcap.albums.places.locating import Place
from groupcap.albums.subjects import Subject
from groupcap.albums.times import Time
from groupcap.albums.wording import listing
from groupcap.captioners.describe import first_free
from groupcap.captioners.wording import content
from groupcap.progress import counted

_LONGEST = 44  # characters, unless more are needed to tell albums apart
_LONGEST_PLACE = 52  # rather than leave the place out


@dataclass(frozen=True)
class Parts:
    """All that is true of an album, the best of each kind first."""

    subjects: Sequence[Subject | None]
    places: Sequence[Place]
    times: Sequence[Time]  # at least one
    details: Sequence[str] = ()  # what else may tell it from its siblings

    def choices(self) -> list[str]:
        """The title, and then longer ones for when a sibling has the same."""
        subject, place, time = self.subjects[0], next(iter(self.places), None), self.times[0]
        whens = [time.month, time.year, ""]
        if subject is None:
            whens.insert(0, time.day * (time.days == 1 and not place))
        elif subject.kind == HOLIDAY:
            whens = [_year_of(subject, time), ""]
        elif subject.kind == COLLECTION and not (place and time.month):
            whens = [""]
        elif content(time.month) & content(subject.text):  # "Winter Hike, Winter 2023"
            whens = [time.year, ""]
        whens = [*filter(None, whens), ""]
        titles = [worded(subject, where, when) for where in (place, None) for when in whens]
        fitting = (title for title in titles if len(title) <= _LONGEST)
        with_place = titles[len(whens) - 1]
        usual = (
            with_place
            if _LONGEST < len(with_place) <= _LONGEST_PLACE
            else next(fitting, titles[-1])
        )
        longer = [time.year, time.month, time.day]
        longer = longer[max((n for n, t in enumerate(longer) if t and t in usual), default=0) :]
        return [
            usual,
            *(worded(subject, place, when) for when in longer if when),
            *(
                f"{usual}: {detail}"
                for detail in self.details
                if not content(detail) & content(usual)
            ),
        ]

    def allow(self, title: str) -> bool:
        """Whether the title says only what is true."""
        title = re.sub(r" \(\d+\)$", "", title)
        base = next(
            (title.removesuffix(f": {d}") for d in self.details if title.endswith(f": {d}")), title
        )
        whens = {when for time in self.times for when in time[:3]} | {""}
        whens |= {
            _year_of(each, time) for each in filter(None, self.subjects) for time in self.times
        }
        return any(
            base == worded(*parts)
            for parts in itertools.product(
                {*self.subjects, None}, {*self.places, None}, filter(base.endswith, whens)
            )
        )


def worded(subject: Subject | None, place: Place | None, when: str) -> str:
    if subject is None:
        if place is None:
            return f"Photos from {when}" if when else "Photos"
        if not when:
            return f"Photos from {'near ' * (place.link == 'near')}{place.name}"
        text = f"near {place.name}" if place.link == "near" else place.name
        text = text[0].upper() + text[1:]
    elif place is None or place.name.removeprefix("the ").casefold() in subject.text.casefold():
        text = subject.text
        if subject.kind == HOLIDAY and when.isdigit():
            return f"{text} {when}"
    elif subject.text == "Around Town":
        text = f"Around {place.name}" if place.is_town else f"Streets of {place.name}"
    else:
        text = subject.text.removeprefix("In the ")
        has_a_place = place.link != "near" and f" {place.link} " in text
        text += f", {place.name}" if has_a_place else f" {place.link} {place.name}"
    return f"{text}, {when}" if when else text


def _year_of(holiday: Subject, time: Time) -> str:
    """A Christmas that lasts into January is that of the year before."""
    if time.month.startswith("January") and re.search("Christmas|New Year's Eve", holiday.text):
        return str(int(time.year) - 1)
    return time.year[:4] if time.days <= 90 else time.year


def told_apart(
    choices: Sequence[Sequence[str]], settled: Sequence[str | None], identities: Sequence[Hashable]
) -> list[str]:
    """A title for each album. Those that are `settled` stay, and copies of an album share one.

    Albums that would have the same title each take their first choice that fits no other album.
    """
    originals = {identity: n for n, identity in reversed(list(enumerate(identities)))}
    wanted = Counter(choices[n][0] for n in originals.values())
    fitting = Counter(title for n in originals.values() for title in set(choices[n]))
    of_original = {
        identity: title for identity, title in zip(identities, settled, strict=True) if title
    }

    def options(usual: str, *longer: str) -> Iterator[str]:
        yield from [usual] * (wanted[usual] == 1)
        yield from (title for title in longer if fitting[title] == 1)
        yield usual
        yield from (f"{usual} ({number})" for number in itertools.count(2))

    open_ones = [n for n in sorted(originals.values()) if identities[n] not in of_original]
    titles = first_free((options(*choices[n]) for n in open_ones), filter(None, settled))
    of_original |= zip((identities[n] for n in open_ones), titles, strict=True)
    return [title or of_original[each] for title, each in zip(settled, identities, strict=True)]


# ---- One plain sentence about an album, made only of what is known.

_COUNT = re.compile(r"([\d,]+) photos?")


def summary(photos: int, when: str, place: Place | None, themes: Sequence[str]) -> str:
    """As in "46 photos over three days in Rome: ruins, fountains and pasta." """
    where = f"{place.link} {place.name}" if place else ""
    start = " ".join(filter(None, [counted(photos, "photos"), when, where]))
    return f"{start}: {listing(themes)}." if themes else f"{start}."


def count_in(text: str | None) -> int:
    found = _COUNT.match(text or "")
    return int(found[1].replace(",", "")) if found else 0


def recounted(text: str, photos: int) -> str:
    """An album can grow with no change to its sample, and then nothing else is worked out again."""
    return _COUNT.sub(counted(photos, "photos"), text, 1)
