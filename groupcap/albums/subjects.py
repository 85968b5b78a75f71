"""The first part of a title: an occasion, what the photos show, or the album's own name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from groupcap.albums.names import Name
from groupcap.albums.occasions.catalogue import COLLECTION, EVENT, SOLEMN, TRAVEL
from groupcap.albums.occasions.recognition import Finding, Sighting
from groupcap.albums.wording import listing, title_case, with_articles
from groupcap.captioners.people import names_person
from groupcap.captioners.wording import Phrase, content, stems
from groupcap.groups import Status

_SURE, _LIKELY, _STILL_TRUE = 0.5, 0.42, 0.15  # an occasion's score
_LIKELY_COLLECTION = 0.35  # lower, since a collection's title is a general word
_PARTICULAR = 0.7  # of its family's score, for an occasion to be preferred to the general title
_SURE_OF_A_SPORT = 0.6
_FITS_THE_NAME = 0.5  # the share of photos that are to be expected at the occasion in a name
_ONE_THING = 0.75  # the share of its first theme, in an album of one thing
_SHOWN_THROUGHOUT = 0.6  # the share of an occasion that outranks that thing
_MAIN_THEME = 0.2  # a share
_LONGEST_NAME = 48
_VIEWS = ("sightseeing", "town", "scenery", "faith", "seasons")  # families
_PORTABLE = ("food", "documents", "art", "people", "home")  # they look alike in any country
_OUTINGS = ("outdoors", "water", "snow")


class Subject(NamedTuple):
    text: str
    kind: str = COLLECTION  # as a family of occasions has


PEOPLE = Subject("People")


def best_subject(row: Mapping[str, Any], sighting: Sighting | None, name: Name) -> Subject | None:
    """`row` is what the captioner said. A general word that is true beats one that may be false."""
    if is_solemn(sighting, name):
        return _own_name(name, EVENT)
    return _from_name(name, sighting) or _from_photos(row, sighting) or _own_name(name, EVENT)


def under_its_name(subject: Subject, name: Name) -> Subject:
    """As in "Lake District: Hiking". A name that starts with a capital was typed as a title."""
    is_typed = name.words[:1].isupper() and not name.words.isupper() and not name.occasion
    if not is_typed or subject.kind == COLLECTION or content(name.words) & content(subject.text):
        return subject
    text = f"{title_case(name.words)}: {subject.text}"
    return subject._replace(text=text) if len(text) <= _LONGEST_NAME else subject


def _from_photos(row: Mapping[str, Any], sighting: Sighting | None) -> Subject | None:
    occasions, collections = list[Finding](), list[Finding]()
    for each in sighting.findings if sighting else ():
        is_collection = each.occasion.family.kind == COLLECTION
        if each.score >= (_LIKELY_COLLECTION if is_collection else _LIKELY):
            (collections if is_collection else occasions).append(each)
    found, collection = _most_particular(occasions), _most_particular(collections)
    shown = _from_caption(row) if row["status"] == Status.OK else None
    is_one_thing = any(theme["share"] >= _ONE_THING for theme in _things(row)[:1])
    if shown and is_one_thing and not (found and _outranks_one_thing(found, shown)):
        is_plural = collection and stems(collection.occasion.title) == stems(shown.text)
        return _of(collection) if collection and is_plural else shown
    if shown and found and found.score < _SURE_OF_A_SPORT and _is_sport(found, shown):
        return shown
    if found and (found.score >= _SURE or not collection or _is_of_people(collection)):
        return _of(found)
    if shown and (not collection or _is_of_people(collection) or " and " in shown.text):
        return shown
    if collection:
        return _of(collection)
    themes = main_themes(row)[:2]
    if sum(each["share"] for each in themes) >= 0.5:
        return Subject(title_case(listing([each["phrase"] for each in themes])))
    vague = (f for f in sighting.findings if not f.occasion.shows) if sighting else ()
    general = next((f for f in vague if f.score >= _LIKELY_COLLECTION and is_view(f)), None)
    return _of(general) if general else None


def true_subjects(
    row: Mapping[str, Any], sighting: Sighting | None, name: Name
) -> Iterator[Subject]:
    """All that a title may go on saying, though it would not be chosen now."""
    yield from filter(None, [_own_name(name, EVENT)])
    if is_solemn(sighting, name):
        return
    yield from filter(None, [_from_name(name, sighting)])
    yield from (_of(f) for f in (sighting.findings if sighting else ()) if f.score >= _STILL_TRUE)
    for text in filter(None, (row["caption"], *row["alternatives"])):
        yield Subject(title_case(with_articles(text)))
    themes = _things(row)
    yield from (Subject(title_case(theme["phrase"].rpartition(" ")[2])) for theme in themes[:1])
    for first in themes:
        if first["share"] >= 1 / 3:
            yield Subject(title_case(first["phrase"]))
        for second in themes:
            yield Subject(title_case(listing([first["phrase"], second["phrase"]])))


def is_solemn(sighting: Sighting | None, name: Name) -> bool:
    is_named_so = bool(name.occasion and name.occasion.family.kind == SOLEMN)
    return is_named_so or bool(sighting and sighting.is_solemn)


def may_be_a_trip(subject: Subject | None, sighting: Sighting | None) -> bool:
    """Sushi says nothing of where it was eaten. Streets and landscapes do."""
    if subject and subject.kind != COLLECTION:
        return subject.kind == TRAVEL
    if subject or not sighting:
        return False
    return sum(sighting.fits[family] for family in _PORTABLE) < 0.4


def main_themes(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those that are sure enough to be said: more than one photo shows each, if there are more."""
    least = max(_MAIN_THEME, min(0.6, 1.5 / row["n_targets"]))
    return [theme for theme in _things(row) if theme["share"] >= least]


