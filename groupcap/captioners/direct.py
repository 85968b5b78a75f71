"""Caption one group at a time in this process, with no cluster and no table of features."""

import base64
import html
import os
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groupcap import limits
from groupcap.captioners.describe import describe_groups
from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.groups import QUERY
from groupcap.inputs import cells
from groupcap.inputs.cells import query_in
from groupcap.photos.failures import ImageError
from groupcap.photos.given import GivenPhoto, as_photo
from groupcap.progress import log
from groupcap.redaction import without_secrets
from groupcap.store.memory import EncodedPhoto, MemoryStore
from groupcap.store.table import Features

# ---- What `describe` says of one group, and how a notebook shows it.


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


# ---- Caption one group at a time in this process, with no cluster and no table of features.

Photos = Iterable[GivenPhoto | os.PathLike[str]]


class Looked(NamedTuple):
    """One group's readable photos, each under a name, and those that failed."""

    targets: dict[str, EncodedPhoto]
    references: dict[str, EncodedPhoto]
    given: dict[str, Any]  # by name: the name again, or else the bytes or the picture
    failures: list[dict[str, str]]

    def features(self) -> Features:
        seen = self.targets | self.references
        vectors = np.array([each.feature for each in seen.values()], np.float16)
        return Features({name: row for row, name in enumerate(seen)}, vectors, [None] * len(seen))


class LoadedModel:
    """What `groupcap.load` returns. Threads may share one, and it can be sent to a process."""

    def __init__(self, model: Model, photos: MemoryStore) -> None:
        self.name, self._model = model.name, model
        self._captioner, self._photos, self._lock = model.captioner(), photos, threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Model, MemoryStore]]:
        return LoadedModel, (self._model, self._photos)

    def __repr__(self) -> str:
        return f"<groupcap model {self.name}>"

    def describe(
        self, targets: Photos, references: Photos | None = (), query: str | None = None
    ) -> Description:
        """What the targets share that the references lack. With a `query`, a refinement of it.

        A photo is a path, an address, the bytes of a file or a PIL image. One that cannot be read
        is left out, and listed in `failures`.
        """
        group: dict[str, Any] = {QUERY: checked_query(query)}
        looked = look_at(self._photos, targets, references)
        sides = {"targets": looked.targets, "references": looked.references}
        group |= {side: [{"name": n, "key": n} for n in names] for side, names in sides.items()}
        with self._lock:
            (row,) = describe_groups([group], looked.features(), self._captioner)
        shown = sorted(looked.targets, key=lambda name: name != row["cover"])
        return Description(
            **{name: row[name] for name in ("caption", "confidence", "alternatives", "status")},
            cover=looked.given.get(row["cover"]),
            themes=[each | {"cover": looked.given[each["cover"]]} for each in row["themes"] or ()],
            n_targets=row["n_targets"],
            n_references=row["n_references"],
            failures=looked.failures,
            _thumbnails=(
                [looked.targets[name].thumbnail for name in shown],
                [each.thumbnail for each in looked.references.values()],
            ),
        )

    def embed(self, images: Photos) -> NDArray[np.float32]:
        """The features that captions are made from, a row for each photo. All must be readable."""
        named, rows = _named(images, "images"), []
        outcomes = self._photos.see([photo for _, photo, _ in named])
        for (name, _, _), (_, seen) in zip(named, outcomes, strict=True):
            if isinstance(seen, ImageError):
                raise InputError(f"{name} cannot be read: {seen.reason}, {seen.detail}")
            rows.append(seen.feature)
        return np.array(rows, np.float32).reshape(len(rows), self._model.encoder.width)


def checked_query(query: Any) -> str | None:
    try:
        return query_in(query)
    except cells.BadCell as problem:
        raise InputError(f"query {problem}") from None


def look_at(store: MemoryStore, targets: Photos, references: Photos | None) -> Looked:
    """A photo that is listed twice counts once, and one on both sides is a target."""
    ours = _named(targets, "targets")
    named = ours + _named(() if references is None else references, "references")
    if len(named) > limits.GROUP_IMAGES:
        raise InputError(f"a group is limited to {limits.GROUP_IMAGES:,} images")
    looked, met = Looked({}, {}, {}, []), set[Hashable]()
    outcomes = store.see([photo for _, photo, _ in named])
    for number, ((name, _, given), (identity, seen)) in enumerate(
        zip(named, outcomes, strict=True)
    ):
        if identity in met:
            continue
        met.add(identity)
        if isinstance(seen, ImageError):
            log.warning(f"{name} was left out: {seen.reason}, {seen.detail}")
            looked.failures.append({"image": name, "reason": seen.reason, "detail": seen.detail})
        else:
            name += f" {number}" * (name in looked.given)  # it differed only in a secret
            (looked.targets if number < len(ours) else looked.references)[name] = seen
            looked.given[name] = given
    return looked


def _named(photos: Any, side: str) -> list[tuple[str, GivenPhoto, Any]]:
    """Each one's name, itself, and what stands for it in a result."""
    is_one = isinstance(photos, GivenPhoto | os.PathLike) or not isinstance(photos, Iterable)
    if isinstance(photos, np.ndarray):  # a picture's rows would pass for pictures
        is_one = photos.ndim == 3 and photos.shape[2] <= 4
    if is_one or isinstance(photos, Mapping) or hasattr(photos, "columns"):
        raise InputError(f"{side} should be a list of images, not {type(photos).__name__}")
    named: list[tuple[str, GivenPhoto, Any]] = []
    for number, given in enumerate(photos):
        if (photo := as_photo(given, may_change=isinstance(photos, Iterator))) is None:
            kinds = "a path, an address, bytes, a PIL image or an array of uint8"
            raise InputError(f"{side}[{number}] should be {kinds}, not {type(given).__name__}")
        if isinstance(photo, str):
            named.append((name := without_secrets(photo), photo, name))
        else:
            name = f"{side}[{number}]"
            named.append((name, photo, name if isinstance(given, str) else given))
    return named
