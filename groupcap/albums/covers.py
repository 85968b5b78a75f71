"""An album's highlights: photos that are sharp, well exposed, typical and unlike each other."""

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.lexicon.naming import shots_of

Floats = NDArray[np.float32]

MOST = 5
_TOO_ALIKE = 0.92  # the cosine of two photos that should not both be highlights
_LIKENESS_COSTS = 2.0
_TYPICAL_COUNTS = 3.0
_SHARP, _BLURRED = 0.6, 0.2  # of the fact `sharpness`
_FLAT = 0.02  # the contrast of a picture of nothing
_FLAWED = 0.75  # the fault from which a photo is a highlight only for want of others


def faults(brightness: Floats, contrast: Floats, sharpness: Floats) -> Floats:
    """From 0, for a technically good photo, to about 1 for each fault. Unknown facts are none."""
    exposure = (abs(brightness - 0.47) - 0.22) / 0.2
    haze = (0.1 - contrast) / 0.08
    blur = (_SHARP - sharpness) / (_SHARP - _BLURRED)
    return np.nan_to_num(np.stack([exposure, haze, blur])).clip(0, 1.5).sum(0)


def is_blank(contrast: Floats) -> NDArray[np.bool_]:
    return contrast < _FLAT


def highlights(
    likeness: Floats, weights: Floats, merits: Floats, flaws: Floats, is_fit: NDArray[np.bool_]
) -> list[int]:
    """The positions of up to five photos, the cover first.

    `likeness` has the cosine of each two, and `weights` count a burst once. A photo that is not
    fit, such as a screenshot among photos, is chosen only if all are so.
    """
    is_free = is_fit.copy() if is_fit.any() else np.ones_like(is_fit)
    is_free &= flaws < flaws[is_free].min() + _FLAWED
    others = (likeness < _TOO_ALIKE) * weights
    typical = (likeness * others).sum(1) / others.sum(1).clip(1e-6)
    values = _TYPICAL_COUNTS * typical + merits - flaws
    chosen: list[int] = []
    while is_free.any() and len(chosen) < MOST:
        repeats = likeness[chosen].max(0, initial=0)
        chosen.append(
            int(np.where(is_free, values - _LIKENESS_COSTS * repeats, -99).round(4).argmax())
        )
        is_free &= likeness[chosen[-1]] < _TOO_ALIKE
        is_free[chosen[-1]] = False
    return chosen


def burst_weights(features: Floats, counted: NDArray[np.bool_]) -> Floats:
    """They add up to one, and the photos of a burst share one photo's part."""
    shot = shots_of(features.astype(np.float64)).of_photo
    weights = (counted if counted.any() else 1) / (shot[:, None] == shot).sum(1)
    return (weights / weights.sum()).astype(np.float32)