def _things(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [theme for theme in row["themes"] or () if not _is_only_people(theme["phrase"])]


def _is_only_people(text: str) -> bool:
    """As "older people" is, which nobody would call an album."""
    phrase = Phrase.split(text)
    return not phrase.after and phrase.subject in _PEOPLE


_PEOPLE = {"people", "person", "man", "men", "woman", "women", "crowd", "couple", "group", "adults"}


def _from_caption(row: Mapping[str, Any]) -> Subject | None:
    return (
        None
        if _is_only_people(row["caption"])
        else Subject(title_case(with_articles(row["caption"])))
    )


def _from_name(name: Name, sighting: Sighting | None) -> Subject | None:
    """An occasion that the name says, unless the photos are plainly of something else."""
    if not name.occasion:
        return None
    family = name.occasion.family
    is_a_trip = family.name == "sightseeing" and name.is_personal  # on which anything may happen
    if sighting and sighting.fits[family.name] < _FITS_THE_NAME and not is_a_trip:
        return None
    if name.is_personal and (own := _own_name(name, family.kind)):
        return own
    return None if family.kind == COLLECTION else Subject(name.occasion.title, family.kind)


def _own_name(name: Name, kind: str) -> Subject | None:
    return Subject(title_case(name.words), kind) if 0 < len(name.words) <= _LONGEST_NAME else None


def _most_particular(findings: Sequence[Finding]) -> Finding | None:
    """The best; or an occasion that is nearly as good, if the best is a general title or a view."""
    for other in findings:
        if is_view(findings[0]) and other.occasion.family.name in _OUTINGS and other.score >= _SURE:
            return other
    for other in findings:
        is_kin = other.occasion.family is findings[0].occasion.family and other.occasion.shows
        if is_kin and other.score >= _PARTICULAR * findings[0].score:
            return other
    return next(iter(findings), None)


def _outranks_one_thing(found: Finding, shown: Subject) -> bool:
    """Photos of departure gates are "At the Airport", but those of windmills not "Sightseeing"."""
    return found.share >= _SHOWN_THROUGHOUT and not (is_view(found) or _is_sport(found, shown))


def _is_sport(found: Finding, shown: Subject) -> bool:
    """Whether the caption names a sport. The captioner knows many more than there are occasions."""
    family, words = found.occasion.family.name, shown.text.lower().split()
    if any(names_person(words, at) for at in range(len(words))):
        return False
    return family == "sports" or (family in _OUTINGS and words[-1].endswith("ing"))


def is_view(found: Finding) -> bool:
    return found.occasion.family.name in _VIEWS


def _is_of_people(found: Finding) -> bool:
    return found.occasion.family.name == "people"


def _of(found: Finding) -> Subject:
    return Subject(found.occasion.title, found.occasion.family.kind)
