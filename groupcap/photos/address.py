"""Where an image is, and the key under which its feature is stored."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.redaction import MAY_HOLD_SECRETS, unsigned, without_secrets
from groupcap.storage import files

FORBIDDEN = "forbidden://"  # put before a local path that must not be read
IMAGE_SUFFIX = r"\.(?:jpe?g|png|gif|webp|avif|hei[cf]|tiff?|bmp)"  # a pattern
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
SOURCE = r"^(?:\w+://[^/?#]*|/|)"  # a pattern: the bucket or the host, or `/` for a local file

# Parameters that grant access to a picture for a while, and do not choose the picture.
_TOKEN = r"[\w.-]*(?:token|signature|hmac|expir|nonce)[\w.-]*|sign?|exp|auth(?:_key)?|hdn(?:ts|ea)"
_WEB_PICTURE_WITH_QUERY = rf"(?i)^https?://[^?]*{IMAGE_SUFFIX}\?"


class ImageRef(NamedTuple):
    name: str  # as the user wrote it, less any secret; this is what output shows
    address: str  # absolute, and still signed; this is what is fetched
    key: str
    image_id: str | None = None


IMAGE_SCHEMA = pa.schema([(field, pa.string()) for field in ImageRef._fields])


def image_table(images: Sequence[ImageRef]) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(images, pa.struct(IMAGE_SCHEMA)))


def locate(
    name: str,
    root: str,
    image_id: str | None = None,
    version: str | None = None,
    *,
    confined: bool = False,
) -> ImageRef:
    """Resolve `name` against `root`. Without a `version`, a remote image is taken as unchanging.

    A `confined` name comes from elsewhere, and may reach no local file outside `root`.
    """
    if _SCHEME.match(name):
        address = name
    elif name.startswith("/") or not _SCHEME.match(root):
        address = _local_path(name, root)
        if confined and not _is_under(address, root):
            address, image_id = FORBIDDEN + address, None
        elif not (found := files.local_version(address)):
            others = (_local_path(spelling, root) for spelling in _other_spellings(name))
            usable = (path for path in others if not confined or _is_under(path, root))
            address = next(filter(files.local_version, usable), address)
            version = version or files.local_version(address)
        else:
            version = version or found
    else:
        address = f"{root}/{name.removeprefix('./')}"
    safe = without_secrets(address)
    key = key_of(safe, image_id, version)
    return ImageRef(name if safe == address else unsigned(name), address, key, image_id)


def key_of(stored_address: str, image_id: str | None, version: str | None) -> str:
    identity = f"id:{image_id}" if image_id else stored_address
    text = f"{identity}\n{version or ''}".encode(errors="surrogateescape")
    return hashlib.blake2b(text, digest_size=16).hexdigest()


def stored_addresses(addresses: pa.ChunkedArray) -> pa.Array:
    """Each as the store holds it: without its password and signature."""
    array = addresses.combine_chunks()
    signed = pc.match_substring_regex(array, MAY_HOLD_SECRETS, ignore_case=True).fill_null(False)
    safe = [without_secrets(address) for address in array.filter(signed).to_pylist()]
    return pc.replace_with_mask(array, signed, pa.array(safe, array.type))


def files_named(addresses: pa.ChunkedArray) -> pa.Array:
    """Each less all that is known to rotate. Two addresses of one file give the same text.

    A token is dropped only after a picture's name: in `get.php?token=7` it may be the name.
    """
    array = stored_addresses(addresses)
    has_query = pc.match_substring_regex(array, _WEB_PICTURE_WITH_QUERY).fill_null(False)
    plain = array.filter(has_query)
    for pattern in (rf"(?i)([?&])(?:{_TOKEN})=[^&]*", r"([?&])&+", r"()[?&]$"):
        plain = pc.replace_substring_regex(plain, pattern, r"\1")
    return pc.replace_with_mask(array, has_query, plain)


def sources_of(addresses: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.struct_field(pc.extract_regex(addresses, f"(?P<source>{SOURCE})"), "source")


def _local_path(name: str, root: str) -> str:
    return os.path.normpath(os.path.join(root, name))  # noqa: PTH118 (hot path)


def _is_under(path: str, root: str) -> bool:
    return path.startswith(f"{root.rstrip('/')}/")


def _other_spellings(name: str) -> list[str]:
    """As Windows writes folders, as web pages write spaces, and with either form of accents."""
    slashed = name.replace("\\", "/").replace("\N{NO-BREAK SPACE}", " ")
    spellings = [
        slashed,
        unicodedata.normalize("NFC", slashed),
        unicodedata.normalize("NFD", slashed),
    ]
    return [spelling for spelling in dict.fromkeys(spellings) if spelling != name]


def is_local(address: str) -> bool:
    return address.startswith("/")


def is_web(address: str) -> bool:
    return address[:8].lower().startswith(("http://", "https://"))
