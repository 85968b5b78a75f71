"""One album or group, as the page shows it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from groupcap.groups import REFINES, Status
from groupcap.review.album_photos import Image
from groupcap.review.paths import Paths

_SHOWN_TARGETS, _SHOWN_REFERENCES = 20, 15

Row = dict[str, Any]


@dataclass(frozen=True)
class Card:
    row: Row  # of the output
    is_album: bool
    before: Row | None = None  # the previous night's, if it has changed since
    query: str | None = None  # the search that the caption refines, if any
    targets: list[Image] = field(default_factory=list)  # that the caption was made from
    references: list[Image] = field(default_factory=list)
    photos: list[Image] = field(default_factory=list)  # all of an album's
    in_immich: str | None = None  # what it is there, which says more than its id

    @property
    def id(self) -> str:
        return str(self.row["group_id"])

    @property
    def title(self) -> str:
        """What a reviewer is asked to accept."""
        return _title(self.row)

    @property
    def is_owners(self) -> bool:
        return self.row.get("title_source") == "owner"

    @property
    def confidence(self) -> float | None:
        """In `title`. Earlier releases knew only an album's caption's."""
        return self.row.get("title_confidence" if self.is_album else "confidence")

    @property
    def is_unsure(self) -> bool:
        return self.row.get("title_status" if self.is_album else "status") == Status.LOW_CONFIDENCE

    @property
    def alternatives(self) -> list[str]:
        texts = self.row.get("title_alternatives")
        if texts is None:
            texts = [self.row["caption"], *(self.row["alternatives"] or ())]
        return [text for text in texts if text and text != self.title]

    @property
    def themes(self) -> list[str]:
        return [theme["phrase"] for theme in self.row.get("themes") or ()]

    @property
    def days(self) -> list[date]:
        """The first and the last, if they differ."""
        return sorted({self.row[n].date() for n in ("taken_from", "taken_to") if self.row[n]})

    def changes(self) -> Iterator[str]:
        """Since the previous night."""
        if not (before := self.before):
            return
        if (title := _title(before)) != self.title:
            yield f"it was “{title}”" if title else "it had no title"
        if before["cover"] != self.row["cover"]:
            yield "it has another cover"
        if self.is_album and before["caption"] and before["caption"] != self.row["caption"]:
            yield f"its photos were described as “{before['caption']}”"
        if before["status"] != self.row["status"]:
            was = {Status.OK: "was sure", Status.LOW_CONFIDENCE: "was unsure"}
            yield f"its caption {was.get(before['status'], 'was missing')}"

    @property
    def strip(self) -> list[Image]:
        """The cover first. Then an album's highlights, or the photos that counted most."""
        best = [self.row["cover"], *(self.row.get("highlights") or ())]

        def rank(image: Image) -> tuple[int, float, list[str]]:
            name = image["name"]
            place = best.index(name) if name in best else len(best)
            numbers_in_order = [each.zfill(20) for each in re.findall(r"\d+|\D+", name)]
            return place, -(image.get("weight") or 0), numbers_in_order

        return sorted(self.photos or self.targets, key=rank)

    @property
    def shown_strip(self) -> list[Image]:
        return self.strip[:_SHOWN_TARGETS]

    @property
    def shown_references(self) -> list[Image]:
        """They bear on the caption alone, and an album's card is about its title."""
        return [] if self.is_album else self.references[:_SHOWN_REFERENCES]

    def item(self) -> dict[str, Any]:
        """What the script needs to find, sort and count it before its card is drawn."""
        row = self.row
        texts = [row.get(n) for n in ("caption", "label", "place", "suggested_summary")]
        days = (f"{day} {day:%B} {day.day}" for day in self.days)
        found = {
            "id": self.id,
            "suggested": self.title,
            "words": " ".join(map(str, filter(None, [*texts, *self.themes, *days]))),
            "confidence": self.confidence,
            "isUnsure": self.is_unsure or row["status"] == Status.NO_IMAGES,
            "isOwners": self.is_owners,
            "isChanged": row.get("change") in ("new", "changed"),
            "label": row.get("label") and [str(row["label"]), row["caption"] or ""],
        }
        return {name: value for name, value in found.items() if value}

    def as_group(self, paths: Paths) -> dict[str, Any]:
        """As a row of a groups file, without a caption."""
        return {
            "targets": [paths.short(image["address"]) for image in self.targets],
            "references": [paths.short(image["address"]) for image in self.references],
            **({REFINES: self.query} if self.query else {}),
        }


def _title(row: Row) -> str:
    return str(row.get("suggested_title") or row["caption"] or "")
