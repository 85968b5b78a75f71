"""`--keep FILE`: the titles that a person accepted or typed, as decisions."""

from groupcap.errors import InputError
from groupcap.inputs import cells
from groupcap.inputs.columns import Shape
from groupcap.inputs.folders import list_tables
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.tables import find_table
from groupcap.review.decisions import KEEP, TITLE, Decision
from groupcap.storage import files
from groupcap.storage.files import Location

MOST_KEPT = 1_000_000
LONGEST = 500  # characters

_TITLES = ("title", "suggested_title", "caption")  # the first that a file has is read
_SHAPES = [Shape("kept", ("group_id", name), skippable=(name,)) for name in _TITLES]


def read_kept(location: Location | None, encoding: str | None = None) -> list[Decision]:
    """A blank title hands its album back, and of two rows the later one counts."""
    if location is None:
        return []
    uri = files.absolute(location)
    try:
        table = find_table(uri, uris := list_tables(uri), _SHAPES, ReadOptions(encoding=encoding))
    except InputError as error:
        if "--column" not in str(error):  # which is for the input, and would not help
            raise
        raise InputError(f"--keep {uri} needs the columns group_id and title") from None
    kept, column = dict[str, str](), table.shape.required[1]
    for batch in table.batches(uris):
        titles = [title or "" for title in batch.read(column, cells.words)]
        for row, title in enumerate(titles):
            if len(title) > LONGEST:
                raise batch.error(row, f"a title is limited to {LONGEST} characters")
        kept.update(zip(batch.read("group_id", cells.required_identifier), titles, strict=True))
        if len(kept) > MOST_KEPT:
            raise InputError(f"--keep {uri} is limited to {MOST_KEPT:,} titles")
    return [Decision.new(album, TITLE, title, KEEP) for album, title in kept.items()]
