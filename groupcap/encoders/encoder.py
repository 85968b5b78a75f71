"""The pretrained encoders: what identifies each, and where its weights come from."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from groupcap.errors import InputError, RunError
from groupcap.options import BALANCED, EXACT, FASTEST, INT8, SPEEDS

# Part of every fingerprint. Change it with anything that changes the pixels an encoder sees.
_PREPROCESSING = "upright, rgb on white, whole picture, bicubic"

FLOAT = "float"
PATCH = 16  # pixels along each side of what SigLIP makes a token of
TEXT_TOKENS = 64  # SigLIP's texts are padded to this: it was trained to read the last position

_MERGES = {EXACT: 0, INT8: 0, BALANCED: 8, FASTEST: 15}  # of 196 tokens, in each of 12 layers


@dataclass(frozen=True)
class Encoder:
    name: str
    repository: str  # on the Hugging Face hub
    sha256: str  # of the weights: a hub's revision ids can change while the file does not
    width: int  # of a feature
    mean: tuple[float, ...]  # of red, green and blue, from 0 to 1
    deviation: tuple[float, ...]
    side: int = 224  # of the input square
    has_tokens: bool = False  # it is a transformer
    speed: str | None = None  # None: it is yet to be chosen, and until then exact

    @property
    def fingerprint(self) -> str:
        """Identifies the weights and preprocessing. A model takes any features that match it."""
        text = f"{self.sha256} {self.side} {_PREPROCESSING}"
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def precision(self) -> str:
        return FLOAT if self.variant == FLOAT else INT8

    @property
    def variant(self) -> str:
        """Each has a table of its own, so that the features of two are never compared."""
        return self.speed if self.speed and self.speed != EXACT else FLOAT

    @property
    def merges(self) -> int:
        """How many of an image's tokens each layer merges into others."""
        return _MERGES[self.speed or EXACT]

    def patches_by_side(self) -> list[int]:
        """Those on a chessboard's black squares, and then those on its white ones."""
        across = self.side // PATCH
        return sorted(range(across**2), key=lambda patch: sum(divmod(patch, across)) % 2)

    @property
    def label(self) -> str:
        """The name of its table and converted files."""
        return f"{self.name}-{self.fingerprint}" + f"-{self.variant}" * (self.variant != FLOAT)

    @property
    def title(self) -> str:
        return self.name + f" {self.variant}" * (self.variant != FLOAT)

    def variants(self) -> list[Self]:
        """The most exact first."""
        return list(dict.fromkeys(map(self.at, SPEEDS)))

    def at(self, speed: str) -> Self:
        """With no tokens to merge, only int8 can be faster."""
        if not self.has_tokens:
            speed = INT8 if speed in (INT8, FASTEST) else EXACT
        return replace(self, speed=speed)

    def weights(self) -> Path:
        """The weight file, downloaded on first use and checked."""
        path = self.download("model.safetensors")
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != self.sha256:
            raise RunError(
                f"{path} is not the expected {self.name}: its SHA-256 is {found}, not "
                f"{self.sha256}. If the download was damaged, delete the file and run again."
            )
        return path

    def download(self, filename: str) -> Path:
        """A file of the model's repository. The hub is asked only if it is not in the cache."""
        from groupcap.encoders.hub import download

        return download(self.repository, filename)


RESNET50 = Encoder(
    name="resnet50",
    repository="timm/resnet50.a1_in1k",
    sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    width=2048,
    mean=(0.485, 0.456, 0.406),
    deviation=(0.229, 0.224, 0.225),
)

# Its features lie in one space with those of text, which the lexicon needs.
SIGLIP = Encoder(
    name="siglip",
    repository="google/siglip-base-patch16-224",
    sha256="2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    width=768,
    mean=(0.5, 0.5, 0.5),
    deviation=(0.5, 0.5, 0.5),
    has_tokens=True,
)

ENCODERS = {encoder.name: encoder for encoder in (RESNET50, SIGLIP)}
EVERY_ENCODER = [variant for each in ENCODERS.values() for variant in each.variants()]


def find_encoder(name: str) -> Encoder:
    if name not in ENCODERS:
        raise InputError(f"unknown encoder {name!r}; choose from {', '.join(ENCODERS)}")
    return ENCODERS[name]
