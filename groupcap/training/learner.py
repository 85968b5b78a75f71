"""One worker's training loop, with validation and checkpoints."""

import copy
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate, GroupBatch
from groupcap.captioners.model import Model
from groupcap.captioners.network.beam_search import Vocabulary
from groupcap.captioners.network.captioner import TrainedCaptioner
from groupcap.encoders.encoder import EXACT, Encoder
from groupcap.errors import RunError
from groupcap.storage.scratch import batched
from groupcap.training.calibration import ImageWords, calibrate
from groupcap.training.data import Sampler, TrainingData, spread
from groupcap.training.dataset.pools import Example
from groupcap.training.layers import Network
from groupcap.training.recipe import Recipe
from groupcap.training.scores.intervals import intervals
from groupcap.training.scores.metrics import score

_SCORED_GROUPS = 2000  # of a split, at most
_SAMPLE_CAPTIONS = 50
_DETECTOR_WEIGHT = 0.1  # of its loss for an image, against the decoder's for a word


@dataclass(frozen=True)
class Placement:
    """This worker's rank and device among the training workers."""

    rank: int = 0
    workers: int = 1
    device: torch.device = torch.device("cpu")  # noqa: RUF009 (immutable)
    replicate: Callable[[nn.Module], nn.Module] = lambda network: network  # averages gradients


