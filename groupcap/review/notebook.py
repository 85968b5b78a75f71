"""What `caption` returns: its summary, with ways to its table and its photos."""

import html
from typing import TYPE_CHECKING

import pyarrow as pa

from groupcap.captioners.direct import as_html
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import counted, silenced
from groupcap.results.published import Published
from groupcap.review.contents import read_contents
from groupcap.review.evidence import Evidence
from groupcap.review.outputs import Output
from groupcap.review.thumbnails import thumbnails
from groupcap.summaries import CaptionSummary

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_GROUPS, _SHOWN_PHOTOS, _SIDE = 8, 5, 192
_Shown = tuple[str, list[str | None], list[str]]  # a title, notes, and the addresses of photos


class CaptionResult(CaptionSummary):
    _policy: ReadPolicy  # by which its photos may be fetched again
    _output: Published

    def to_arrow(self) -> pa.Table:
        """The table of captions."""
        output = self._output
        return pa.concat_tables([output.schema().empty_table(), *output.tables()])

    def to_pandas(self) -> "pd.DataFrame":
        return self.to_arrow().to_pandas()

    def _repr_html_(self) -> str | None:
        if not self._output.is_whole():
            return None
        noun, total, cards = self._refinements_shown() if self.kind == "clicks" else self._shown()
        with silenced():
            sides = {each: _SIDE for *_, own in cards for each in own[:_SHOWN_PHOTOS]}
            photos = thumbnails(sides, self._policy)
        head = f"{len(cards)} of {counted(total, noun)}. {self._images_line()}"
        groups = (
            as_html(
                title,
                filter(None, notes),
                (url for each in own[:_SHOWN_PHOTOS] if isinstance(url := photos[each], str)),
            )
            for title, notes, own in cards
        )
        return "".join([f"<p>{html.escape(head)}</p>", *groups])

    def _shown(self) -> tuple[str, int, list[_Shown]]:
        _, cards = read_contents(Output.at(self._output), _SHOWN_GROUPS)
        shown: list[_Shown] = [
            (
                card.title or "No caption",
                [card.id, card.row.get("suggested_summary")],
                [image["address"] for image in card.strip],
            )
            for card in cards
        ]
        return "groups", self.groups, shown

    def _refinements_shown(self) -> tuple[str, int, list[_Shown]]:
        offers = list(Evidence.read(self._output).offers.values())
        shown: list[_Shown] = [
            (
                each.suggestion,
                [each.query],
                [i["address"] for i in each.clicked if i.get("address")],
            )
            for each in offers[:_SHOWN_GROUPS]
        ]
        return "refinements", len(offers), shown


def with_photos(summary: CaptionSummary, policy: ReadPolicy, folder: str) -> CaptionResult:
    result = CaptionResult(**vars(summary))
    result._policy, result._output = policy, Published(folder)
    return result
