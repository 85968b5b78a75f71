"""An output's albums as items to review: each takes a title and a cover."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from groupcap.errors import InputError
from groupcap.inputs import cells
from groupcap.review import decisions, page
from groupcap.review.album_photos import AlbumPhotos
from groupcap.review.cards import Card
from groupcap.review.contents import read_cards
from groupcap.review.decisions import COVER, REVIEW, TITLE, UPGRADE, Decision, PhotoMarks
from groupcap.review.ledger import Ledger
from groupcap.review.outputs import Output


class Albums:
    def __init__(self, output: Output, stored: Sequence[Decision]) -> None:
        self._output, self._photos = output, AlbumPhotos(output.published)
        self._overview, cards = read_cards(output)
        self._cards = {card.id: card for card in cards}
        earlier = list(self._earlier(stored)) if stored or output.summary.get("decided") else []
        self._suggested = {each.group_id: each.suggested for each in earlier if each.suggested}
        self.ledger = Ledger(output.root, earlier)

    def page(self, data: dict[str, Any]) -> str:
        items = [
            card.item() | self.state(id) if card.is_owners or self.ledger.steps(id) else card.item()
            for id, card in self._cards.items()
        ]
        is_complete = self._photos.is_complete or not items
        return page.served(self._output, self._overview, data | {"items": items}, is_complete)

    def cards(self, ids: Sequence[str], is_whole: bool) -> str:
        cards = [replace(self._card(id), photos=self._photos.of(id)) for id in ids]
        if self._output.is_from_immich:
            from groupcap.apps.immich.record import names_in  # slow to import

            names = names_in(self._output.root, ids)
            said = {id: f"“{name}” in Immich" for id, name in names.items()}
            cards = [replace(c, in_immich=said.get(c.id, "Not in Immich yet")) for c in cards]
        chosen = {id: self.ledger.in_force(id, COVER) for id in ids}
        return page.served_cards(self._output, cards, chosen, is_whole)

    def state(self, item: str) -> dict[str, Any]:
        steps = self.ledger.shown_steps(item)
        return {"steps": steps, "suggested": self._suggestion(item), "isOwners": False}

    def address(self, item: str, name: str) -> str:
        for photo in self._photos.of(item):
            if photo["name"] == name:
                return str(photo["address"])
        raise InputError("the album has no such photo")

    def decision(self, item: str, kind: str, value: str) -> Decision:
        suggested = self._suggestion(item)
        if kind == COVER:
            self.address(item, value)
            suggested = ""
        elif kind != TITLE:
            raise InputError("an album takes only a title or a cover")
        elif not 0 < len(value := cells.words(value) or "") <= decisions.LONGEST:
            raise InputError(f"a title needs from 1 to {decisions.LONGEST} characters")
        return self._about(replace(Decision.new(item, kind, value, REVIEW), suggested=suggested))

    def counts(self) -> tuple[int, int]:
        """Of all the albums, and of those that have a person's title."""
        return len(self._cards), sum(bool(self.ledger.in_force(id, TITLE)) for id in self._cards)

    def _card(self, item: str) -> Card:
        if item not in self._cards:
            raise InputError("the latest run has no such album; reload the page")
        return self._cards[item]

    def _suggestion(self, item: str) -> str:
        """A person's own title is none, or to accept it again would flatter the suggestions."""
        if not (card := self._card(item)).is_owners:
            return card.title
        return self._suggested.get(item) or next(iter(card.alternatives), "")

    def _about(self, decision: Decision) -> Decision:
        """With the photos by which a run finds the album, should it be renamed first."""
        seen = self._inputs.get(decision.group_id, {})
        photos = [*map(PhotoMarks, seen.get("photos", "").split())]
        return replace(decision, owner=seen.get("owner"), photos=photos)

    def _earlier(self, stored: Sequence[Decision]) -> Iterator[Decision]:
        """Those that were last seen with these albums, and else what the run found in force."""
        latest = {each.id: each for each in sorted(stored, key=lambda each: each.written_at)}
        said = set()
        for each in latest.values():
            if each.kind in (TITLE, COVER) and each.group_id in self._cards:
                seen = set(self._inputs.get(each.group_id, {}).get("photos", "").split())
                if not (seen and each.photos) or any(p.content in seen for p in each.photos):
                    said.add((each.group_id, each.kind))
                    yield each
        for album, row in self._inputs.items():
            for kind, value in json.loads(row["decided"]).items() if "decided" in row else ():
                if kind in (TITLE, COVER) and (album, kind) not in said:
                    yield self._about(Decision.new(album, kind, value, UPGRADE))

    @cached_property
    def _inputs(self) -> dict[str, dict[str, Any]]:
        return {row["group_id"]: row for row in self._output.published.side_table("_inputs")}