class Learner:
    def __init__(self, data: TrainingData, recipe: Recipe, placement: Placement) -> None:
        self.data, self.recipe, self.placement = data, recipe, placement
        self.sampler = Sampler(data.dataset, recipe)
        self.vocabulary = Vocabulary.of(pool.phrase for pool in data.dataset.pools["train"])
        self.image_words = ImageWords(
            data.dataset.images["words"], self.vocabulary, data.dataset.members("train")
        )
        torch.manual_seed(recipe.seed)
        self.network = Network(data.features.shape[1], len(self.vocabulary), recipe.architecture)
        self.network.whiten.fit(torch.from_numpy(data.training_sample()))
        self.network.detect.frequency.copy_(torch.from_numpy(self.image_words.frequency))
        self.best = copy.deepcopy(self.network.to(placement.device))
        self.replica = placement.replicate(self.network)
        self.whitened = self._whiten(data.features)
        self._numbers = np.arange(len(data.features))
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), weight_decay=recipe.weight_decay, fused=True
        )
        self.history: list[dict[str, float]] = []  # one entry for each finished epoch

    @property
    def best_epoch(self) -> int:
        """The epoch with the least validation loss, or the latest if there is no validation.

        The loss is steadier than the scores. On few groups it still jumps, so an epoch is judged
        together with the two before it.
        """
        losses = [entry.get("val_loss", 0) for entry in self.history]
        return min(range(len(losses), 0, -1), key=lambda epoch: fmean(losses[:epoch][-3:]))

    def run_epoch(self) -> None:
        """Train for one epoch. Rank 0 also validates, so only its history is complete."""
        steps, done = self.sampler.steps_an_epoch, len(self.history)
        self.network.train()
        batches = self._batches(range(done * steps, (done + 1) * steps))
        losses = torch.stack([self._step(step, examples) for step, examples in batches])
        if self.placement.workers > 1:
            torch.distributed.all_reduce(losses)
        if not losses.isfinite().all():
            raise RunError(f"training diverged in epoch {done + 1}; lower --learning-rate")
        entry = {"epoch": done + 1, "train_loss": losses.mean().item()}
        self.history.append(entry)
        if self.placement.rank == 0:
            entry |= {f"val_{name}": value for name, value in self._validate().items()}
            if self.best_epoch == done + 1:
                self.best.load_state_dict(self.network.state_dict())

    def _whiten(self, features: np.ndarray) -> np.ndarray:
        device = self.placement.device
        chunks = (features[start : start + 4096] for start in range(0, len(features), 4096))
        whitened = (self.network.whiten(torch.tensor(chunk, device=device)) for chunk in chunks)
        return torch.cat([chunk.half().cpu() for chunk in whitened]).numpy()

    def _batches(self, steps: range) -> Iterator[tuple[int, list[Example]]]:
        """Each step with its groups, which are the same on every worker.

        Drawing groups is a tenth of a step's work, so each worker draws some and shares them.
        """
        rank, workers = self.placement.rank, self.placement.workers
        for some in batched(steps, 16 * workers):
            shares = [[(step, self.sampler.draw(step)) for step in some[rank::workers]]] * workers
            if workers > 1:
                torch.distributed.all_gather_object(shares, shares[rank])
            yield from sorted(itertools.chain(*shares), key=lambda batch: batch[0])

    def _step(self, step: int, examples: list[Example]) -> Tensor:
        """Learn from this worker's share of the batch. Return its share of the decoder's loss."""
        rank, workers = self.placement.rank, self.placement.workers
        torch.manual_seed(hash((self.recipe.seed, step, rank)))  # so dropout repeats on resuming
        phrase_losses, word_losses = self._losses(self.replica, examples[rank::workers])
        loss = phrase_losses.sum() / _tokens(examples)
        total = loss + _DETECTOR_WEIGHT * word_losses.sum() / len(examples)
        (total * workers).backward()  # the workers' gradients are averaged, and we want their sum
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        progress = (step + 0.5) / (self.recipe.epochs * self.sampler.steps_an_epoch)
        self.optimizer.param_groups[0]["lr"] = self.recipe.rate_at(progress)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def _losses(self, network: nn.Module, examples: list[Example]) -> tuple[Tensor, Tensor]:
        phrases, targets, references = zip(*self.data.readable(examples), strict=True)
        batch = GroupBatch.gather(self._numbers, targets, references)  # holds image numbers
        whitened, image_words = self.whitened[batch.features], self.image_words.of(batch.features)
        tensors = (
            torch.from_numpy(whitened).float(),
            torch.from_numpy(batch.targets),
            torch.from_numpy(batch.references),
            torch.from_numpy(self.vocabulary.encode(phrases)),
            torch.from_numpy(image_words).float(),
        )
        return network(*(tensor.to(self.placement.device) for tensor in tensors))

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        examples = self._fixed("validation")
        scores = self._scores(examples, self.data.described(self.captioner(self.network), examples))
        if known := [example for example in examples if self.vocabulary.covers(example.phrase)]:
            if self.recipe.architecture.parts.per_image:
                known = [Example(e.phrase, e.targets[:1], e.references[:0]) for e in known]
            self.network.eval()
            losses = (self._losses(self.network, batch)[0] for batch in batched(known, 256))
            scores["loss"] = sum(loss.sum().item() for loss in losses) / _tokens(known)
        return scores

    def finish(self, encoder: Encoder) -> tuple[Model, list[dict[str, Any]]]:
        """The best epoch's model, with its scores, and a sample of its validation captions."""
        calibrate(captioner := self.captioner(), self.data, self.image_words)
        validation, test = self._fixed("validation"), self._fixed("test")
        described = self.data.described(captioner, validation)
        tested = self.data.described(captioner, test)
        config, weights = captioner.dump()
        config["training"] = {
            "recipe": asdict(self.recipe),
            "dataset": self.data.dataset.fingerprint,
            "speed": encoder.speed or EXACT,
            "best_epoch": self.best_epoch,
            "validation": self._scores(validation, described),
            "test": self._scores(test, tested),
            "intervals": {
                split: intervals([each.text for each in said], [each.phrase for each in examples])
                for split, examples, said in (
                    ("validation", validation, described),
                    ("test", test, tested),
                )
            },
        }
        samples = [
            {"label": example.phrase, "caption": found.text, "confidence": found.confidence}
            for example, found in zip(validation, described, strict=True)
        ]
        return Model.new("network", encoder, config, weights), spread(samples, _SAMPLE_CAPTIONS)

    def captioner(self, network: Network | None = None) -> TrainedCaptioner:
        """An uncalibrated captioner for `network`, or for the best epoch's by default."""
        chosen = (self.best if network is None else network).frozen()
        return TrainedCaptioner(chosen, self.vocabulary, self.recipe.search, Barred.default())

    def _fixed(self, split: str) -> list[Example]:
        return self.data.fixed(split, self.recipe.shape, _SCORED_GROUPS)

    def _scores(self, examples: list[Example], described: list[Candidate]) -> dict[str, float]:
        if not examples:
            return {}
        captions = [caption.text for caption in described]
        grounded = 100 * fmean(map(self.image_words.is_grounded, captions, examples))
        return score(captions, [example.phrase for example in examples]) | {"grounded": grounded}

    def save(self, folder: Path) -> None:
        save_file(self.network.state_dict(), folder / "latest.safetensors")
        save_file(self.best.state_dict(), folder / "best.safetensors")
        states = self.optimizer.state_dict()["state"]
        moments = {
            f"{n}.{name}": value for n, state in states.items() for name, value in state.items()
        }
        save_file(moments, folder / "optimizer.safetensors")
        (folder / "history.json").write_text(json.dumps(self.history))

    def restore(self, folder: Path) -> None:
        self.network.load_state_dict(load_file(folder / "latest.safetensors"))
        self.best.load_state_dict(load_file(folder / "best.safetensors"))
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in load_file(folder / "optimizer.safetensors").items():
            number, name = key.split(".")
            states[int(number)][name] = value.clone()  # the file it maps is deleted soon
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})
        self.history = json.loads((folder / "history.json").read_text())


def _tokens(examples: list[Example]) -> int:
    return sum(len(example.phrase.split()) + 1 for example in examples)
