"""The confidence of a trained network's phrases. `training/calibration.py` fits its parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from groupcap.captioners.network.network import Floats, Images, Network, Rows, compress, sigmoid


class Evidence(NamedTuple):
    """What is known of each phrase. Every part is (groups, phrases)."""

    log_probability: Floats  # by the decoder
    in_all_targets: Floats  # the detector's mean log-probability that it is true of a target
    target_share: Floats  # the share of the targets that the detector expects it to be true of
    reference_share: Floats  # the same share of the references
    alone: Floats  # 1 if there are no references
    fewness: Floats  # 1 over the number of targets


@dataclass(frozen=True)
class Calibration:
    weights: tuple[float, ...] = (0.0,) * len(Evidence._fields)  # of a logistic regression
    bias: float = 0.0
    low_confidence: float = 0.0
    least_likeness: tuple[float, ...] = (-1.0,)  # for groups of 1, 2, ... targets

    def confidence(self, evidence: Evidence, likeness: Floats, n_targets: Rows) -> Floats:
        """The confidence of each phrase, as (groups, phrases).

        The calibration holds only for photos like the training ones. For a group that is unlike
        them, the confidence is scaled to lie under `low_confidence`.
        """
        parts = np.nan_to_num(np.stack(evidence, axis=-1), neginf=0)  # a short beam's filling
        chances = sigmoid(parts @ self.weights + self.bias)
        limits = np.array(self.least_likeness)
        is_unfamiliar = likeness < limits[n_targets.clip(max=len(limits)) - 1]
        return np.where(is_unfamiliar[:, None], chances * 0.9 * self.low_confidence, chances)


def directions(features: np.ndarray) -> Floats:
    roots = compress(features)
    return roots / np.linalg.norm(roots, axis=-1, keepdims=True).clip(min=1e-12)


def likeness(features: np.ndarray, prototypes: Floats) -> Floats:
    """Each image's cosine to the nearest prototype, a cluster centre of the training images."""
    return (directions(features) @ prototypes.T).max(-1)


# ---- Which of a network's words people would use about a photo. The paper has no such part.
#
# The decoder sees a group as one vector. This looks at each photo by itself, and so can say how
# many targets, and how many references, a phrase is true of.
#
# Shapes: B groups, K phrases a group, L words a phrase, N images a side, D their width, V all
# words.


class Fits(NamedTuple):
    """The log of the chance that each phrase is true of each image of one side."""

    logs: Floats  # (B, K, N)
    mask: np.ndarray  # (B, 1, N)

    def mean_log(self) -> Floats:
        """(B, K). It is high only if the phrase is true of nearly all the images."""
        return self._mean(self.logs)

    def share(self) -> Floats:
        """(B, K): the expected share of the images that it is true of."""
        return self._mean(np.exp(self.logs))

    def best(self) -> Rows:
        """(B, K): the position of the likeliest image. Rounded, so that copies tie."""
        return np.where(self.mask, self.logs.round(9), -np.inf).argmax(-1)

    def _mean(self, values: Floats) -> Floats:
        return (values * self.mask).sum(-1) / self.mask.sum(-1).clip(min=1)


def fits(network: Network, images: Images, phrases: Rows) -> Fits:
    """For (B, K, L) phrases, whose words are taken as independent."""
    words = phrases.clip(min=0)
    frequency = network.weights["detect.frequency"][words, None]
    evidence = network.weights["detect.evidence.weight"][words] @ images.vectors.mT[:, None]
    prior = frequency.clip(1e-6, 1 - 1e-6)
    logs = -np.logaddexp(0, -evidence - np.log(prior / (1 - prior)))
    return Fits((logs * (frequency > 0)).sum(2), images.mask[:, None])
