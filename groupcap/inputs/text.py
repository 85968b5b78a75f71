"""From a file's bytes to its text, whatever program saved it."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import chardet

from groupcap import limits
from groupcap.errors import InputError
from groupcap.progress import log
from groupcap.storage import files

_PIECE = 2**20
# A few accents cannot tell one 8-bit encoding from another: with a free choice, chardet misread 9
# of 30 tables that had one Western album name. So it is offered only Windows-1252. It then takes
# Cyrillic and Japanese for that too, which would garble names unless they were refused here.
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_TEXT = re.compile("[\0\udc00-\udcff]")
_NOT_WESTERN = re.compile(f"{_NOT_TEXT.pattern}|[À-ÿ][^\0-\x7f]{{3}}|Ã[^\0-\x7f]")


def check_encoding(name: str | None) -> None:
    """Refuse an `--encoding` that is not the name of a text encoding."""
    try:
        "".encode("utf-8" if name is None else name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {name}: there is no such encoding; give one such as utf-8 or cp1251"
        ) from None


def read_list(location: files.Location, encoding: str | None = None) -> list[str]:
    """A file with an entry a line, less blank lines and comments, which start with `#`."""
    entries = read_lines(files.absolute(location), encoding)
    return [line for line in entries if line and not line.startswith("#")]


def read_lines(uri: str, encoding: str | None = None) -> list[str]:
    """The lines of a small file on disk or in S3, each stripped."""
    with files.local_copy(uri) as path, path.open("rb") as file, files.damage_named(uri):
        return [line.strip() for line in whole_lines(pieces(file, uri, encoding), uri)]


def pieces(file: Any, name: str, encoding: str | None = None) -> Iterator[str]:
    """The lines of a seekable binary file, perhaps gzipped. A very long one comes in pieces."""
    if file.peek(2).startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=file)
    chosen, number, wrong = encoding or _encoding_of(file), 1, _NOT_TEXT
    if chosen == "cp1252" and not encoding:
        wrong = _NOT_WESTERN
        log.warning(f"{name} is not UTF-8, so it is read as Windows-1252; --encoding names another")
    try:
        with io.TextIOWrapper(file, chosen, "surrogateescape") as text:
            while piece := text.readline(_PIECE):
                if ("\0" in piece or not piece.isascii()) and wrong.search(piece):
                    raise UnicodeError
                yield piece.lstrip("\ufeff")  # joined files have a byte-order mark in the middle
                number += piece.endswith("\n")
    except UnicodeError:
        raise InputError(
            f"{name}, line {number}: this is not {chosen} text. If it is text at all, name its "
            "encoding with --encoding or, if it mixes several, save it as UTF-8"
        ) from None


def whole_lines(source: Iterable[str], name: str) -> Iterator[str]:
    held, number = "", 1
    for piece in source:
        if len(held := held + piece) > limits.LINE_CHARACTERS:
            raise too_long(name, number)
        if held.endswith("\n"):
            yield held
            held, number = "", number + 1
    if held:
        yield held


def too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: a line or record is limited to {limits.LINE_CHARACTERS:,} characters"
    )


def _encoding_of(file: Any) -> str:
    """chardet reads only 200 kB and would miss a later accent, so it is shown the first one."""
    start = 0
    while (block := file.read(_PIECE)) and block.isascii() and 0 not in block:
        start = file.tell() - len(block) + block.rfind(b"\n") + 1
    file.seek(start if block else file.tell())
    lines = iter(lambda: file.readline(_PIECE), b"")
    sample = next((line + file.read(256) for line in lines if not line.isascii() or 0 in line), b"")
    file.seek(0)
    options: dict[str, Any] = {"include_encodings": _ENCODINGS, "compat_names": False}
    return chardet.detect(sample, max_bytes=2 * _PIECE, **options)["encoding"] or "cp1252"
