"""`--catalogue`: the products' own attributes and titles."""

from collections.abc import Iterator

import pyarrow as pa

from groupcap.inputs.columns import IMAGES
from groupcap.inputs.folders import list_tables
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.products import role_of
from groupcap.inputs.rows import IMAGE_COLUMNS
from groupcap.inputs.tables import find_table
from groupcap.progress import log
from groupcap.redaction import without_secrets

# An image has a row under its name and one under its address, since the log may use either.
PRODUCTS = pa.schema({"image": pa.string(), "texts": pa.map_(pa.string(), pa.string())})

_LONGEST = 200  # characters


def read_catalogue(uri: str, options: ReadOptions) -> Iterator[pa.Table]:
    table = find_table(uri, uris := list_tables(uri), [IMAGES], options)
    if unused := [
        name for name in table.columns if name not in IMAGE_COLUMNS and not _is_used(name)
    ]:
        log.info(f"--catalogue: these columns are not used: {', '.join(unused)[:200]}")
    for batch in table.batches(uris):
        names = list(filter(_is_used, batch.columns))
        batch = batch.where([isinstance(c, str) and c.strip() for c in batch.columns["image"]])
        rows = []
        for row, image in enumerate(batch.images(options.images)):
            cells = ((name, batch.columns[name][row]) for name in names)
            texts = [(name, cell[:_LONGEST]) for name, cell in cells if isinstance(cell, str)]
            for each in {image.name, without_secrets(image.address)}:
                rows.append({"image": each, "texts": texts})
        yield pa.Table.from_pylist(rows, PRODUCTS)


def _is_used(column: str) -> bool:
    """A shop's tags are often for itself: "clearance"."""
    return role_of(column) not in (None, "tags")
