"""Where an image is, and the key under which its feature is stored."""

import hashlib
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from groupcap.storage import files

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_PASSWORD = re.compile(r"(?<=://)[^/?#]*@")

# The parameter that holds a signature, and the ones that are reissued with it.
_SIGNING_SCHEMES = {
    "x-amz-signature": re.compile(r"x-amz-.*|x-id"),
    "x-goog-signature": re.compile(r"x-goog-.*"),
    "signature": re.compile(  # S3's older scheme, CloudFront, Cloud CDN
        r"signature|expires|policy|key-pair-id|keyname|awsaccesskeyid|googleaccessid|x-amz-.*"
    ),
    "sig": re.compile(r"sig|s[eiprstv]|spr|sip|srt|sk(oid|tid|[estv])"),  # Azure
}


class ImageRef(NamedTuple):
    name: str  # as the user wrote it, less any secret; this is what output shows
    address: str  # absolute, and still signed; this is what is fetched
    key: str


IMAGE_SCHEMA = pa.schema([(field, pa.string()) for field in ImageRef._fields])


def image_table(images: Sequence[ImageRef]) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(images, pa.struct(IMAGE_SCHEMA)))


def locate(
    name: str, root: str, image_id: str | None = None, version: str | None = None
) -> ImageRef:
    """Resolve `name` against `root`. Without a `version`, a remote image is taken as unchanging."""
    if _SCHEME.match(name):
        address = name
    elif name.startswith("/") or not _SCHEME.match(root):
        address = os.path.normpath(os.path.join(root, name))  # noqa: PTH118 (hot path)
    else:
        address = f"{root}/{name.removeprefix('./')}"
    if not version:
        version = files.local_version(address) if is_local(address) else ""
    identity = f"id:{image_id}" if image_id else without_secrets(address)
    key = hashlib.blake2b(os.fsencode(f"{identity}\n{version}"), digest_size=16).hexdigest()
    return ImageRef(without_secrets(name), address, key)


def is_local(address: str) -> bool:
    return address.startswith("/")


def is_web(address: str) -> bool:
    return address[:8].lower().startswith(("http://", "https://"))


def without_secrets(address: str) -> str:
    """A web address less its password and signature, and otherwise unchanged to the letter."""
    if not is_web(address):
        return address
    base, mark, query = _PASSWORD.sub("", address, count=1).partition("?")
    parameters = [(item.partition("=")[0].lower(), item) for item in query.split("&")]
    names = {name for name, _ in parameters}
    schemes = [scheme for name, scheme in _SIGNING_SCHEMES.items() if name in names]
    if not schemes:
        return base + mark + query
    kept = [item for name, item in parameters if not any(s.fullmatch(name) for s in schemes)]
    return f"{base}?{'&'.join(kept)}" if kept else base
