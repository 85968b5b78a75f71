"""The shapes of table that groupcap reads, and the names that their columns go by."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from groupcap.errors import InputError

_USUAL_NAMES = {
    "image": "url uri path file file_name file_path image_url image_uri image_path image_file "
    "image_name img img_url img_path photo photo_url photo_path src",
    "image_id": "",
    "version": "",
    "caption": "captions text label alt alt_text comment description prompt sentence sentences",
    "group_id": "group",
    "targets": "target_images",
    "references": "reference refs reference_images",
    "role": "",
    "refines": "",
    "album": "album_id album_name",
    "owner": "owner_id owner_name user user_id user_name",
    "session_id": "session",
    "query": "search search_query search_term keyword keywords q",
    "clicked": "click clicks is_click is_clicked was_clicked",
}
# These are looked for only in an event log or a catalogue, or where --column gives them.
_OTHER_NAMES = {
    "event": "event_type event_name action action_name clicked_at click_time click_timestamp",
    "product": "product_id sku sku_id product_sku item_id object_id article_id variant_id "
    "listing_id doc_id document_id result_id asin product_code item_code article_number",
    "position": "",
    "page": "",
    "user": "",
    "category": "product_type article_type product_category sub_category type class",
    "album_name": "",
    "language": "",
}
_IF_REQUIRED = {"album": "album_title"}  # where the table has nothing else for that column
_LAST_RESORTS = {
    "query": "user_query query_text",
    "session_id": "query_id search_id",
}


@dataclass(frozen=True)
class Shape:
    kind: str
    required: tuple[str, ...]  # the last one gives it away
    optional: tuple[str, ...] = ()
    skippable: tuple[str, ...] = ()  # required, but a row in which one is blank is only skipped

    def __str__(self) -> str:
        return f"{', '.join(self.required[:-1])} and {self.required[-1]}".removeprefix(" and ")


_MAY_BE_BLANK = ("session_id", "query", "image")

WIDE_GROUPS = Shape("groups", ("group_id", "targets"), ("references", "caption"))
LONG_GROUPS = Shape("groups", ("group_id", "image", "role"))
CLICKS = Shape("clicks", ("session_id", "query", "image", "clicked"), skippable=_MAY_BE_BLANK)
EVENTS = Shape("clicks", ("session_id", "query", "image", "event"), skippable=_MAY_BE_BLANK)
_OF_PRODUCTS = ("session_id", "query", "product")
PRODUCT_CLICKS = Shape("clicks", (*_OF_PRODUCTS, "clicked"), skippable=_OF_PRODUCTS)
PRODUCT_EVENTS = Shape("clicks", (*_OF_PRODUCTS, "event"), skippable=_OF_PRODUCTS)
CATALOGUE = Shape("catalogue", (), ("image",))
ALBUMS = Shape("albums", ("image", "album"), ("owner",), skippable=("image", "album"))
ROLLS = Shape("albums", ("image",), ("album", "owner"), skippable=("image",))  # for --events
CORPUS = Shape("corpus", ("image", "caption"))
PRODUCTS = Shape("products", ("image", "category"))
IMAGES = Shape("images", ("image",))
PHOTO_FILES = Shape("albums", ("path", "version"))  # from a folder or an inventory, not a table

_BY_PRODUCT = {CLICKS: PRODUCT_CLICKS, EVENTS: PRODUCT_EVENTS}

Header = tuple[str, ...]


class Naming:
    """Finds groupcap's columns in a header. `chosen` is the user's say: ours to theirs."""

    def __init__(self, chosen: Mapping[str, str] | None = None, widely: bool = False) -> None:
        """`widely` also takes the last part of a nested field's name, and the names of UBI."""
        self._chosen, self._widely = dict(chosen or {}), widely
        for ours in self._chosen.keys() - (known := [*_USUAL_NAMES, *_OTHER_NAMES]):
            raise InputError(f"--column {ours}: choose from {', '.join(known)}")
        if len(set(map(folded, self._chosen.values()))) < len(self._chosen):
            raise InputError("--column gives one column two meanings")
        self._known = {folded(n) for ours in _USUAL_NAMES for n in self._names_for(ours)}
        self.renamed = lru_cache(256)(self._renamed)  # JSON has a header on every line

    def count_known(self, cells: Iterable[str]) -> int:
        return len(self._known.intersection(map(folded, cells)))

    def shape_of(self, header: Header, shapes: Sequence[Shape]) -> Shape:
        """The first that fits. Otherwise a ValueError says what the nearest one lacks.

        A log goes by product if it names no images, or if the user has named its products.
        """
        found = f"found {', '.join(header)[:200]}"
        for ours, theirs in self._chosen.items():
            if not self._candidates(ours, header):
                raise ValueError(f"--column {ours}={theirs}: there is no such column; {found}")
        lacking = {
            s: [c for c in s.required if not self._candidates(c, header, True)] for s in shapes
        }
        logs = [_BY_PRODUCT[shape] for shape in shapes if shape in _BY_PRODUCT]
        for shape in [*logs, *shapes] if "product" in self._chosen else [*shapes, *logs]:
            if all(self._candidates(name, header, True) for name in shape.required):
                return shape
        for shape, missing in lacking.items():
            is_nearly_whole = len(missing) == 1 and len(shape.required) > 3
            if len(shapes) == 1 or shape.required[-1] not in missing or is_nearly_whole:
                raise ValueError(
                    f"there is no column {' and no '.join(missing)}; {found}. "
                    f"If it has another name, add --column {missing[0]}=NAME"
                    + ("; if this is a row, add a header" if missing == [*shape.required] else "")
                )
        expected = "; or ".join(map(str, shapes))
        raise ValueError(f"expected the columns {expected}; {found}. --column names others")

    def _renamed(self, header: Header, shape: Shape) -> list[str]:
        """A usual name counts only for the columns of `shape`; elsewhere it is the user's own."""
        names = [written.strip() or f"column_{n}" for n, written in enumerate(header, 1)]
        for ours in dict.fromkeys([*_USUAL_NAMES, *shape.required, *shape.optional, *self._chosen]):
            found = self._candidates(ours, header, ours in shape.required)
            if ours not in (*shape.required, *shape.optional, *self._chosen):
                found = [n for n in found if folded(header[n]) == folded(ours)]
            if len(found) > 1:
                first, second = (header[n].strip() for n in found[:2])
                if folded(first) == folded(second):
                    raise ValueError(f"there are two columns called {ours}")
                raise ValueError(
                    f"both {first} and {second} could be the {ours} column; "
                    f"say which, as in --column {ours}={first}"
                )
            for number in found:
                names = [f"input_{name}" if name == ours else name for name in names]
                names[number] = ours
        if repeated := [name for n, name in enumerate(names) if name in names[:n]]:
            raise ValueError(f"there are two columns called {repeated[0]}")
        return names

    def _candidates(self, ours: str, header: Header, is_required: bool = False) -> list[int]:
        """The columns with the proper name, or failing that a usual one: ids before names."""
        proper, *usual = map(folded, self._names_for(ours))
        taken = {folded(theirs) for other, theirs in self._chosen.items() if other != ours}
        free = {n: plain for n, plain in enumerate(map(folded, header)) if plain not in taken}
        exact = [n for n, plain in free.items() if plain == proper]
        found = exact or [n for n, plain in free.items() if plain in usual]
        if any(free[n].endswith("id") for n in found):
            found = [n for n in found if not free[n].endswith("name")]
        if not found and is_required and ours in _IF_REQUIRED.keys() - self._chosen.keys():
            found = [n for n, plain in free.items() if plain == folded(_IF_REQUIRED[ours])]
        if found or not self._widely:
            return found
        names = [proper, *usual, *map(folded, _LAST_RESORTS.get(ours, "").split())]
        ends = {n: folded(header[n].rpartition(".")[2]) for n in free}
        return [n for name in names for n in free if name in (free[n], ends[n])][:1]

    def _names_for(self, ours: str) -> list[str]:
        if ours in self._chosen:
            return [self._chosen[ours]]
        return [ours, *(_USUAL_NAMES | _OTHER_NAMES).get(ours, "").split()]


def may_be_product_id(column: str) -> bool:
    """In a catalogue, whose own `id` is one too."""
    names = ["product", "id", "gtin", "ean", *_OTHER_NAMES["product"].split()]
    return folded(column) in map(folded, names)


def is_header_again(cells: Sequence[str], header: Header) -> bool:
    """As where files were joined. Its names in another order are a ValueError."""
    ours, theirs = (list(map(folded, names)) for names in (header, cells[: len(header)]))
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise ValueError("the header comes again with its columns in another order")
    return ours == theirs


def folded(name: str) -> str:
    """A column's name as it is compared: in any case, and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:200]).casefold())
