"""One sitting at the page: the items of the latest run, and what its tabs decide about them.

A new kind of item is a class like `Items`, in KINDS, with a template and a script in `web/`.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from groupcap.errors import InputError
from groupcap.photos.policy import ReadPolicy
from groupcap.review import decisions
from groupcap.review.albums import Albums
from groupcap.review.decisions import Decision
from groupcap.review.ledger import Ledger
from groupcap.review.outputs import Output
from groupcap.review.refinements import Refinements
from groupcap.review.thumbnails import thumbnail


class Items(Protocol):
    """Each method raises InputError for an item, a photo or a value that is not one."""

    ledger: Ledger

    def page(self, data: dict[str, Any]) -> str:
        """It lists every item for the script, beside `data`, and has no cards."""

    def cards(self, ids: Sequence[str], is_whole: bool) -> str:
        """With their first few photos, or with all."""

    def state(self, item: str) -> dict[str, Any]:
        """What the script must learn of an item when it has been decided."""

    def address(self, item: str, name: str) -> str: ...

    def decision(self, item: str, kind: str, value: str) -> Decision: ...

    def counts(self) -> tuple[int, int]: ...


KINDS: dict[str, Callable[[Output, Sequence[Decision]], Items]] = {
    "albums": Albums,
    "clicks": Refinements,
}


class Sitting:
    def __init__(self, uri: str, policy: ReadPolicy) -> None:
        self._uri, self._policy = uri, policy
        self._lock = threading.Lock()
        self._decided: list[str] = []  # the item of each decision; a tab knows how many it has seen
        self._edition = 0  # how often another run, or another program's decision, has been met
        self._open(Output.find(uri))

    @property
    def saved(self) -> int:
        return len(self._decided)

    def page(self) -> str:
        with self._lock:
            self._catch_up(with_decisions=True)
            return self.items.page({"seen": self.saved, "edition": self._edition})

    def cards(self, ids: Sequence[str], is_whole: bool) -> str:
        with self._lock:
            self._catch_up()
        return self.items.cards(ids, is_whole)

    def photo(self, item: str, name: str, side: int) -> bytes:
        return thumbnail(self.items.address(item, name), side, self._policy)

    def decide(self, item: str, kind: str, value: str, seen: int) -> dict[str, Any]:
        with self._lock:
            self._catch_up()  # its owner may have been erased
            self._note(item, self.items.ledger.take(self.items.decision(item, kind, value)))
            return self._news(seen, item)

    def undo(self, item: str, step: str, seen: int) -> dict[str, Any]:
        with self._lock:
            self._catch_up()
            self._note(item, self.items.ledger.undo(item, step))
            return self._news(seen, item)

    def news(self, seen: int) -> dict[str, Any]:
        """The state of each item that has been decided since a tab last asked."""
        with self._lock:
            return self._news(seen)

    def _news(self, seen: int, *others: str) -> dict[str, Any]:
        states = {}
        for item in {*self._decided[seen:], *others}:
            with suppress(InputError):  # a later run may lack it
                states[item] = self.items.state(item)
        return {"states": states, "seen": self.saved, "edition": self._edition}

    def _note(self, item: str, is_saved: bool) -> None:
        self._decided += [item] * is_saved
        self._files += is_saved

    def _catch_up(self, with_decisions: bool = False) -> None:
        latest = self.output
        with suppress(InputError):  # it is being replaced just now
            latest = Output.find(self._uri)
        if latest != self.output or (
            with_decisions and len(decisions.decision_files(latest.root)) != self._files
        ):
            self._open(latest)
            self._edition += 1

    def _open(self, output: Output) -> None:
        if output.kind not in KINDS:
            raise InputError(
                f"{self._uri} has {output.kind}, and review is for albums and click logs; "
                "to see them, use groupcap report"
            )
        self._policy.for_output(output.published.folder)
        uris = decisions.decision_files(output.root)
        self.items = KINDS[output.kind](output, list(decisions.read_files(uris)))
        self.output, self._files = output, len(uris)
