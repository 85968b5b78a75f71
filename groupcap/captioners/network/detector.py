"""Which of a network's words people would use about a photo. The paper has no such part.

The decoder sees a group as one vector. This looks at each photo by itself, and so can say how many
targets, and how many references, a phrase is true of.

Shapes: B groups, K phrases a group, L words a phrase, N images a side, D their width, V all words.
"""

from typing import NamedTuple

import numpy as np

from groupcap.captioners.network.network import Floats, Images, Network, Rows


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
