"""Labelled groups from an output's albums, so that a network can learn its owners' wording."""

import re
from collections import defaultdict
from collections.abc import Iterator

from groupcap.albums.name_dates import without_dates
from groupcap.albums.sampling import Album, album_groups
from groupcap.albums.titles import Source
from groupcap.errors import InputError
from groupcap.groups import Group
from groupcap.options import AlbumOptions
from groupcap.photos.address import locate
from groupcap.progress import counted, log
from groupcap.review import decisions
from groupcap.review.albums import Albums
from groupcap.review.outputs import Output
from groupcap.training.scores.metrics import words

_LEAST_OWNERS = 3  # who use a word, so that nobody's name or pet turns up in another's title
_ONE_OWNER, _NO_OWNER = "one owner", "no owner"  # layouts


def titled_groups(output: Output, with_writer: bool) -> list[Group]:
    """Each album that has a decided title, against the owner's others. `unit` is its owner."""
    if output.kind != "albums" or not output.published.side_files("_photos"):
        raise InputError(f"{output.root} must be an output of albums, made by this release")
    layout = output.summary.get("layout")
    labels = dict(_labels(output, with_writer))
    owner_of = {id: _owner(id, layout) for id in labels}
    owners, users = {*owner_of.values()}, defaultdict(set)
    for id, label in labels.items():
        for word in label:
            users[word].add(owner_of[id])
    least = 1 if layout == _ONE_OWNER else _LEAST_OWNERS
    shared = {
        id: label for id, label in labels.items() if all(len(users[w]) >= least for w in label)
    }
    if private := len(labels) - len(shared):
        log.warning(
            f"left out for a word that under {least} owners use: {counted(private, 'titles')}"
        )
    if not shared:
        raise InputError(
            f"{output.root} has no titles to learn from; decide on some with `groupcap review`"
            + ", or add --writer-titles" * (not with_writer)
        )
    photos = defaultdict(list)
    for row in output.published.side_table("_photos"):
        if (owner := _owner(row["group_id"], layout)) in owners:
            photos[owner, row["group_id"]].append(locate(row["address"], "/"))
    albums = (Album(id, owner, own, {}) for (owner, id), own in sorted(photos.items()))
    return [
        group._replace(
            columns={
                "label": " ".join(shared[group.id]),
                "unit": owner_of[group.id] if len(owners) > 1 else group.id,
            }
        )
        for group in album_groups(albums, AlbumOptions())
        if group.id in shared
    ]


def _owner(album: str, layout: str | None) -> str:
    """Albums with no owner may each be another person's."""
    return "" if layout == _ONE_OWNER else album if layout == _NO_OWNER else album.partition("/")[0]


def _labels(output: Output, with_writer: bool) -> Iterator[tuple[str, list[str]]]:
    """The words of each title's subject. An album gets its own place and date again."""
    stored = list(decisions.read_files(decisions.decision_files(output.root)))
    ledger = Albums(output, stored).ledger
    for table in output.published.columns(["group_id", "suggested_title", "title_source", "place"]):
        for row in table.to_pylist():
            is_wanted = with_writer and row["title_source"] == Source.WRITER
            title = ledger.in_force(row["group_id"], decisions.TITLE)
            title = without_dates(title or (row["suggested_title"] if is_wanted else ""))
            if place := (row["place"] or "").partition(",")[0]:
                title = re.sub(
                    rf"(?i)(\b(in|on|at|to|near) )?(the )?\b{re.escape(place)}\b", "", title
                )
            if (label := words(title)) and not re.search(r"\d", title):
                yield row["group_id"], label
