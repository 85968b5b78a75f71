"""JSON Lines, a JSON array, or COCO's annotation file, one record in memory at a time."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from groupcap import limits
from groupcap.errors import InputError
from groupcap.inputs.layouts import Record
from groupcap.inputs.text import too_long
from groupcap.storage.scratch import gather

STARTS_AS_JSON = re.compile(r'\s*(\{\s*("|}|$)|\[\s*([\[{\]"]|$))')

_COCO_SECTION = re.compile(r'"(?:images|annotations|licenses)"\s*:\s*\[\s*\{')
_COCO_START = re.compile(r'\{\s*"(?:info|images|annotations|licenses|type|categories)"')
_SPACE = re.compile(r"\s*")
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
_BUFFER = 2**16


def json_records(pieces: Iterator[str], uri: str) -> Iterator[Record]:
    cursor = _Cursor(pieces, uri)
    cursor.peek()
    start = cursor.ahead()
    if _COCO_START.match(start) and _COCO_SECTION.search(start) and '"targets"' not in start:
        yield from _coco_records(cursor, uri)
        return
    while mark := cursor.peek():
        for line, value in cursor.items() if mark == "[" else [cursor.value()]:
            if not isinstance(value, dict):
                raise InputError(f"{uri}, line {line}: expected one JSON object a line")
            yield Record(tuple(value), list(value.values()), f"line {line}")


def _coco_records(cursor: "_Cursor", uri: str) -> Iterator[Record]:
    """COCO's ids only join its two lists. As `image_id` they would collide with other corpora's."""

    def by_image() -> Iterator[tuple[str, tuple[str, int, Any]]]:
        fields = {"images": ("id", "file_name"), "annotations": ("image_id", "caption")}
        for section in cursor.names():
            for line, item in cursor.items() if cursor.peek() == "[" else [cursor.value()]:
                if section in fields:
                    id_, content = fields[section]
                    if not isinstance(item, dict) or not {id_, content} <= item.keys():
                        raise InputError(
                            f"{uri}, line {line}: in a COCO captions file, each of the {section} "
                            f"has {id_} and {content}; found {item!r:.100}"
                        )
                    yield str(item[id_]), (section, line, item[content])
        if cursor.peek():
            raise cursor.error("there is more after the end of the COCO annotations")

    yield Record(header := ("image", "caption"), None, "line 1")
    for id_, members in gather(by_image()):
        entries = list(members)
        names = [name for section, _, name in entries if section == "images"]
        for section, line, caption in entries:
            if len(names) != 1:
                raise InputError(f"{uri}, line {line}: {len(names)} images have the id {id_}")
            if section == "annotations":
                yield Record(header, [names[0], caption], f"line {line}")


class _Cursor:
    """Steps through the outer levels of JSON text, and has `json` decode what is inside them.

    `json.load` would hold a whole array. ijson refuses the NaN that Python writes for a blank, puts
    "?" for half a character, drops the first of two equal keys in silence, and gives no lines.
    """

    def __init__(self, pieces: Iterator[str], uri: str) -> None:
        self._pieces, self._uri = pieces, uri
        self._text, self._at, self._line = "", 0, 1
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space is not None
            self._advance(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def ahead(self) -> str:
        return self._text[self._at :]

    def value(self) -> tuple[int, Any]:
        """The next whole value, and the line that it starts on."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                if end < len(self._text) or not self._read_more():  # a number may go on
                    break
            except json.JSONDecodeError as error:
                is_cut = "\n" not in self._text[error.pos :]  # by the end of the buffer, perhaps
                if not (is_cut and self._read_more()):
                    raise self.error(f"expected one JSON object a line ({error.msg})") from error
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except ValueError as error:
                raise self.error(str(error)) from error
        line, source = self._line, self._text[self._at : end]
        if source.count("[") + source.count("{") > limits.NESTING and _is_too_deep(value):
            raise self.error(TOO_DEEP)
        if _HALF_A_CHARACTER.search(source) and not _is_unicode(value):
            raise self.error("a \\u escape stands for half of a character")
        self._advance(end)
        return line, value

    def items(self) -> Iterator[tuple[int, Any]]:
        """The values of the array that comes next."""
        return (self.value() for _ in self._members("[", "]"))

    def names(self) -> Iterator[Any]:
        """The keys of the object that comes next. The caller must take each one's value."""
        for _ in self._members("{", "}"):
            _, key = self.value()
            self._expect(":")
            yield str(key)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._uri}, line {self._line}: {problem}")

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self.error(f"expected {mark!r}, not {found!r}" if found else "it is cut short")
        self._advance(self._at + 1)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """At least doubles what is ahead, so that a long record is not decoded too often."""
        parts = [self.ahead()]
        if (size := len(parts[0])) > limits.LINE_CHARACTERS:
            raise too_long(self._uri, self._line)
        enough = min(2 * size + _BUFFER, limits.LINE_CHARACTERS + 1)
        while size < enough and (piece := next(self._pieces, None)) is not None:
            parts.append(piece)
            size += len(piece)
        if len(parts) > 1:
            self._text, self._at = "".join(parts), 0
        return len(parts) > 1


TOO_DEEP = f"lists and objects may be nested {limits.NESTING} deep"


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING):
        containers = (v.values() if isinstance(v, dict) else v for v in level if _is_container(v))
        level = list(itertools.chain.from_iterable(containers))
    return any(map(_is_container, level))


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {repeated!r} twice")
    return values


def _is_unicode(value: Any) -> bool:
    return not re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False))
