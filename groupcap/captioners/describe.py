"""From groups of image keys to rows of the captions table, with any captioner."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from groupcap.captioners.base import Captioner, Description, GroupBatch
from groupcap.features.store import Features
from groupcap.groups import Status

_IMAGES_A_BATCH = 4096  # padding included; this bounds a captioner's memory

ImageRow = Mapping[str, str]  # with at least `name` and `key`


class _Side(NamedTuple):
    """The images of one side of a group that have a feature."""

    names: list[str]
    rows: list[int]


def describe_groups(
    groups: Sequence[Mapping[str, Any]], features: Features, captioner: Captioner
) -> list[dict[str, Any]]:
    """A row for each group of `targets` and `references`, in the same order."""
    targets = [_side(group["targets"], features) for group in groups]
    references = [_side(group["references"], features) for group in groups]
    described = describe_rows(
        captioner,
        features.vectors,
        [side.rows for side in targets],
        [side.rows for side in references],
    )
    return [
        _row(description, captioner, ours.names) | {"n_references": len(theirs.rows)}
        for description, ours, theirs in zip(described, targets, references, strict=True)
    ]


def describe_rows(
    captioner: Captioner, vectors: Any, targets: Sequence[Any], references: Sequence[Any]
) -> list[Description | None]:
    """Describe groups of rows of `vectors`. A group with no target has no description."""
    described: list[Description | None] = [None] * len(targets)
    sizes = {
        n: (len(targets[n]), len(references[n])) for n in range(len(targets)) if len(targets[n])
    }
    for numbers in _batches(sizes):
        batch = GroupBatch.gather(
            vectors, [targets[n] for n in numbers], [references[n] for n in numbers]
        )
        for number, description in zip(numbers, captioner.describe(batch), strict=True):
            described[number] = description
    return described


def _side(images: Sequence[ImageRow], features: Features) -> _Side:
    """Sorted, so that even a tie for the cover is settled the same way in any order."""
    found = sorted(
        (i["name"], features.row_of[i["key"]]) for i in images if i["key"] in features.row_of
    )
    return _Side([name for name, _ in found], [row for _, row in found])


def _batches(sizes: dict[int, tuple[int, int]]) -> Iterator[list[int]]:
    """Groups of like size go together, to waste little on padding."""
    batch: list[int] = []
    most_references = 0
    for number in sorted(sizes, key=sizes.__getitem__):
        n_targets, n_references = sizes[number]
        most_references = max(most_references, n_references)
        if batch and (len(batch) + 1) * (n_targets + most_references) > _IMAGES_A_BATCH:
            yield batch
            batch, most_references = [], n_references
        batch.append(number)
    if batch:
        yield batch


def _row(
    description: Description | None, captioner: Captioner, targets: list[str]
) -> dict[str, Any]:
    if description is None:
        return {
            "caption": None,
            "confidence": 0.0,
            "alternatives": [],
            "status": Status.NO_IMAGES.value,
            "cover": None,
            "n_targets": 0,
        }
    confidence = round(description.confidence, 4)
    status = Status.LOW_CONFIDENCE if confidence < captioner.low_confidence else Status.OK
    return {
        "caption": description.phrases[0],
        "confidence": confidence,
        "alternatives": list(description.phrases[1:]),
        "status": status.value,
        "cover": targets[description.cover],
        "n_targets": len(targets),
    }
