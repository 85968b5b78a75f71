"""A photo's date and position, from XMP: the XML that editors write into a photo or beside it."""

import re
from contextlib import suppress
from xml.parsers.expat import ExpatError

from defusedxml import expatbuilder

from groupcap.photos.dates import dates_in
from groupcap.photos.tags import Position, Tags

_ROOT = re.compile(rb"<(\w{1,20}:RDF)\b")
_DEGREES = re.compile(r"([-+]?[\d.]+(?:,[\d.]+){0,2})\s*([NSEW]?)[A-Za-z]*")


def tags_in(content: bytes) -> Tags:
    """A packet that is damaged says nothing."""
    values = values_in(content)
    taken, created = dates_in(values)
    return Tags(taken, position_in(values), created)


def values_in(content: bytes) -> dict[str, str]:
    """The photo's own properties, by name less prefix. Bytes around the packet are passed over."""
    if root := _ROOT.search(content):
        end = b"</%b>" % root[1]
        content = content[root.start() :].partition(end)[0] + end
    values = {}
    with suppress(ExpatError, ValueError, LookupError, RecursionError):
        nodes = expatbuilder.parseString(content, namespaces=False).getElementsByTagName("*")
        for node in nodes:  # deeper ones tell of the photos that this one was made from
            if node.parentNode.nodeName.endswith(":RDF"):
                values.update(node.attributes.items())
                for child in node.childNodes:
                    values[child.nodeName] = child.firstChild and child.firstChild.nodeValue
    return {name.rpartition(":")[2]: text.strip() for name, text in values.items() if text}


def position_in(values: dict[str, str]) -> Position | None:
    def degrees(name: str) -> float | None:
        """As "35,0.6N", or as a number with the side in a tag of its own."""
        if found := _DEGREES.fullmatch(values.get(name, "") + values.get(f"{name}Ref", "")):
            with suppress(ValueError):
                size = sum(abs(float(part)) / 60**n for n, part in enumerate(found[1].split(",")))
                return -size if found[1][0] == "-" or found[2] in ("S", "W") else size
        return None

    return Position.checked(degrees("GPSLatitude"), degrees("GPSLongitude"))
