"""The captioner that speaks with a trained network."""

import copy
import math
from dataclasses import asdict
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor

from groupcap.captioners.architecture import Architecture, SearchOptions
from groupcap.captioners.barred import Barred
from groupcap.captioners.base import PADDING, Candidate, GroupBatch
from groupcap.captioners.network import Network
from groupcap.captioners.search import BarredTokens, beam_search, by_consensus
from groupcap.captioners.vocabulary import Vocabulary
from groupcap.captioners.wording import Phrase


class TrainedCaptioner:
    """Runs in double precision. In single, rounding varies enough with the shape of a batch to
    swap two phrases that are all but tied, and a caption would depend on its neighbours.
    """

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        search: SearchOptions,
        barred: Barred,
        low_confidence: float = 0,
    ) -> None:
        self.network = copy.deepcopy(network).double().eval().requires_grad_(False)
        self.vocabulary = vocabulary
        self.search = search
        self.barred = barred
        self._barred_tokens = BarredTokens(barred, vocabulary)
        self.low_confidence = low_confidence

    @classmethod
    def load(
        cls, config: dict[str, Any], weights: bytes, feature_width: int, barred: Barred
    ) -> Self:
        vocabulary = Vocabulary(config["vocabulary"])
        network = Network(feature_width, len(vocabulary), Architecture(**config["architecture"]))
        network.load_state_dict(safetensors.torch.load(weights))
        search = SearchOptions(**config["search"])
        return cls(network, vocabulary, search, barred, config["low_confidence"])

    def dump(self, architecture: Architecture) -> tuple[dict[str, Any], bytes]:
        """What `load` takes."""
        config = {
            "architecture": asdict(architecture),
            "search": asdict(self.search),
            "low_confidence": self.low_confidence,
            "vocabulary": self.vocabulary.words,
        }
        tensors = {name: value.float().cpu() for name, value in self.network.state_dict().items()}
        return config, safetensors.torch.save(tensors)

    @torch.inference_mode()
    def describe(self, batch: GroupBatch) -> list[list[Candidate]]:
        features, targets, references = as_tensors(batch, self.network.whiten.mean.device)
        images = self.network.project(self.network.whiten(features))
        groups = self.network.encode(images, targets, references)
        beams = beam_search(self.network.decode, groups, self.search, self._barred_tokens)
        if self.search.consensus:
            beams = [by_consensus(beam) for beam in beams]
        texts = [[self.vocabulary.decode(found.tokens) for found in beam] for beam in beams]
        covers = self._covers(images, targets, texts)
        return [
            [
                Candidate(Phrase.split(text), math.exp(found.log_probability), cover)
                for found, text, cover in zip(*group, strict=False)
            ]
            for group in zip(beams, texts, covers, strict=True)
        ]

    def _covers(self, images: Tensor, targets: Tensor, texts: list[list[str]]) -> list[list[int]]:
        """For each of a group's phrases, the target that makes it likeliest when shown alone."""
        group, position = (targets != PADDING).nonzero(as_tuple=True)
        alone = targets[group, position][:, None]
        vectors = self.network.encode(images, alone, alone[:, :0])
        surprise = images.new_full((*targets.shape, max(map(len, texts))), math.inf)
        for rank in range(surprise.size(-1)):
            phrases = [each[min(rank, len(each) - 1)] for each in texts]
            tokens = self.vocabulary.encode(phrases).to(targets.device)
            surprise[group, position, rank] = self.network.decode.surprise(vectors, tokens[group])
        return surprise.round(decimals=9).argmin(1).tolist()  # rounded, so that copies tie


def as_tensors(batch: GroupBatch, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    arrays = batch.features, batch.targets, batch.references
    features, targets, references = (torch.as_tensor(array, device=device) for array in arrays)
    return features, targets, references
