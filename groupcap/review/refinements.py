"""A click log's refinements as items to review: each is approved, reworded or rejected."""

from collections.abc import Sequence
from typing import Any

from groupcap.errors import InputError
from groupcap.review import decisions, page
from groupcap.review.decisions import REFINEMENT, REVIEW, Decision
from groupcap.review.evidence import Evidence, Offer
from groupcap.review.ledger import Ledger
from groupcap.review.outputs import Output
from groupcap.searches.rulings import APPROVED, REJECTED, wording_in


class Refinements:
    def __init__(self, output: Output, stored: Sequence[Decision]) -> None:
        self._output, self.evidence = output, Evidence.read(output.published)
        self.ledger = Ledger(output.root, (each for each in stored if each.kind == REFINEMENT))

    def page(self, data: dict[str, Any]) -> str:
        items = [offer.item() | self.state(id) for id, offer in self.evidence.offers.items()]
        return page.served_queries(self._output, self.evidence, data | {"items": items})

    def cards(self, ids: Sequence[str], is_whole: bool) -> str:
        return page.served_offers(self._output, [*map(self._offer, ids)])

    def state(self, item: str) -> dict[str, Any]:
        return {"steps": self.ledger.shown_steps(item)}

    def address(self, item: str, name: str) -> str:
        if address := self._offer(item).pictures.get(name):
            return address
        raise InputError("the refinement has no such photo")

    def decision(self, item: str, kind: str, value: str) -> Decision:
        offer, words = self._offer(item), wording_in(value).strip()
        if kind != REFINEMENT or not (words or value in (APPROVED, REJECTED)):
            raise InputError("a refinement can only be approved, reworded or rejected")
        verdict = APPROVED if words else value
        return decisions.on_refinement(offer.query, offer.suggestion, verdict, words, REVIEW)

    def counts(self) -> tuple[int, int]:
        """Of all the refinements, and of those that have been reviewed."""
        return len(self.evidence.offers), sum(map(bool, map(self.ruling, self.evidence.offers)))

    def ruling(self, item: str) -> str:
        return self.ledger.in_force(item, REFINEMENT)

    def _offer(self, item: str) -> Offer:
        if item not in self.evidence.offers:
            raise InputError("the latest run has no such refinement; reload the page")
        return self.evidence.offers[item]
