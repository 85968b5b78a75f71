"""A batch: a few thousand neighbouring rows of an input, column by column, under our names."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from groupcap.errors import InputError
from groupcap.inputs import cells
from groupcap.photos.address import ImageRef, image_table, locate
from groupcap.storage import files

T = TypeVar("T")

ROWS_A_BATCH = 2048


@dataclass(frozen=True)
class Coded(Sequence[Any]):
    """A column as its distinct cells, so that Python need not touch every row."""

    cells: list[Any]
    codes: NDArray[np.integer]  # each row's place in `cells`

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: Any) -> Any:
        return self.cells[self.codes[row]]

    def __iter__(self) -> Iterator[Any]:
        return map(self.cells.__getitem__, self.codes.tolist())

    def where(self, kept: NDArray[np.bool_]) -> "Coded":
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        return Coded([self.cells[code] for code in used.tolist()], codes)


@dataclass(frozen=True)
class Batch:
    uri: str
    columns: dict[str, Sequence[Any]]
    places: Sequence[str | int]  # of each row, for messages: "line 7", or the number of the row

    def __len__(self) -> int:
        return len(self.places)

    def read(self, column: str, meaning: Callable[[Any], T]) -> list[T]:
        """Apply one of `cells`' functions to a column. An absent column is all blank."""
        if (values := self.columns.get(column)) is None:
            return [meaning(None)] * len(self) if len(self) else []
        try:
            if {list, dict} & set(map(type, values)):
                return list(map(meaning, values))
            meanings = {cell: meaning(cell) for cell in dict.fromkeys(values)}  # most repeat
            return list(map(meanings.__getitem__, values))
        except cells.BadCell:
            for row, cell in enumerate(values):
                try:
                    meaning(cell)
                except cells.BadCell as problem:
                    raise self.error(row, f"{column} {problem}") from None
            raise

    def array(self, column: str, meaning: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
        """As `read`, in Arrow."""
        if isinstance(values := self.columns.get(column), Coded):
            with suppress(cells.BadCell):  # then `read` says where it is
                return pa.array(list(map(meaning, values.cells)), kind).take(values.codes)
        return pa.array(self.read(column, meaning), kind)

    def where(self, kept: Sequence[object] | pa.BooleanArray) -> Self:
        """The rows for which `kept` is true."""
        mask = np.array(kept if isinstance(kept, pa.Array) else list(map(bool, kept)), bool)
        if mask.all():
            return self
        flags = mask.tolist()
        columns: dict[str, Sequence[Any]] = {
            name: values.where(mask) if isinstance(values, Coded) else [*compress(values, flags)]
            for name, values in self.columns.items()
        }
        return replace(self, columns=columns, places=[*compress(self.places, flags)])

    def images(self, root: str | None) -> list[ImageRef]:
        """The image of each row, in a table that has one a row."""
        names = self.read("image", cells.required_text)
        ids, versions = self.read("image_id", cells.identifier), self.read("version", cells.text)
        root, confined = self.image_root(root), files.is_s3(self.uri)
        return [
            locate(name, root, image_id, version, confined=confined)
            for name, image_id, version in zip(names, ids, versions, strict=True)
        ]

    def image_columns(self, root: str | None) -> pa.Table:
        """As `images`, in Arrow. Each is located once."""
        names = self.array("image", cells.required_text, pa.string()).dictionary_encode()
        if self.columns.keys() & {"image_id", "version"}:
            return image_table(self.images(root))
        root, confined = self.image_root(root), files.is_s3(self.uri)
        found = [locate(name, root, confined=confined) for name in names.dictionary.to_pylist()]
        return image_table(found).take(names.indices)

    def image_root(self, given: str | None) -> str:
        """Where relative paths start: at `--images`, or else at the table's folder."""
        return given or files.parent(self.uri)

    def place(self, row: int) -> str:
        place = self.places[row]
        return f"{self.uri}, {place if isinstance(place, str) else f'row {place}'}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}")
