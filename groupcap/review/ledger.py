"""The steps that a reviewer has taken on each item, which undo takes back one at a time.

Nothing is ever removed from `_decisions/`: an undo is one more decision, which says what held
before the slip. So a run needs to know nothing of it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from groupcap.errors import InputError, RunError
from groupcap.review import decisions
from groupcap.review.decisions import Decision
from groupcap.review.ties import precedence


class Ledger:
    def __init__(self, root: str, earlier: Iterable[Decision]) -> None:
        self._root, self._latest = root, dict[str, str]()
        self._steps: dict[str, list[Decision]] = defaultdict(list)
        for decision in sorted(earlier, key=precedence):
            self._replay(decision)

    def steps(self, item: str) -> list[Decision]:
        """The latest last."""
        return self._steps.get(item, [])

    def shown_steps(self, item: str) -> list[dict[str, str]]:
        """As the page's script has them."""
        return [{"id": d.id, "kind": d.kind, "value": d.value} for d in self.steps(item)]

    def in_force(self, item: str, kind: str) -> str:
        return _last(self.steps(item), kind).value

    def take(self, decision: Decision) -> bool:
        """Save it, unless it says nothing new."""
        if decision.value == self.in_force(decision.group_id, decision.kind):
            return False
        self._save(decision)
        return True

    def undo(self, item: str, step: str) -> bool:
        """Only if that is its last step, so that a repeated request takes back no other."""
        steps = self.steps(item)
        if not steps or (slip := steps[-1]).id != step:
            return False
        before = _last(steps[:-1], slip.kind)
        undoing = Decision.new(item, slip.kind, before.value, decisions.REVIEW)
        undoing = replace(undoing, owner=slip.owner, photos=slip.photos)
        self._save(replace(undoing, suggested=before.suggested, undoes=slip.id))
        return True

    def _save(self, decision: Decision) -> None:
        """It must be the latest, even if an earlier one was made by a clock that is ahead."""
        if (latest := self._latest.get(decision.group_id, "")) >= decision.decided_at:
            later = datetime.fromisoformat(latest) + timedelta(microseconds=1)
            decision = replace(decision, decided_at=later.isoformat(timespec="microseconds"))
        try:
            decisions.append(self._root, [decision])
        except InputError as error:  # the folder is at fault, and not the decision
            raise RunError(str(error)) from error
        self._replay(decision)

    def _replay(self, decision: Decision) -> None:
        steps = self._steps[item := decision.group_id]
        self._latest[item] = max(self._latest.get(item, ""), decision.decided_at)
        if decision.undoes:
            steps[:] = (each for each in steps if each.id != decision.undoes)
        if decision.value != self.in_force(item, decision.kind):
            steps.append(decision)


_NOTHING = Decision.new("", "", "", decisions.REVIEW)


def _last(steps: list[Decision], kind: str) -> Decision:
    return next((each for each in reversed(steps) if each.kind == kind), _NOTHING)
