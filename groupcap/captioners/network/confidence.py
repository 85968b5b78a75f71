"""The confidence of a trained network's phrases. `training/calibration.py` fits its parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from groupcap.captioners.network.network import Floats, Rows, compress, sigmoid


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
