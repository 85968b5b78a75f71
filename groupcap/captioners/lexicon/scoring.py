"""How much the photos speak for a subject or a modifier.

Evidence is a cosine times 100, which is close to SigLIP's own logit. The constants were fitted to
groups of Flickr8k's training photos and of MS COCO's; docs/lexicon.md has the method.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]


class ConfidenceSignals(NamedTuple):
    """The figures from which a phrase's confidence is computed."""

    match: float  # most targets' evidence for it
    gain: float  # of its modifier
    dissent: float  # how far its subject trails each target's own favourite, on average
    log_share: float  # of the softmax over all the group's phrases


@dataclass(frozen=True)
class Scoring:
    subject_cost: dict[str, float] = field(
        default_factory=lambda: {"own": -0.5, "common": 0.0, "usual": 1.1, "rare": 2.2}
    )
    plural_cost: float = 0.6
    query_bonus: float = 4.0  # how far the subject that a query names may trail the best
    subject_spread: float = 0.1  # the cost of each standard deviation among the targets
    shared: float = 0.4  # the weight of the references' evidence for a subject
    shared_within: float = 5.0  # a subject further below the references' best loses no more
    news: float = 5.0  # a subject that leads by this much in the targets is not in the references

    modifier_cost: dict[str, float] = field(
        default_factory=lambda: {"common": 0.0, "usual": 0.8, "rare": 3.5, "named": 5.5}
    )
    seen_cost: float = 0.8  # the most that an activity costs if the photos were recognised as it
    before_bonus: float = 0.8  # colours are short and plain, and show faintly
    modifier_spread: float = 0.45
    present: float = 0.55  # the weight of the targets' evidence for a modifier
    contrast: float = 1.2  # the weight of the targets' evidence minus the references'
    foremost: float = 0.9  # the weight of the logarithm of its chance among rivals, in the targets
    taken: float = 12.0  # the cost of that chance in the references
    contrast_bonus: float = 3.5  # offsets what those two cost a true modifier
    alone: float = 1.2  # replaces those five when there are no references
    alone_cost: float = 1.0
    modifier_weight: float = 0.25  # of a modifier's gain, against a subject's score
    # A subject's score rises by this share of the lead that its best modifier's example has on it.
    lift: float = 0.2
    second_gain: float = 9.0  # the gain that a second modifier must exceed

    # Only a lexicon without names uses these two. The first is a logistic regression: the bias,
    # then a weight for each field of ConfidenceSignals.
    confidence: tuple[float, ...] = (0.19, 0.1, 0.23, -0.21, 0.86)
    low_confidence: float = 0.22

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """A stored lexicon gives no weight to what it does not mention."""
        return replace(cls(foremost=0, taken=0, contrast_bonus=0), **values)

    def subject_priors(self, costs: Scores, of_references: Scores | None) -> Scores:
        """Each subject's score before the targets' evidence is added.

        A subject that the references show too is preferred, but only by a bounded amount, so that
        the targets decide.
        """
        if of_references is None:
            return -costs
        support = of_references - costs
        return self.shared * (support - support.max()).clip(min=-self.shared_within) - costs

    def gains(self, of_targets: Scores, bars: Scores | None, costs: Scores) -> Scores:
        """Each modifier's evidence minus its cost. One above zero is worth adding to a phrase."""
        if bars is None:
            return self.alone * of_targets - self.alone_cost - costs
        return (self.present + self.contrast) * of_targets - bars - costs

    def bars(self, of_references: Scores, our_logs: Scores, their_shares: Scores) -> Scores:
        """What each modifier must overcome to set the targets apart. Rivals gives the shares."""
        rivalry = self.taken * their_shares - self.foremost * our_logs
        return self.contrast * of_references + rivalry - self.contrast_bonus

    def confidence_in(self, signals: ConfidenceSignals) -> float:
        bias, *weights = self.confidence
        logit = bias + sum(weight * signal for weight, signal in zip(weights, signals, strict=True))
        return (1 + math.tanh(logit / 2)) / 2


def held_by_most(evidence: Scores, spread: float) -> Scores:
    """Reduce (targets, entries) evidence to (entries,): the mean, less a penalty for disagreement.

    The result never exceeds what more than half of the targets reach, so a few striking photos
    cannot decide a caption.
    """
    mean = evidence.sum(0) / len(evidence)  # NumPy's `mean` and `std` are slow on small arrays
    deviation = np.sqrt(np.square(evidence - mean).sum(0) / len(evidence))
    return np.minimum(mean - spread * deviation, lower_median(evidence))


def lower_median(evidence: Scores) -> Scores:
    return np.sort(evidence, axis=0)[(len(evidence) - 1) // 2]
