"""Give an owner's albums the titles that a writer proposed, and find those still to ask about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from groupcap.albums.drafts import Draft
from groupcap.albums.titles import Source
from groupcap.albums.writer.answers import Answers
from groupcap.albums.writer.check import Refusal, checked
from groupcap.albums.writer.questions import Question, question_for

PASSED = "passed"


class Open(NamedTuple):
    """A question, and what its answer is to be stored under."""

    rank: int  # the least sure have the lowest
    group_id: str
    folder: str
    photos: list[str]
    question: Question


@dataclass
class Consulted:
    open: list[Open] = field(default_factory=list)
    verdicts: Counter[str] = field(default_factory=Counter)  # PASSED, or a refusal


def consult(drafts: Sequence[Draft], folder: str, model: str, found: Consulted) -> None:
    """Sets each draft's `written`, and adds to `found`. Copies of an album are asked about once."""
    questions = [question_for(number, drafts) for number in range(len(drafts))]
    if not any(questions):
        return
    answers, met = Answers(folder), set[tuple[str, ...]]()
    answers.gather()
    for draft, question in zip(drafts, questions, strict=True):
        if question is None:
            continue
        digest, photos = question.digest(model), sorted(set(draft.album.contents))
        if answer := answers.find(digest, photos):
            verdict = checked(answer, question, draft)
            found.verdicts[verdict if isinstance(verdict, Refusal) else PASSED] += 1
            draft.written = None if isinstance(verdict, Refusal) else verdict
        elif (digest, *photos) not in met:
            met.add((digest, *photos))
            rank = (
                0 if draft.usual.source == Source.DATE else round(1000 * draft.chance(draft.usual))
            )
            found.open.append(Open(rank, draft.album.row["group_id"], folder, photos, question))
