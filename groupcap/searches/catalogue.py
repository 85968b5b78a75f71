"""`--catalogue`: the products' ids, their pictures, and their own attributes and titles."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.inputs import cells
from groupcap.inputs.columns import CATALOGUE, folded, may_be_product_id
from groupcap.inputs.folders import list_tables
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.products import role_of
from groupcap.inputs.rows import IMAGE_COLUMNS
from groupcap.inputs.tables import Table, find_table, first_rows
from groupcap.photos.address import IMAGE_SCHEMA
from groupcap.progress import log
from groupcap.redaction import without_secrets
from groupcap.storage.sorted_tables import SortedTable

_TEXT = pa.string()
PRODUCTS = pa.schema(
    [
        ("product", _TEXT),  # blank if it has no id
        *IMAGE_SCHEMA,  # null if it has no picture
        ("stored", _TEXT),  # the address, as an output holds it
        ("texts", pa.map_(_TEXT, _TEXT)),
    ]
)

_LONGEST = 200  # characters
_FEED_IMAGE = "imagelink"  # as a merchant feed calls it


@dataclass(frozen=True)
class Catalogue:
    table: Table
    uris: Sequence[str]

    @classmethod
    def find(cls, uri: str, options: ReadOptions) -> Self:
        table = find_table(uri, uris := list_tables(uri), [CATALOGUE], options)
        feed = [name for name in table.columns if folded(name) == _FEED_IMAGE]
        if feed and "image" not in table.columns:
            options = replace(options, columns={"image": feed[0]})
            table = find_table(uri, uris, [CATALOGUE], options)
        return cls(table, uris)

    def id_columns(self, some: Collection[str]) -> Counter[str]:
        """Those that may hold ids, each with how many of `some` it has."""
        names = (name for row in first_rows(self.uris[0], self.table.options) for name in row)
        found = Counter(dict.fromkeys(filter(may_be_product_id, map(str.strip, names)), 0))
        for batch in self.table.batches(self.uris) if found else ():
            for name in found:
                found[name] += len({*batch.read(name, _as_text)}.intersection(some))
        return found

    def products(self, id_column: str | None) -> Iterator[pa.Table]:
        others = (n for n in self.table.columns if n not in (*IMAGE_COLUMNS, id_column))
        if unused := [name for name in others if not _is_used(name)]:
            log.info(f"--catalogue: these columns are not used: {', '.join(unused)[:200]}")
        for batch in self.table.batches(self.uris):
            names = list(filter(_is_used, batch.columns))
            ids = batch.read(id_column or "", cells.product_id)
            pictured = batch.read("image", lambda cell: isinstance(cell, str) and cell.strip())
            images = iter(batch.where(pictured).images(self.table.options.images))
            rows = []
            for row, (product, has_image) in enumerate(zip(ids, pictured, strict=True)):
                own = ((name, _as_words(batch.columns[name][row])) for name in names)
                texts = [(name, cell[:_LONGEST]) for name, cell in own if cell]
                image = next(images) if has_image else None
                picture = [*image, without_secrets(image.address)] if image else [None] * 5
                if product or image:
                    rows.append((product or "", *picture, texts))
            yield pa.Table.from_struct_array(pa.array(rows, pa.struct(PRODUCTS)))


def listed(catalogue: SortedTable, wanted: pa.Array, *columns: str) -> pa.Table:
    """The products that have one of `wanted` in one of those columns, in the catalogue's order."""
    found = [PRODUCTS.empty_table()]
    for table in (run.read(PRODUCTS) for run in catalogue.runs):
        found += (table.filter(pc.is_in(table[name], wanted)) for name in columns)
    return pa.concat_tables(found)


def with_pictures(rows: pa.Table, catalogue: SortedTable) -> pa.Table:
    """Give each row of a log its product's first picture."""
    found = listed(catalogue, rows["product"].unique(), "product")
    found = found.filter(found["key"].is_valid())
    places = pc.index_in(rows["product"], found["product"].combine_chunks())
    for name in IMAGE_SCHEMA.names:
        rows = rows.set_column(rows.column_names.index(name), name, found[name].take(places))
    return rows


def _as_text(cell: object) -> str | None:
    return None if isinstance(cell, list | dict) else cells.as_product_id(cells.text(cell))


def _as_words(cell: object) -> str:
    """The values of a list, be it spelt as text, are parted by "|"."""
    values = cells.sentences(cell) if isinstance(cell, str) and "[" in cell else cell
    each = values if isinstance(values, list) else [values]
    return "|".join(value for value in each if isinstance(value, str))


def _is_used(column: str) -> bool:
    """A shop's tags are often for itself: "clearance"."""
    return role_of(column) not in (None, "tags")
