"""Everything that decides what a training run learns."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from groupcap.captioners.network.network import Architecture, SearchOptions
from groupcap.encoders.encoder import Encoder
from groupcap.errors import InputError
from groupcap.options import RecipeOptions
from groupcap.training.dataset.folder import Dataset
from groupcap.training.dataset.pools import REFERENCES, TARGETS, Shape


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = field(default_factory=Architecture)
    search: SearchOptions = field(default_factory=SearchOptions)

    epochs: int = 40
    epoch_groups: int | None = 6400  # at most. None: as many as it takes to use every target once
    batch_size: int = 64  # over all workers
    learning_rate: float = 4e-3
    schedule: str = "cosine"  # after a warm-up; or "constant"
    weight_decay: float = 0.5
    seed: int = 0

    agreement: float = 0.5  # a target's chance is its votes to this power
    shape: Shape = field(default_factory=Shape)
    irregular: float = 0.3  # the share of groups that have other sizes
    only_full_groups: bool = False  # leave out labelled groups with under 5 and 15

    @staticmethod
    def of(options: RecipeOptions) -> "Recipe":
        names = ["epochs", "batch_size", "learning_rate", "variant", "block", "seed"]
        return resolve_recipe(options.preset, **{n: getattr(options, n, None) for n in names})

    def plain(self) -> "Recipe":
        """This recipe as in the paper: groups of one shape, and no use of the word detector."""
        return replace(
            self,
            architecture=replace(self.architecture, guided=False),
            search=replace(self.search, truth=0.0, contrast=0.0),
            irregular=0.0,
        )

    def suited(self, dataset: Dataset) -> Dataset:
        """The part of the dataset that this recipe learns from and is scored on."""
        if not self.only_full_groups:
            return dataset
        full = dataset.with_only_full_groups()
        if not full.pools["train"]:
            raise InputError(
                f"the paper's groups have {TARGETS} targets and {REFERENCES} references, and none "
                f"of the {len(dataset.pools['train']):,} for training has as many; "
                "leave out --preset paper"
            )
        return full

    def rate_at(self, progress: float) -> float:
        """The learning rate when `progress`, from 0 to 1, of the steps are done."""
        if self.schedule == "constant":
            return self.learning_rate
        warm_up = min(1.0, progress / 0.1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2


PRESETS = {
    "default": Recipe(),
    # Section 5.1, for Conceptual Captions. For Stock Captions the rate was 1e-4. It gives no sizes.
    "paper": Recipe(
        architecture=Architecture(
            components=2048, width=512, hidden=512, block="literal", guided=False
        ),
        search=SearchOptions(truth=0.0, contrast=0.0),
        epochs=100,
        epoch_groups=None,
        batch_size=512,
        learning_rate=5e-5,
        schedule="constant",
        weight_decay=0.0,  # which makes AdamW plain Adam
        agreement=0.0,
        irregular=0.0,
        only_full_groups=True,
    ),
}


def resolve_recipe(preset: str, **changes: Any) -> Recipe:
    """A preset with the changes that are not None, to its own fields or its architecture's."""
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    recipe = PRESETS[preset]
    ours = {name: value for name, value in changes.items() if value is not None}
    inner = {name: ours.pop(name) for name in vars(recipe.architecture) if name in ours}
    return replace(recipe, architecture=replace(recipe.architecture, **inner), **ours)


def run_config(recipe: Recipe, dataset: Dataset, encoder: Encoder) -> dict[str, Any]:
    """Everything that decides a training's result, to log and to recognise the run by."""
    return {
        "dataset_fingerprint": dataset.fingerprint,
        "encoder": encoder.name,
        "encoder_fingerprint": encoder.fingerprint,
        "precision": encoder.variant,
        **asdict(recipe),
    }


def run_key(*config: Any) -> str:
    return hashlib.sha256(json.dumps(config).encode()).hexdigest()[:16]
