"""Take secrets out of addresses, before they are stored or shown.

A parameter stays only if it plainly says which picture is meant, or in what size. If what stays
names no picture, a hash stands in for the rest, so that two pictures keep two addresses.
"""

import hashlib
import re
from typing import Any
from urllib.parse import quote, unquote

IMAGE_SUFFIX = r"\.(?:jpe?g|png|gif|webp|avif|hei[cf]|tiff?|bmp)"  # a pattern

# The parameter that holds a signature, and the ones that are reissued with it.
_SIGNING_SCHEMES = {
    "x-amz-signature": re.compile(r"x-amz-.*|x-id"),
    "x-goog-signature": re.compile(r"x-goog-.*"),
    "signature": re.compile(  # S3's older scheme, CloudFront, Cloud CDN
        r"signature|expires|policy|key-pair-id|keyname|awsaccesskeyid|googleaccessid|x-amz-.*"
    ),
    "sig": re.compile(r"sig|s[eiprstv]|spr|sip|srt|sk(oid|tid|[estv])"),  # Azure
}
_PASSWORD = re.compile(r"(?<=://)[^/?#]*@")
_UNESCAPED_PASSWORD = re.compile(r"(?<=://)[^/?#:\[]*:(?!\d*(?:[/?#]|$))[^@]{,256}@")
_WORD = re.compile(r"""(?:(?![,;|]\w{1,16}://)[^\s"<>])+""")
_OF_FILES = re.compile(r"\b(?:s3|file|forbidden)://")  # in which `?` and `#` are ordinary
_QUERY = re.compile(r"\?[\w.%\[\]-]+=")
_PARAMETER = re.compile(r"([?&;#])([^?&;#]*)")
_IN_PATH = re.compile(r"[;/~&,]([\w.-]+)=[^;/~&,]*")
_HASH = re.compile(r"[?&]hidden=[0-9a-f]{16}")

_THING = r"image|img|photo|picture|pic|asset|media|file|item|product|object|attachment|album"
_NAMING = re.compile(
    rf"(?:{_THING})[_-]?(?:id|uuid|name|path|url)?|id|[ug]uid|name|path|ur[il]|src|sku", re.I
)
_STYLING = re.compile(
    r"[whqv]|width|height|size|format|fm|fit|crop|auto|quality|dpr|type|alt|export|variant|version"
    r"|colou?r|query|search|lang|utm_\w+",
    re.I,
)
_GRANTING = re.compile(  # these go however short they are
    r"token|key|secret|sig|auth|pass|pw|cred|sess|sid$|^pin$|code|otp|jwt|mac|nonce|^exp(?!ort)",
    re.I,
)
_SHORT = re.compile(r"\w{,5}|\d{1,5}(?:[,.:x]\d{1,5})+")
_WORDS = re.compile(r"[a-z]{1,12}(?:[ +,_-]+[a-z]{1,12})*")
_PICTURE = re.compile(rf"{IMAGE_SUFFIX}$", re.I)
_NAMED_BY_PATH = re.compile(  # a picture's name, a number or a long id
    rf"{IMAGE_SUFFIX}(?:/|$)|/\d+/|/(?=[^/]*\d)[^/]{{8,}}/|/(?!v\d+$)(?=[^/]*\d)[^/]*$", re.I
)


def without_secrets(address: str) -> str:
    """An image's address as it may be shown. A path or an S3 key is returned as it is."""
    return cleaned(address) if "://" in address and address[0] != "/" else address


def cleaned(reference: str, always_hash: bool = False, depth: int = 3) -> str:
    """A web address, or the end of one. Cleaning it again changes nothing."""
    if _OF_FILES.match(reference):
        return reference
    reference = _UNESCAPED_PASSWORD.sub("", unsigned(reference))
    base = re.split(r"[?#]", reference, maxsplit=1)[0]
    hidden = [found[0] for found in _IN_PATH.finditer(base) if _GRANTING.search(found[1])]
    path = _IN_PATH.sub(lambda found: "" if _GRANTING.search(found[1]) else found[0], base)
    kept = ""
    for mark, item in _PARAMETER.findall(reference[len(base) :]):
        if (shown := _shown(item, depth)) != item:
            hidden.append(item)
        if shown is not None:
            kept += (mark if kept or mark == "#" else "?") + shown
    if hidden and (always_hash or not _names_picture(path + kept)):
        text = "&".join(hidden).encode(errors="replace")
        query, mark, fragment = kept.partition("#")
        digest = hashlib.blake2b(text, digest_size=8).hexdigest()
        kept = f"{query}{'&' if query else '?'}hidden={digest}{mark}{fragment}"
    return path + kept


def has_hash(address: str) -> bool:
    """Whether a part of it was dropped, without which a server may give another picture."""
    return _HASH.search(address) is not None


def without_needless_hash(address: str) -> str:
    """Undo `always_hash`."""
    plain = _HASH.sub("", address)
    return plain if _names_picture(plain) else address


def unsigned(reference: str) -> str:
    """Less only a password and a cloud's signature. Stored keys are hashes of this: never shown."""
    base, mark, query = _PASSWORD.sub("", reference, count=1).partition("?")
    parameters = [(item.partition("=")[0].lower(), item) for item in query.split("&")]
    names = {name for name, _ in parameters}
    schemes = [scheme for name, scheme in _SIGNING_SCHEMES.items() if name in names]
    if not schemes:
        return base + mark + query
    kept = [item for name, item in parameters if not any(s.fullmatch(name) for s in schemes)]
    return f"{base}?{'&'.join(kept)}" if kept else base


def redacted(value: Any) -> Any:
    """A message or a table's cell, with the secrets removed from every address in it."""
    if isinstance(value, str) and ("://" in value or _QUERY.search(value)):
        return _WORD.sub(lambda found: _redacted_word(found[0]), value)
    if isinstance(value, list):
        return [redacted(item) for item in value]
    if isinstance(value, dict):
        return {name: redacted(item) for name, item in value.items()}
    return value


def _redacted_word(word: str) -> str:
    if _OF_FILES.search(word):
        return _PASSWORD.sub("", word)
    if "://" not in word and not _QUERY.search(word):
        return word
    address = word.rstrip("':,.;)]}")
    return cleaned(address) + word[len(address) :]


def _shown(item: str, depth: int) -> str | None:
    """As much of a parameter as may stay. Its value may be an address in turn."""
    name, equals, raw = item.partition("=") if "=" in item else ("", "", item)
    value = unquote(raw)
    if _HASH.fullmatch(f"&{item}"):
        return item
    if len(name) > 8 and not value.strip("="):  # the name is a value, padded with `=`
        return None
    if _NAMING.fullmatch(name) or _PICTURE.search(value.partition("?")[0]):
        if "://" not in value and "?" not in value:
            return None if "=" in value.rstrip("=") else item
        if not depth:
            return None
        inner = cleaned(value, depth=depth - 1)
        return item if inner == value else name + equals + quote(inner, safe="", errors="replace")
    is_plain = _SHORT.fullmatch(value) or (_STYLING.fullmatch(name) and _WORDS.fullmatch(value))
    return item if is_plain and not _GRANTING.search(name) else None


def _names_picture(reference: str) -> bool:
    base = re.split(r"[?#]", reference, maxsplit=1)[0]
    path = base.partition("://")[2].partition("/")[2] if "://" in base else base
    items = (item.partition("=") for _, item in _PARAMETER.findall(reference[len(base) :]))
    return bool(_NAMED_BY_PATH.search(f"/{path}")) or any(
        value and not _STYLING.fullmatch(name) for name, _, value in items
    )
