"""Take over the titles that 0.2.0 kept. It had them in `_inputs/`, which each run replaced."""

from collections.abc import Sequence

from groupcap.results.published import Published
from groupcap.review.decisions import TITLE, UPGRADE, Decision

_NIGHTS = 7  # that are searched for an album that the last one lacks


def kept_before_decisions(outputs: Sequence[Published]) -> list[Decision]:
    """`outputs` has the latest first. They need not be whole."""
    kept: dict[str, str | None] = {}
    for output in outputs[:_NIGHTS]:
        if "decided" in (summary := output.summary()) or summary.get("kind", "albums") != "albums":
            break
        for row in output.side_table("_inputs"):
            kept.setdefault(row["group_id"], row.get("kept"))
    return [Decision.new(album, TITLE, title, UPGRADE) for album, title in kept.items() if title]
