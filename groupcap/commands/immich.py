"""An Immich library -> the captioning job -> albums in Immich."""

from dataclasses import asdict
from typing import Any

from groupcap import home
from groupcap.albums.languages import find_language
from groupcap.apps.immich.client import NAME, Immich
from groupcap.apps.immich.record import FOLDER, Record
from groupcap.commands import takes
from groupcap.commands.caption import caption
from groupcap.errors import InputError
from groupcap.job import immich as steps
from groupcap.options import CaptionOptions, ImmichOptions, declared
from groupcap.photos.keyed import note_server
from groupcap.progress import Stopwatch
from groupcap.results.single_file import is_file_name
from groupcap.storage import files
from groupcap.storage.lock import locked
from groupcap.summaries import ImageCounts, ImmichSummary

_NO_IMAGES = ImageCounts(images=0, embedded=0, cached=0, failed=0, failures={})


@takes(ImmichOptions)
def immich(options: ImmichOptions) -> ImmichSummary:
    """Suggest albums for the events that have none, and titles for the albums that lack one.

    Immich is changed only with `apply`. The key is read from IMMICH_API_KEY.
    """
    clock = Stopwatch()
    find_language(options.language)
    server = Immich(options.url, options.apply)
    out = files.destination(options.out or home.data_dir() / "immich" / server.user)
    if is_file_name(out):
        raise InputError(f"--out must be a folder, not {out}")
    with locked(f"{out}/{FOLDER}"):
        record, library = Record(out, server.user), steps.read_library(server)
        note_server(out, server.photos_at)
        decided = steps.catch_up(record, library, out)
        wanted, small = steps.wanted_albums(record, library, options.min_photos)
        counts, changes = _NO_IMAGES, []
        if wanted:
            table, shared = steps.as_table(wanted, library), _for_caption(options, out)
            counts = caption(table, images=server.photos_at, one_owner=True, **shared)
            changes = steps.changes(wanted, out)
        if options.apply and changes:
            changes = steps.apply(server, record, changes)
    return ImmichSummary(
        **{name: getattr(counts, name) for name in asdict(_NO_IMAGES)},
        version=server.version,
        photos=len(library.photos),
        albums=len(library.albums),
        decided=decided,
        small_events=small,
        applied=options.apply,
        changes=[_described(each) for each in changes],
        out=out,
        seconds=clock.seconds(),
    )


def _for_caption(options: ImmichOptions, out: str) -> dict[str, Any]:
    names = (each.name for each, _ in declared(CaptionOptions))
    return {name: getattr(options, name) for name in names if hasattr(options, name)} | {"out": out}


def _described(change: steps.Wanted) -> dict[str, Any]:
    return {
        "group_id": change.entry.group_id,
        "was": change.entry.seen.get(NAME),
        "set": change.fields,
        "added": len(change.added),
        "unsure": NAME in change.fields and not change.is_sure,
    }
