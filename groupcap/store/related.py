"""Find all that the store holds of some photos: every version and copy, at every address."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.errors import GroupcapError
from groupcap.inputs.photo_folder import file_kind, is_photo_kind
from groupcap.photos.address import IMAGE_SUFFIX, files_named, is_web
from groupcap.photos.facts import content_hash
from groupcap.photos.fetch import fetch_all
from groupcap.photos.fetched import Fetched
from groupcap.photos.policy import ReadPolicy
from groupcap.redaction import without_needless_hash
from groupcap.storage import files
from groupcap.storage.scratch import Scratch, batched
from groupcap.store.table import ID_MARK, FeatureStore

_SCHEMA = pa.schema(dict.fromkeys(["key", "place", "id"], pa.string()) | {"content": pa.binary()})
_PRESENT = pa.schema({"address": pa.string(), "content": pa.binary()})
_PICTURE = rf"(?i)^(https?://[^?]*{IMAGE_SUFFIX})\?.*"


class Related(NamedTuple):
    keys: list[str]
    elsewhere: int  # addresses of those keys that were not asked for
    copies: int  # further addresses, of files with the same bytes
    unmatched: list[str]  # the addresses that match nothing


def related_keys(
    stores: Sequence[FeatureStore], addresses: Sequence[str], scratch: Scratch
) -> Related:
    """Find the images at or under `addresses`.

    Those images lead to others with the same key or `image_id`, and these to whatever else was
    stored from their addresses. Last come the files with the same bytes as any of these, such as
    the photo under its folder's former name. To find too much costs only embedding it again.
    """
    scratch.load("held", _SCHEMA, (rows for store in stores for rows in _rows(store)))
    column = pa.chunked_array([addresses], pa.string())
    given = pa.table({"address": column, "place": pc.utf8_rtrim(_places(column), "/")})
    scratch.load("given", given.schema, [given])
    scratch.db.execute("""
        CREATE TABLE named AS
        SELECT address, held.* FROM given JOIN held USING (place)
        UNION ALL
        SELECT address, held.* FROM given JOIN held
            ON held.place >= given.place || '/' AND held.place < given.place || '0' -- follows /""")
    keys = scratch.table("""
        WITH same_key AS (FROM held SEMI JOIN named USING (key)),
        same_id AS (FROM held SEMI JOIN same_key USING (id)),
        places AS (SELECT place FROM same_key UNION SELECT place FROM same_id)
        SELECT DISTINCT key FROM held SEMI JOIN places USING (place)""")["key"]
    matched = set(scratch.table("SELECT DISTINCT address FROM named")["address"].to_pylist())
    scratch.db.register("chosen", pa.table({"key": keys}))
    elsewhere = scratch.value("""
        SELECT count(DISTINCT place) FROM (FROM held SEMI JOIN chosen USING (key))
        ANTI JOIN named USING (place)""")
    unnamed = [each for each in addresses if each not in matched]
    scratch.load("present", _PRESENT, (rows for each in unnamed for rows in _files_at(each)))
    query = "SELECT DISTINCT address FROM present SEMI JOIN held USING (content)"
    matched.update(scratch.table(query)["address"].to_pylist())
    copies = scratch.table("""
        WITH contents AS (
            SELECT content FROM held SEMI JOIN chosen USING (key) UNION SELECT content FROM present)
        SELECT DISTINCT key, place FROM (FROM held SEMI JOIN contents USING (content))
        ANTI JOIN chosen USING (key)""")
    return Related(
        keys.to_pylist() + copies["key"].unique().to_pylist(),
        elsewhere,
        len(copies["place"].unique()),
        [each for each in addresses if each not in matched],
    )


def _files_at(address: str) -> Iterator[pa.Table]:
    """The content of the photos there. They may have been renamed since a job last saw them."""
    if is_web(address):
        return
    with suppress(GroupcapError):  # erasing must not depend on access to the photos
        paths: Iterable[str] = [address]
        if files.is_folder(address):
            paths = (
                f"{address}/{each.path}"
                for each in files.walk(address)
                if is_photo_kind(file_kind(each.path))
            )
        for some in batched(paths):
            fetched = (
                each for _, each in fetch_all(some, ReadPolicy()) if isinstance(each, Fetched)
            )
            hashes = [content_hash(each.content) for each in fetched]
            yield pa.table([[address] * len(hashes), hashes], schema=_PRESENT)


def _rows(store: FeatureStore) -> Iterator[pa.Table]:
    for rows in store.scan(["key", "image", "detail", "content_hash"]):
        marks = pc.extract_regex(rows["detail"], rf"{re.escape(ID_MARK)}(?P<id>[0-9a-f]+)$")
        columns = [rows["key"], _places(rows["image"]), pc.struct_field(marks, "id")]
        yield pa.table([*columns, rows["content_hash"]], schema=_SCHEMA)


def _places(addresses: pa.ChunkedArray) -> pa.Array:
    """Less what may have rotated. After a picture's name, a query only chooses a size of it."""
    named = pc.replace_substring_regex(files_named(addresses), _PICTURE, r"\1")
    hashed = pc.match_substring_regex(named, r"(?i)^https?://.*hidden=")
    plain = list(map(without_needless_hash, named.filter(hashed).to_pylist()))
    return pc.replace_with_mask(named, hashed, pa.array(plain, named.type))
