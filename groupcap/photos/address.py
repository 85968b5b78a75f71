"""Where an image is, and the key under which its feature is stored."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.redaction import IMAGE_SUFFIX as IMAGE_SUFFIX
from groupcap.redaction import cleaned, unsigned, without_secrets
from groupcap.storage import files

FORBIDDEN = "forbidden://"  # put before a local path that must not be read
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
SOURCE = r"^(?:\w+://[^/?#]*|/|)"  # a pattern: the bucket or the host, or `/` for a local file

# Parameters that grant access to a picture for a while, and do not choose the picture.
_TOKEN = r"[\w.-]*(?:token|signature|hmac|expir|nonce)[\w.-]*|sign?|exp|auth(?:_key)?|hdn(?:ts|ea)"
_TOKEN_ITEM = re.compile(rf"(?i)(?:{_TOKEN})=.*")
_WEB_PICTURE_WITH_QUERY = re.compile(rf"(?i)https?://[^?]*{IMAGE_SUFFIX}\?")
_MAY_HOLD_SECRETS = r"^[A-Za-z][A-Za-z0-9+.-]*://.*[?#@=]"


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
    """Resolve `name` against `root`.

    A `confined` name comes from elsewhere, and may reach no local file outside `root`.
    """
    if name.startswith("s3://"):  # by far the commonest in a large job, and it holds no secret
        return ImageRef(name, name, key_of(name, image_id, version), image_id)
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
    shown = name if without_secrets(address) == address else cleaned(name)
    return ImageRef(shown, address, key_of(address, image_id, version), image_id)


def told_apart(images: Sequence[ImageRef | None]) -> Sequence[ImageRef | None]:
    """A group's images. Where only secrets tell two apart, their names get a hash of those."""
    first: dict[str, ImageRef] = {}
    shared = {
        image.name
        for image in images
        if image
        and (other := first.setdefault(image.name, image)).key != image.key
        and other.address != image.address
        and is_web(image.address)
    }
    return [
        image._replace(name=cleaned(image.address, always_hash=True))
        if image and image.name in shared
        else image
        for image in images
    ]


def key_of(address: str, image_id: str | None, version: str | None) -> str:
    """It hashes the secrets too, but for a known signature, since they may choose the picture."""
    is_literal = address.startswith(("/", "s3://"))
    identity = f"id:{image_id}" if image_id else address if is_literal else unsigned(address)
    text = f"{identity}\n{version or ''}".encode(errors="surrogateescape")
    return hashlib.blake2b(text, digest_size=16).hexdigest()


def stored_addresses(addresses: pa.ChunkedArray) -> pa.Array:
    """Each as an output holds it."""
    return _rewritten(addresses, without_secrets)


def files_named(addresses: pa.ChunkedArray) -> pa.Array:
    """Each as the store holds it. Its secrets are hashed, so that two files never get one text.

    A token is dropped only after a picture's name: in `get.php?token=7` it may be the name.
    """
    return _rewritten(addresses, _file_named)


def _file_named(address: str) -> str:
    if _WEB_PICTURE_WITH_QUERY.match(address):
        base, _, query = unsigned(address).partition("?")
        items = [item for item in query.split("&") if item and not _TOKEN_ITEM.match(item)]
        address = f"{base}?{'&'.join(items)}" if items else base
    return cleaned(address, always_hash=True)


def _rewritten(addresses: pa.ChunkedArray, rewrite: Callable[[str], str]) -> pa.Array:
    array = addresses.combine_chunks()
    chosen = pc.match_substring_regex(array, f"(?s){_MAY_HOLD_SECRETS}").fill_null(False)
    texts = list(map(rewrite, array.filter(chosen).to_pylist()))
    return pc.replace_with_mask(array, chosen, pa.array(texts, array.type))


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
