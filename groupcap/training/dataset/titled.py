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
_WITH_OWNERS = ("owner/album", "owner column")  # layouts


def titled_groups(output: Output, with_writer: bool) -> list[Group]:
    """Each album that has a decided title, against the owner's others. `unit` is its owner."""
    if output.kind != "albums" or not output.published.side_files("_photos"):
        raise InputError(f"{output.root} must be an output of albums, made by this release")
    has_owners = output.summary.get("layout") in _WITH_OWNERS
    labels = dict(_labels(output, with_writer))
    owner_of = {id: id.partition("/")[0] if has_owners else "" for id in labels}
    owners, users = {*owner_of.values()}, defaultdict(set)
    for id, label in labels.items():
        for word in label:
            users[word].add(owner_of[id])
    least = min(_LEAST_OWNERS, len(owners))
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
        if (owner := row["group_id"].partition("/")[0] if has_owners else "") in owners:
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


def _labels(output: Output, with_writer: bool) -> Iterator[tuple[str, list[str]]]:
    """The words of each title's subject. An album gets its own place and date again."""
    stored = [d for uri in decisions.decision_files(output.root) for d in decisions.read_file(uri)]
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
