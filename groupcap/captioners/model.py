"""A model is data: a JSON config and safetensors files. Loading one runs no pickle."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Captioner
from groupcap.encoders.encoder import EXACT, Encoder, find_encoder
from groupcap.errors import InputError
from groupcap.storage import files
from groupcap.storage.formats import read_manifest

FORMAT_VERSION = 3  # in 1, a lexicon has no names, and in 2 no activities
CONFIG = "config.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Model:
    """A captioner's config and weights, small enough to send to workers."""

    name: str  # what the output's `model` column says
    config: dict[str, Any]
    weights: bytes

    @classmethod
    def new(cls, kind: str, encoder: Encoder, config: dict[str, Any], weights: bytes) -> Self:
        header = {
            "format_version": FORMAT_VERSION,
            "kind": kind,
            "encoder": {"name": encoder.name, "fingerprint": encoder.fingerprint},
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
        }
        return cls(kind, json.loads(json.dumps(header | config)), weights)  # as it will be read

    @classmethod
    def read(cls, folder: str, name: str) -> Self:
        """Read a model's own folder, or the MLflow model folder that contains it."""
        inner = next(
            (f for f in (folder, f"{folder}/data/model") if files.exists(f"{f}/{CONFIG}")), None
        )
        if inner is None:
            raise InputError(f"{name} is not a groupcap model: it has no {CONFIG}")
        config = read_manifest(files.read(f"{inner}/{CONFIG}"), f"{name}/{CONFIG}", FORMAT_VERSION)
        model = cls(name, config, files.read(f"{inner}/{WEIGHTS}"))
        if hashlib.sha256(model.weights).hexdigest() != config["weights_sha256"]:
            raise InputError(
                f"{name} is damaged: {WEIGHTS} is not the file that {CONFIG} describes"
            )
        if config["encoder"]["fingerprint"] != model.encoder.fingerprint:
            raise InputError(f"{name} was made for other {model.encoder.name} weights than these")
        return model

    def write(self, folder: str) -> None:
        files.write(f"{folder}/{WEIGHTS}", self.weights)
        files.write(f"{folder}/{CONFIG}", json.dumps(self.config, indent=2).encode())

    @cached_property
    def encoder(self) -> Encoder:
        """A network's is at the speed that it was trained at. A lexicon suits every speed."""
        encoder = find_encoder(self.config["encoder"]["name"])
        if self.kind == "lexicon":
            return encoder
        return encoder.at(self.config.get("training", {}).get("speed", EXACT))

    @property
    def kind(self) -> str:
        return self.config["kind"]

    @cached_property
    def digest(self) -> str:
        """A hash of everything that decides the model's captions."""
        return hashlib.sha256(json.dumps(self.config, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def more_barred(self) -> list[str] | None:
        """The words that it bars besides the built-in list, or None if it bars none at all."""
        return self.config.get("barred", [])

    def barred(self) -> Barred:
        return Barred([]) if self.more_barred is None else Barred.default(self.more_barred)

    def barring(self, more: list[str] | None) -> Self:
        """This model with `more` as its `more_barred`."""
        return self if more == self.more_barred else self.revised({"barred": more}, self.weights)

    def named(self, name: str) -> Self:
        return replace(self, name=name)

    def revised(self, changes: dict[str, Any], weights: bytes) -> Self:
        """A copy with these changes to its config, and these weights."""
        checksum = {"weights_sha256": hashlib.sha256(weights).hexdigest()}
        return replace(self, config=self.config | changes | checksum, weights=weights)

    def captioner(self) -> Captioner:
        if self.kind == "lexicon":
            from groupcap.captioners.lexicon.captioner import LexiconCaptioner
            from groupcap.captioners.lexicon.written import WrittenCaptioner

            kind = LexiconCaptioner if "names" in self.config else WrittenCaptioner
            return kind.load(self.config, self.weights, self.barred())
        from groupcap.captioners.network.captioner import TrainedCaptioner

        return TrainedCaptioner.load(self.config, self.weights, self.barred())
