"""A look inside a trained network, at one group: the paper's table 4 and figure 5."""

from dataclasses import dataclass

import numpy as np

from groupcap.captioners.base import GroupBatch
from groupcap.captioners.network.captioner import TrainedCaptioner
from groupcap.captioners.network.network import Images


@dataclass(frozen=True)
class Explanation:
    """A field is None if the model's variant lacks that part."""

    caption: str
    confidence: float
    from_group: str  # the likeliest phrase with the contrast vectors set to zero
    from_contrast: str | None  # and with the group vectors set to zero
    targets: list[str]  # those that could be read, in the order of `attention`
    attention: list[list[float]] | None  # a row is the attention that one target pays; it sums to 1


def explained(captioner: TrainedCaptioner, group: GroupBatch, names: list[str]) -> Explanation:
    network = captioner.network
    images = network.images(group.features)
    vector = network.groups(images, group.targets, group.references)
    is_group = np.arange(vector.shape[1]) < 2 * network.config.width
    halves = captioner.beams(np.vstack([vector * is_group, vector * ~is_group]))
    from_group, from_contrast = (captioner.vocabulary.decode(beam[0].tokens) for beam in halves)
    attention = None
    if network.config.parts.within:
        weights, _ = network.attend("encode.within_side", Images.at(group.targets, images))
        attention = weights[0].tolist()
    best = captioner.describe(group)[0][0]
    return Explanation(
        caption=best.text,
        confidence=round(best.confidence, 4),
        from_group=from_group,
        from_contrast=from_contrast if network.config.parts.differences else None,
        targets=names,
        attention=attention,
    )
