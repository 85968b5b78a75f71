"""A captioned corpus, held in scratch space while a dataset is made from it."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from groupcap.photos.address import IMAGE_SCHEMA, ImageRef, files_named, image_table
from groupcap.storage.scratch import Scratch, batched
from groupcap.store.lookup import FOUND

_SCHEMA = IMAGE_SCHEMA.append(pa.field("caption", pa.string()))
_KEPT = "corpus JOIN numbered USING (key, address) WHERE caption != ''"


class Corpus:
    def __init__(self, rows: Iterable[tuple[ImageRef, str]], scratch: Scratch) -> None:
        self._scratch = scratch
        scratch.load("corpus", _SCHEMA, map(_table, batched(rows)))

    def images(self) -> Iterator[pa.Table]:
        """A mention for each row."""
        return self._scratch.tables(
            "SELECT key, rowid AS mention, name, address, image_id FROM corpus"
        )

    def keep(self, found: Iterable[pa.Table]) -> pa.Table:
        """Go on with only the mentions that were `found` in the store, and return their images.

        Mentions with one `row` there are one image. The images come by name, which numbers them.
        """
        self._scratch.load("found", FOUND, found)
        self._scratch.db.execute("""
            CREATE TABLE readable AS
            SELECT name, address, key, row FROM corpus JOIN found ON corpus.rowid = mention
            WHERE row IS NOT NULL GROUP BY ALL ORDER BY min(mention);
            CREATE TABLE kept AS
            SELECT *, (row_number() OVER (ORDER BY name, key, address) - 1)::INTEGER AS image
            FROM readable WHERE rowid IN (SELECT min(rowid) FROM readable GROUP BY row);
            CREATE TABLE numbered AS
            SELECT DISTINCT readable.key, readable.address, image
            FROM readable JOIN kept USING (row)""")
        table = self._scratch.db.sql(
            "SELECT name, address, key FROM kept ORDER BY image"
        ).to_arrow_table()
        return table.set_column(1, "address", files_named(table["address"]))

    def numbers(self) -> dict[tuple[str, str], int]:
        """The number of each kept image, by the key and address of every mention of it."""
        return {(r["key"], r["address"]): r["image"] for r in self._scratch.rows("FROM numbered")}

    def count_captions(self) -> int:
        return self._scratch.value(f"SELECT count(*) FROM {_KEPT}")

    def captions(self, rows: int) -> Iterator[pa.Table]:
        """Tables of `image`, a number, and `caption`."""
        return self._scratch.tables(f"SELECT image, caption FROM {_KEPT}", rows)

    def statistics(self) -> dict[str, float]:
        words = r"len(regexp_extract_all(caption, '[\pL\pN]+(?:[-''][\pL\pN]+)*'))"
        query = f"""
            SELECT count(DISTINCT image) AS images, count(*) AS captions,
                round(avg({words}), 2) AS average_length
            FROM {_KEPT}"""
        return next(self._scratch.rows(query))


def _table(rows: list[tuple[ImageRef, str]]) -> pa.Table:
    images, captions = zip(*rows, strict=True)
    return image_table(images).append_column("caption", pa.array(captions, pa.string()))
