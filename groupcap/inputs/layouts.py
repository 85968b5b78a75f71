"""Where the table is in a CSV file or a sheet: under title rows, or in a corpus with no header."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from groupcap import limits
from groupcap.errors import InputError
from groupcap.inputs.columns import Header, Naming, is_header_again
from groupcap.photos.address import IMAGE_SUFFIX
from groupcap.progress import counted, log

# ---- What each format's reader gives: the cells of a table, before their columns have a meaning.


class Record(NamedTuple):
    header: Header
    values: Sequence[Any] | None  # None for the header itself, which a table with no rows has too
    place: str  # "line 7", or "row 7"


# ---- Where the table is in a CSV file or a sheet: under title rows, or in a corpus with no header.

HEAD_LINES, HEAD_CHARACTERS = 50, 2**18  # within which the header is looked for

_ADDRESS = re.compile(rf'(?:https?|s3)://\S.*|[^",;]*{IMAGE_SUFFIX}', re.IGNORECASE)
_MENTIONS_AN_IMAGE = re.compile(rf"://|{IMAGE_SUFFIX}\b", re.IGNORECASE)
_TOKEN = re.compile(r"(.+)#\d+")  # Flickr's NAME#0, for an image's first caption


class Layout(NamedTuple):
    header: Header
    separator: str
    line: int  # the header's, or 0 if the table has none
    numbered: bool = False  # its images are tokens

    def first_cells(self) -> set[str]:
        """Those with which the header may start, if it comes again."""
        return {n for name in self.header for n in (name.casefold(), name.casefold().lstrip("# "))}


def take_head(lines: Iterable[str]) -> list[str]:
    """The first lines, among which the header is looked for."""
    head, filled, size = [], 0, 0
    for line in lines:
        head.append(line)
        filled, size = filled + bool(line.strip()), size + len(line)
        if filled >= HEAD_LINES or (filled and size > HEAD_CHARACTERS):
            break
    return head


def find_layout(
    head: list[str], naming: Naming, separators: str, split: Callable[[str, str], list[str]]
) -> Layout:
    """The line and separator that give the most of groupcap's column names; the first, in a tie.

    A top line with only such names wins outright. `split(line, separator)` gives a line's cells.
    """

    def merit(reading: Layout) -> tuple[bool, int, int, int]:
        known = naming.count_known(reading.header)
        if _MENTIONS_AN_IMAGE.search(head[reading.line - 1]):  # it is a row, whatever its words
            known = 0
        is_plain = known == len(reading.header) > 1 and reading.line == readings[0].line
        return is_plain, known, -reading.line, len(reading.header)

    readings = [
        Layout(_trimmed(split(line, separator)), separator, number)
        for number, line in enumerate(head, 1)
        if line.strip()
        for separator in separators
    ]
    best = max(readings, key=merit)
    if merit(best)[1] > 1:
        return best
    if corpus := _without_header(_trimmed(split(head[readings[0].line - 1], "\t"))):
        return corpus
    # A lone column is not split at the commas in its addresses.
    return best._replace(separator="\t") if len(best.header) == 1 else best


def table_records(
    layout: Layout,
    head: list[str],
    rows: Iterable[tuple[int, list[str]]],
    uri: str,
    unit: str = "line",
) -> Iterator[Record]:
    """The header, then those of the numbered `rows` below it that are not blank or a header."""
    _check_titles(head[: max(0, layout.line - 1)], layout, uri, unit)
    header, width = layout.header, len(layout.header)
    yield Record(header, None, f"{unit} {layout.line or 1}")
    names = layout.first_cells()
    for number, cells in rows:
        if not any(cells):
            continue
        if layout.line and cells[0].casefold() in names:
            try:
                if is_header_again(cells, header):
                    continue
            except ValueError as error:
                raise InputError(f"{uri}, {unit} {number}: {error}") from None
        if len(cells) < width or any(cells[width:]):
            problem = f"{counted(len(cells), 'cells')}, but the "
            problem += f"{'header' if layout.line else f'first {unit}'} has {width}"
            if len(cells) > width and layout.separator in ",;":
                problem += f'; put "quotes" round a cell that has a {layout.separator} in it'
            raise InputError(f"{uri}, {unit} {number}: {problem}")
        if layout.numbered and (token := _TOKEN.fullmatch(cells[0])):
            cells[0] = token[1]
        yield Record(header, cells[:width], f"{unit} {number}")


def names_an_image(line: str, layout: Layout) -> bool:
    """Whether the line has enough cells to be a row, and an image's address in one of them."""
    cells = [cell.strip() for cell in line.split(layout.separator, limits.COLUMNS)]
    return len(cells) >= len(layout.header) and any(map(_ADDRESS.fullmatch, cells))


def _without_header(first_row: Header) -> Layout | None:
    """The layout of a published corpus, or of a list of addresses, that starts with this row."""
    match first_row:
        case [name, _] if _TOKEN.fullmatch(name) and re.search(IMAGE_SUFFIX, name, re.IGNORECASE):
            return Layout(("image", "caption"), "\t", 0, numbered=True)
        case [address, caption] if "://" in address[:8] and "://" not in caption[:8]:
            return Layout(("image", "caption"), "\t", 0)  # though the caption be IMG_0001.jpg
        case [_, address] if _ADDRESS.fullmatch(address):  # Conceptual Captions
            return Layout(("caption", "image"), "\t", 0)
        case [address, _] if _ADDRESS.fullmatch(address):  # Conceptual 12M
            return Layout(("image", "caption"), "\t", 0)
        case [name] if _ADDRESS.fullmatch(name) and not re.search(f"{IMAGE_SUFFIX}[,;]", name):
            return Layout(("image",), "\t", 0)
    return None


def _check_titles(titles: list[str], layout: Layout, uri: str, unit: str) -> None:
    for number, line in enumerate(titles, 1):
        if line.count(layout.separator) + 1 == len(layout.header) and names_an_image(line, layout):
            raise InputError(
                f"{uri}, {unit} {number}: this looks like a row, but the header is on {unit} "
                f"{layout.line}; move the header to the top"
            )
    if any(line.strip() for line in titles):
        log.info(f"{uri}: the header is on {unit} {layout.line}; the {unit}s above it are skipped")


def _trimmed(cells: list[str]) -> Header:
    """Less the nameless columns at the end, which a separator at the end of each line makes."""
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)
