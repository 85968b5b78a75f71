"""What `caption` returns: its summary, with ways to its table and its photos."""

import html
from typing import TYPE_CHECKING

import pyarrow as pa

from groupcap.captioners.direct import as_html
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import counted, silenced
from groupcap.results.published import Published
from groupcap.review.contents import read_contents
from groupcap.review.outputs import Output
from groupcap.review.thumbnails import thumbnails
from groupcap.summaries import CaptionSummary

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_GROUPS, _SHOWN_PHOTOS, _SIDE = 8, 5, 192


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
        _, cards = read_contents(Output.at(self._output), _SHOWN_GROUPS)
        shown = [[image["address"] for image in card.strip[:_SHOWN_PHOTOS]] for card in cards]
        with silenced():
            photos = thumbnails({each: _SIDE for own in shown for each in own}, self._policy)
        head = f"{len(cards)} of {counted(self.groups, 'groups')}. {self._images_line()}"
        groups = (
            as_html(
                card.title or "No caption",
                filter(None, [card.row["group_id"], card.row.get("suggested_summary")]),
                (url for each in own if isinstance(url := photos[each], str)),
            )
            for card, own in zip(cards, shown, strict=True)
        )
        return "".join([f"<p>{html.escape(head)}</p>", *groups])


def with_photos(summary: CaptionSummary, policy: ReadPolicy, folder: str) -> CaptionResult:
    result = CaptionResult(**vars(summary))
    result._policy, result._output = policy, Published(folder)
    return result
