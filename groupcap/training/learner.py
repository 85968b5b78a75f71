"""One worker's training loop, with validation and checkpoints."""

import copy
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate
from groupcap.captioners.describe import describe_rows
from groupcap.captioners.model import Model
from groupcap.captioners.network import Network
from groupcap.captioners.trained import TrainedCaptioner, as_tensors
from groupcap.captioners.vocabulary import Vocabulary
from groupcap.dataset.pools import Example
from groupcap.errors import RunError
from groupcap.evaluation.metrics import score
from groupcap.features.encoders import Encoder
from groupcap.storage.scratch import batched
from groupcap.training.data import Sampler, TrainingData
from groupcap.training.recipe import Recipe

_SCORED_GROUPS = 2000  # of a split, at most
_SAMPLE_CAPTIONS = 50
_DOUBTED_SHARE = 0.1  # of validation groups are less sure than the model's `low_confidence`


@dataclass(frozen=True)
class Placement:
    """Where this worker stands among its peers."""

    rank: int = 0
    workers: int = 1
    device: torch.device = torch.device("cpu")  # noqa: RUF009 (immutable)
    replicate: Callable[[nn.Module], nn.Module] = lambda network: network  # averages gradients


class Learner:
    def __init__(self, data: TrainingData, recipe: Recipe, placement: Placement) -> None:
        self.data, self.recipe, self.placement = data, recipe, placement
        pools = data.dataset.pools["train"]
        self.sampler = Sampler(pools, recipe)
        self.vocabulary = Vocabulary.of(pool.phrase for pool in pools)
        torch.manual_seed(recipe.seed)
        self.network = Network(data.features.shape[1], len(self.vocabulary), recipe.architecture)
        self.network.whiten.fit(torch.from_numpy(data.training_sample()))
        self.best = copy.deepcopy(self.network.to(placement.device))
        self.replica = placement.replicate(self.network)
        self.whitened = replace(data, features=self._whiten(data.features))
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), weight_decay=recipe.weight_decay, fused=True
        )
        self.history: list[dict[str, float]] = []  # an entry a finished epoch

    @property
    def best_epoch(self) -> int:
        """By validation loss, which is steadier than the scores. With no validation, the latest."""
        best = min(reversed(self.history), key=lambda entry: entry.get("val_loss", 0))
        return int(best["epoch"])

    def run_epoch(self) -> None:
        """Every worker trains; the first also validates, and its history is the one to keep."""
        steps, done = self.sampler.steps_an_epoch, len(self.history)
        self.network.train()
        losses = torch.stack([self._step(step) for step in range(done * steps, (done + 1) * steps)])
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
        chunks = torch.from_numpy(features).split(4096)
        whitened = (self.network.whiten(chunk.to(self.placement.device)) for chunk in chunks)
        return torch.cat([chunk.half().cpu() for chunk in whitened]).numpy()

    def _step(self, step: int) -> Tensor:
        """Learn from this worker's share of the batch, and return its share of the loss."""
        rank, workers = self.placement.rank, self.placement.workers
        examples = self.sampler.draw(step)
        torch.manual_seed(hash((self.recipe.seed, step, rank)))  # dropout, the same on resuming
        loss = self._surprise(self.replica, examples[rank::workers]).sum() / _tokens(examples)
        (loss * workers).backward()  # the workers' gradients are averaged, and we want their sum
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        progress = (step + 0.5) / (self.recipe.epochs * self.sampler.steps_an_epoch)
        self.optimizer.param_groups[0]["lr"] = self.recipe.rate_at(progress)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def _surprise(self, network: nn.Module, examples: list[Example]) -> Tensor:
        phrases = self.vocabulary.encode([example.phrase for example in examples])
        device = self.placement.device
        whitened, targets, references = as_tensors(self.whitened.batch(examples), device)
        return network(whitened.float(), targets, references, phrases.to(device))

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        examples = self._scored("validation")
        scores = _scores(examples, self._describe(self._captioner(self.network), examples))
        if known := [example for example in examples if self.vocabulary.covers(example.phrase)]:
            self.network.eval()
            total = sum(
                self._surprise(self.network, batch).sum().item() for batch in batched(known, 256)
            )
            scores["loss"] = total / _tokens(known)
        return scores

    def finish(self, encoder: Encoder) -> tuple[Model, list[dict[str, Any]]]:
        """The best epoch's model, with its scores, and a sample of its validation captions."""
        captioner = self._captioner(self.best)
        validation, test = self._scored("validation"), self._scored("test")
        described = self._describe(captioner, validation)
        if described:
            confidences = [caption.confidence for caption in described]
            captioner.low_confidence = round(float(np.quantile(confidences, _DOUBTED_SHARE)), 4)
        config, weights = captioner.dump(self.recipe.architecture)
        config["training"] = {
            "recipe": asdict(self.recipe),
            "dataset": self.data.dataset.fingerprint,
            "best_epoch": self.best_epoch,
            "validation": _scores(validation, described),
            "test": _scores(test, self._describe(captioner, test)),
        }
        samples = [
            {"label": example.phrase, "caption": found.text, "confidence": found.confidence}
            for example, found in zip(validation, described, strict=True)
        ]
        return Model.new("network", encoder, config, weights), _spread(samples, _SAMPLE_CAPTIONS)

    def _captioner(self, network: Network) -> TrainedCaptioner:
        return TrainedCaptioner(network, self.vocabulary, self.recipe.search, Barred.default())

    def _scored(self, split: str) -> list[Example]:
        examples = self.data.readable(_spread(self.data.dataset.examples[split], _SCORED_GROUPS))
        return [example for example in examples if len(example.targets)]

    def _describe(self, captioner: TrainedCaptioner, examples: list[Example]) -> list[Candidate]:
        targets, references = [e.targets for e in examples], [e.references for e in examples]
        described = describe_rows(captioner, self.data.features, targets, references)
        return [candidates[0] for candidates in described]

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
            states[int(number)][name] = value.clone()  # off the file, which is about to go
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})
        self.history = json.loads((folder / "history.json").read_text())


def _tokens(examples: list[Example]) -> int:
    return sum(len(example.phrase.split()) + 1 for example in examples)


def _scores(examples: list[Example], described: list[Candidate]) -> dict[str, float]:
    captions = [caption.text for caption in described]
    return score(captions, [example.phrase for example in examples]) if examples else {}


def _spread(items: list, most: int) -> list:
    """At most `most` of the items, from all over the list."""
    return [items[n * len(items) // most] for n in range(most)] if len(items) > most else items
