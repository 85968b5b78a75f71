"""What `describe` says of one group, and how a notebook shows it."""

import base64
import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Description:
    """The fields mean what the columns of a job's output do."""

    caption: str | None  # None if no target could be read
    confidence: float
    alternatives: list[str]
    status: str
    cover: Any  # a target: its path or address, or else the bytes or the picture that was given
    themes: list[dict[str, Any]]  # each has a `phrase`, a `share` and a `cover`
    n_targets: int  # that could be read
    n_references: int
    failures: list[dict[str, str]]  # each has an `image`, a `reason` and a `detail`
    _thumbnails: tuple[list[bytes], list[bytes]] = field(compare=False)  # of each side

    def __repr__(self) -> str:
        shown = ["caption", "confidence", "status", "alternatives"] + ["failures"] * bool(
            self.failures
        )
        return f"Description({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def __str__(self) -> str:
        return self.caption or ""

    def _repr_html_(self) -> str:
        notes = [f"confidence {self.confidence:.2f}, {self.status.replace('_', ' ')}"]
        notes += [f"or: {'; '.join(self.alternatives)}"] * bool(self.alternatives)
        notes += ["{image} was left out: {detail}".format(**each) for each in self.failures]
        targets, references = ([data_url(each) for each in side[:20]] for side in self._thumbnails)
        return as_html(self.caption or "No caption", notes, targets, references)


def as_html(
    title: str, notes: Iterable[str], photos: Iterable[str], others: Iterable[str] = ()
) -> str:
    """One group for a notebook. The photos are `data:` URLs."""

    def strip(urls: Iterable[str], height: int) -> str:
        style = f"display:inline-block;height:{height}px;margin:2px;border-radius:4px"
        return "".join(f'<img src="{url}" alt="" style="{style}">' for url in urls)

    lines = [f"<strong>{html.escape(title)}</strong>"]
    lines += [f"<small>{html.escape(note)}</small>" for note in notes]
    lines.append(strip(photos, 128))
    if compared := strip(others, 56):
        lines += ["<small>compared with</small>", compared]
    # The classes keep Jupyter from reading a title with two dollar signs as mathematics.
    return f'<p class="tex2jax_ignore mathjax_ignore">{"<br>".join(lines)}</p>'


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
