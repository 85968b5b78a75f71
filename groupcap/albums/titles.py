"""A title as a record of parts, and titles for an owner's albums that differ from each other."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from groupcap.albums.places.locating import Place
from groupcap.albums.times import When


class Source(StrEnum):
    """Where a title's subject came from, in order of authority."""

    OWNER = "owner"
    NAME = "name"
    EXAMPLE = "example"  # what the owner decided for a like album
    WRITER = "writer"
    PHOTOS = "photos"
    DATE = "date"  # it has no subject


class Title(NamedTuple):
    """Only a `Language` makes text of it."""

    source: Source
    words: str = ""  # that are said as they are, in place of a subject
    subject: str = ""  # this and the next are names in the tree
    detail: str = ""
    place: Place | None = None
    when: When | None = None
    number: int = 0
    within: str = ""  # the name of its folder, which goes before its own

    def stored(self) -> dict[str, Any]:
        """For the next run, which has the places to compare this one's name with."""
        parts = self._replace(place=None)._asdict()
        parts["place"] = self.place and [self.place.link, self.place.name]
        return {name: part for name, part in parts.items() if part}


def restored(stored: dict[str, Any], places: Sequence[Place]) -> Title | None:
    """None if there was none, or its place is not among `places`."""
    if not stored:
        return None
    parts = {name: stored[name] for name in Title._fields if name in stored}
    if "when" in parts:
        first, last, season = parts["when"]
        parts["when"] = When(tuple(first), tuple(last), season)
    if "place" in parts:
        parts["place"] = next((p for p in places if [p.link, p.name] == parts["place"]), None)
        if parts["place"] is None:
            return None
    return Title(Source(parts.pop("source")), **parts)


class Untitled(Protocol):
    """An album, as far as telling it from the others goes."""

    @property
    def identity(self) -> Hashable:
        """Copies of an album have the same."""

    @property
    def usual(self) -> Title:
        """The title that it would have by itself."""

    def settled(self) -> Title | None:
        """A title that it already has, and should keep."""

    def choices(self) -> list[Title]:
        """Its usual title, and then longer ones."""

    def say(self, title: Title) -> str: ...


def told_apart(albums: Sequence[Untitled]) -> list[Title]:
    """A title for each. A person's words come first, so a suggestion never displaces a name."""
    titles, taken = dict[Hashable, Title](), set[str]()
    originals = {album.identity: album for album in reversed(albums)}
    for sources in ({Source.OWNER}, {Source.NAME}, {*Source} - {Source.OWNER, Source.NAME}):
        rivals = [a for a in albums if a.usual.source in sources and originals[a.identity] is a]
        for album in rivals:
            title = album.settled()
            if title and (title.source == Source.OWNER or album.say(title) not in taken):
                titles[album.identity] = title
                taken.add(album.say(title))
        for album, options in zip(rivals, _options(rivals), strict=True):
            if album.identity not in titles:
                titles[album.identity] = next(t for t in options if album.say(t) not in taken)
                taken.add(album.say(titles[album.identity]))
    return [titles[album.identity] for album in albums]


def _options(albums: Sequence[Untitled]) -> Iterator[Iterator[Title]]:
    """Albums that would have the same title each prefer their first choice that fits no other."""
    choices = [{album.say(title): title for title in album.choices()} for album in albums]
    wanted = Counter(next(iter(each)) for each in choices)
    fitting = Counter(itertools.chain(*choices))

    def options(own: dict[str, Title]) -> Iterator[Title]:
        (text, usual), *longer = own.items()
        yield from [usual] * (wanted[text] == 1)
        yield from (title for text, title in longer if fitting[text] == 1)
        yield usual
        yield from (usual._replace(number=number) for number in itertools.count(2))

    return map(options, choices)
