"""What a reviewer's decisions make of a query's refinements."""

from collections.abc import Mapping
from functools import partial

from groupcap.searches.refinements import Reason, Refinement, Verdict
from groupcap.searches.rulings import REJECTED, refinement_id, wording_in
from groupcap.searches.spellings import key_of


def as_reviewed(rulings: Mapping[str, str], verdict: Verdict) -> Verdict:
    """`rulings` are by `refinement_id`. None of them adds what tonight's clicks do not give."""
    key, served = verdict.pool.key, dict[str, Refinement]()
    for each in verdict.refinements:
        ruling = rulings.get(refinement_id(key, each.text_for(key)), "")
        if ruling != REJECTED:
            words = wording_in(ruling)
            kept = each._replace(text_for=partial(_whatever_was_typed, words)) if words else each
            served.setdefault(key_of(kept.text_for(key)), kept)  # two may now read alike
    reason = verdict.reason or (None if served else Reason.REJECTED)
    return verdict._replace(
        refinements=list(served.values()), reason=reason, offered=verdict.refinements
    )


def _whatever_was_typed(words: str, spelling: str) -> str:
    return words
