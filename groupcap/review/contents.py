"""What a report shows: figures over all of a run's groups, and the photos of a sample of them."""

import hashlib
import heapq
import itertools
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groupcap.errors import InputError
from groupcap.groups import CAPTION_SCHEMA, REFINES, added_columns
from groupcap.redaction import redacted
from groupcap.results.published import Published
from groupcap.searches.pools import may_identify

# ---- A page may be mailed, so it says where a photo lies only below the folder that has them all.


@dataclass(frozen=True)
class Paths:
    root: str | None  # None if no photo is local

    @classmethod
    def of(cls, addresses: Iterable[str]) -> Self:
        folders = {each.rpartition("/")[0] or "/" for each in addresses if each.startswith("/")}
        return cls(os.path.commonpath(folders) if folders else None)

    def short(self, path: str) -> str:
        """Of a path that is not below a root worth the name, only the last two parts are said."""
        if not path.startswith("/"):
            return str(redacted(path))
        if self.root not in (None, "/") and path.startswith(f"{self.root}/"):
            return path.removeprefix(f"{self.root}/")
        return "/".join(path.split("/")[-2:]).lstrip("/")

    def within(self, message: str, path: str) -> str:
        """A message about that path."""
        return str(redacted(message.replace(path, self.short(path))))


# ---- What a report shows: figures over all of a run's groups, and the photos of a sample of them.

BINS = 10
_SHOWN_TARGETS, _SHOWN_REFERENCES = 20, 15
_SHOWN_FAILURES = 50
_MOST_COUNTED = 200_000  # different captions; beyond it, the rarer half is forgotten

Image = dict[str, Any]  # `name`, `address` and, for a target, `weight`


@dataclass
class Overview:
    statuses: Counter[str] = field(default_factory=Counter)
    captions: Counter[str] = field(default_factory=Counter)
    confidences: np.ndarray = field(default_factory=lambda: np.zeros(BINS, int))
    failures: list[dict[str, str]] = field(default_factory=list)  # the run's first few

    def add(self, rows: pa.Table) -> None:
        self.statuses.update(rows["status"].to_pylist())
        captioned = rows.filter(rows["caption"].is_valid())
        columns = [name for name in ("suggested_title", "caption") if name in rows.column_names]
        self.captions.update(pc.coalesce(*captioned.select(columns).columns).to_pylist())
        if len(self.captions) > _MOST_COUNTED:
            self.captions = Counter(dict(self.captions.most_common(_MOST_COUNTED // 2)))
        self.confidences += np.histogram(captioned["confidence"], BINS, (0, 1))[0]


@dataclass(frozen=True)
class Card:
    """One group as the page shows it: its caption and its photos."""

    row: dict[str, Any]  # of the output
    targets: list[Image]  # the cover first, then by weight
    references: list[Image]
    query: str | None  # the search that the caption refines, if any

    @classmethod
    def of(cls, row: dict[str, Any], images: dict[str, Any], query: str | None) -> Self:
        def rank(target: Image) -> tuple[bool, bool, float]:
            weight = target["weight"]
            return target["name"] != row["cover"], weight is None, -(weight or 0)

        return cls(row, sorted(images["targets"], key=rank), images["references"], query)

    @property
    def title(self) -> str:
        """What a reviewer is asked to accept."""
        return self.row.get("suggested_title") or self.row["caption"] or ""

    @property
    def alternatives(self) -> list[str]:
        texts = self.row.get("title_alternatives")
        if texts is None:
            texts = [self.row["caption"], *(self.row["alternatives"] or ())]
        return [text for text in texts if text and text != self.title]

    @property
    def searched(self) -> str:
        """The words by which it can be found."""
        texts = [self.row.get(name) for name in ("group_id", "caption", "label", "place")]
        themes = (theme["phrase"] for theme, _ in self.themes)
        return " ".join(map(str, filter(None, [self.title, *texts, *themes])))

    @property
    def highlights(self) -> list[Image]:
        return list(filter(None, map(self._target, self.row.get("highlights") or ())))

    @property
    def themes(self) -> list[tuple[dict[str, Any], Image | None]]:
        return [(theme, self._target(theme["cover"])) for theme in self.row.get("themes") or ()]

    def _target(self, name: str) -> Image | None:
        return next((image for image in self.targets if image["name"] == name), None)

    @property
    def shown_targets(self) -> list[Image]:
        return self.targets[:_SHOWN_TARGETS]

    @property
    def shown_references(self) -> list[Image]:
        return self.references[:_SHOWN_REFERENCES]

    def as_group(self, paths: Paths) -> dict[str, Any]:
        """The group as a row of a groups file, without a caption."""
        return {
            "group_id": self.row["group_id"],
            "targets": [paths.short(image["address"]) for image in self.targets],
            "references": [paths.short(image["address"]) for image in self.references],
            REFINES: self.query,
        }


def read_contents(output: Published, most: int) -> tuple[Overview, list[Card]]:
    """The figures for the whole output, and cards for up to `most` groups, in the table's order."""
    sampled = heapq.nsmallest(most, output.side_table("_sample"), _sampling_order)
    images = {group["group_id"]: group for group in sampled}
    names, added = (schema := output.schema()).names, added_columns(schema)
    if missing := [name for name in CAPTION_SCHEMA.names if name not in names]:
        raise InputError(f"{output.folder} is not a table of captions: it has no {missing[0]}")
    failures = list(itertools.islice(output.side_table("_failures"), _SHOWN_FAILURES))
    overview, cards, ids = Overview(failures=failures), [], pa.array(images, pa.string())
    query = "query" if output.summary().get("kind") == "clicks" else REFINES
    others = {"label", "change", query}.intersection(names)
    for rows in output.tables([*CAPTION_SCHEMA.names, *others, *added]):
        rows = rows.rename_columns(added)
        overview.add(rows)
        chosen = rows.filter(pc.is_in(rows["group_id"], ids)).to_pylist()
        cards += [Card.of(row, images[row["group_id"]], row.get(query)) for row in chosen]
    if overview.statuses and not cards:
        raise InputError(f"{output.folder} has lost its _sample/, which names the photos to show")
    if query != REFINES:  # a page may be mailed, and a search's caption has its query in it
        overview.captions = Counter(
            {t: n for t, n in overview.captions.items() if not may_identify(t)}
        )
        cards = [card for card in cards if not may_identify(card.query or "")]
    return overview, cards


def read_queries(output: Published, most: int) -> list[dict[str, Any]]:
    """Of a click log's queries that have refinements, those with the most sessions."""
    return heapq.nlargest(most, output.side_table("_evidence"), lambda query: query["sessions"])


def _sampling_order(group: dict[str, Any]) -> bytes:
    return hashlib.md5(group["group_id"].encode(), usedforsecurity=False).digest()
